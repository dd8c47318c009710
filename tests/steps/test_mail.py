"""Mail document, through a real SMTP server."""

import pytest

from macroportal import mail
from tests.engine.reuse.parts import opened, reused
from tests.fixtures import text_of
from tests.runs.test_previews import tried
from tests.steps.builders import step
from tests.steps.reports import warnings_of
from tests.unattended.test_mail import smtp  # noqa: F401

WRITE = step("export_file", "write", source="regions", path="out/régions.csv")
SEND = step(
    "mail_document",
    "send",
    path="out/régions.csv",
    to=["a@example.com", "b@example.com", "A@example.com"],
    subject="Close",
)
GATE = step("check", "gate", query="select from gate where not is_called")


@pytest.fixture
def server(smtp, shop):  # noqa: F811
    shop.sql("create sequence gate")
    return smtp


def recipients(server):
    return [message["To"] for message in server.messages]


def test_it_sends_the_document_as_it_is_and_text_stays_text(shop, server):
    said = {"subject": "Close {x}", "body": "<b>{x}</b>", "to": ["{to}"]}
    given = {"x": "é\nBcc: c@example.com", "to": "a@example.com"}
    shop.run(WRITE, SEND | said, variables=given)
    [message] = server.messages
    assert (message["Subject"], message["Bcc"]) == ("Close é Bcc: c@example.com", None)
    assert message.get_body(["plain"]).get_content().startswith("<b>é")
    [file] = message.iter_attachments()
    with shop.documents.open("out/régions.csv") as document:
        assert (file.get_filename(), file.get_content()) == ("régions.csv", document.read())
    assert reused(shop.start("main", changed_only=True)) == ["write", "send"]
    two = shop.start("main", {"to": "a@example.com, c@example.com"})
    assert "is not an e-mail address" in text_of(two.error)
    assert len(server.messages) == 1


def test_no_try_sends_to_anyone_twice(shop, server):
    server.refused = {"b@example.com"}
    run = shop.attempt(WRITE, SEND | {"retries": 1}, GATE)
    assert "b@example.com: 550 No such mailbox." in text_of(run.error)
    server.refused = set()
    run = shop.retry(run)
    shop.sql("insert into regions values ('X')")
    run = opened(shop, run)
    assert "An earlier try sent a@example.com the document as it was then" in warnings_of(run)
    assert recipients(server) == ["a@example.com", "b@example.com"]
    shop.start("main")
    assert len(server.messages) == 4


@pytest.mark.slow
def test_a_mail_that_was_cut_off_is_not_sent_again(shop, server, monkeypatch):
    def crash(*arguments):
        raise RuntimeError

    with monkeypatch.context() as patched:
        patched.setattr(mail, "send", crash)
        run = shop.attempt(WRITE, SEND)
    assert "a@example.com was cut off" in warnings_of(shop.retry(run))
    assert recipients(server) == ["b@example.com"]


def test_a_preview_sends_nothing_and_no_server_is_an_error(shop, server, settings):
    found = tried(shop, WRITE, SEND)
    assert "A run would mail “out/régions.csv” to a@example.com" in str(found.report.notes[-1])
    assert server.messages == []
    settings.EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
    assert "No mail server is set" in shop.fail(WRITE, SEND)
