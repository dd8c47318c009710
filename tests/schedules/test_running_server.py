"""Schedules on a running server, through the API."""

import pytest

from tests.fixtures import query
from tests.schedules.parts import YEARLY, make_due
from tests.server import wait_until


@pytest.mark.slow
def test_a_schedule_made_by_the_api_is_fired_and_its_failure_mailed(server, remote, analyst):
    remote.put(YEARLY)
    api, url = remote.api, f"{remote.base}workflows/close/schedules/"
    assert api.post(url, json={"cron": "61 * * * *"}).json()["errors"][0]["path"] == "cron"
    made = remote.ok(api.post(url, json={"cron": "0 6 1 1 *", "time_zone": "Europe/Paris"}))
    assert made["author"] == analyst.name
    assert [time[4:] for time in made["next_times"]] == ["-01-01T05:00:00Z"] * 5
    own = f"{url}{made['id']}/"
    assert api.post(f"{own}pause/").json()["next_times"] == []
    assert api.post(f"{own}resume/").json() == made
    remote.ok(
        api.put(own, json={"cron": "0 6 1 1 *", "variables": {"year": 7}, "changed_only": True})
    )
    make_due(server, made["id"])
    [firing] = wait_until(lambda: remote.results(url)[0]["recent"])
    run = remote.wait({"id": firing["run"], "state": "queued"})
    assert (run["state"], run["changed_only"]) == ("succeeded", True)
    assert list(remote.rows("t")[0].values()) == [7]
    remote.put(YEARLY | {"steps": [query("q", "t", "select 1 / 0")]})
    remote.ok(api.put(own, json={"cron": "0 6 1 1 *", "recipients": ["night@example.com"]}))
    make_due(server, made["id"])
    wait_until(lambda: "To: night@example.com" in server.log)
    assert api.delete(own).status_code == 204
    assert api.get(f"runs/{firing['run']}/").status_code == 200
