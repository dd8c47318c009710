import io
from uuid import uuid4

import pytest
from django.contrib.admin.models import LogEntry

from macroportal.files.options import ImportOptions
from macroportal.messages import Problem
from macroportal.projects.audit import detail_of
from macroportal.projects.documents import SAVING
from runs.services import control, housekeeping, retrying, starting
from tests.fixtures import script


def test_only_an_upload_can_be_imported_by_its_token(empty_shop):
    shop = empty_shop
    held = shop.documents.hold(uuid4().hex, io.BytesIO(b"a\nunpublished\n"))
    with pytest.raises(Problem, match="no longer there"):
        starting.start_upload(shop.user, shop.project, "a", held, "a.csv", ImportOptions())


def test_what_an_interrupted_save_or_upload_left_is_discarded_once_old(empty_shop, settings):
    documents = empty_shop.documents
    for group in (SAVING, "exports", f"{starting.UPLOADS}-1"):
        documents.hold(group, io.BytesIO(b"a"))
    housekeeping.expire()
    assert len(documents.held_groups()) == 3
    settings.WAITING_RESULT_DAYS = 0
    housekeeping.expire()
    assert [group.name for group in documents.held_groups()] == ["exports"]


def test_the_log_says_who_retried_and_who_stopped_a_run(empty_shop):
    failed = empty_shop.attempt(script("bad", "select 1 / 0"))
    control.stop(empty_shop.user, retrying.retry(empty_shop.user, failed))
    entries = LogEntry.objects.filter(content_type__model="run", user=empty_shop.user)
    said = [str(detail_of(entry)) for entry in entries.order_by("pk")]
    assert said == ["Retried.", "Asked it to stop."]
