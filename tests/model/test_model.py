"""MODEL_SEEDS=1000:3000 chooses other cases than the usual ones; `-s` shows the outcomes."""

import os
from collections import Counter

import pytest

from macroportal.projects.services import create_project
from tests.fixtures import Shop
from tests.model.case import Case

FIRST, END = map(int, os.environ.get("MODEL_SEEDS", "0:100").split(":"))
# One test is one transaction, which grows slow.
AT_ONCE = 50
SLOW = [
    pytest.param(range(start, min(start + AT_ONCE, END)), marks=pytest.mark.slow)
    for start in range(FIRST, END, AT_ONCE)
]


@pytest.fixture
def twin(empty_shop):
    shop = Shop(empty_shop.user, create_project(empty_shop.user, "Twin"))
    yield shop
    shop.project.database.drop()
    shop.documents.delete_all()


@pytest.mark.parametrize("seeds", SLOW, ids=str)
def test_a_retry_and_a_run_of_what_changed_equal_a_clean_run(empty_shop, twin, seeds):
    outcomes, failures = Counter(), []
    for seed in seeds:
        try:
            outcomes += Case(seed, empty_shop, twin).play()
        except AssertionError as failure:
            failures.append(seed)
            print(f"Seed {seed}: {failure}\n", flush=True)
    print("", *(f"{count:6} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    assert not failures
    assert outcomes["retry equals a clean run"]
    assert outcomes["run what changed equals a full run"]
