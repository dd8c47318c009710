"""Mail document, through a real SMTP server."""

import pytest

from macroportal import mail
from tests.engine.reuse.parts import GATE_FOR_ALL, open_and_retry, reused
from tests.fixtures import text_of
from tests.mail_server import mail_server
from tests.runs.parts import tried
from tests.steps.builders import step
from tests.steps.reports import warnings_of

WRITE = step("export_file", "write", source="regions", path="out/régions.csv")
SEND = step(
    "mail_document",
    "send",
    path="out/régions.csv",
    to=["a@example.com", "b@example.com", "A@example.com"],
    subject="Close",
)


@pytest.fixture
def smtp(shop, tmp_path, settings, monkeypatch):
    shop.sql("create sequence gate")
    with mail_server(tmp_path) as started:
        started.configure(settings, monkeypatch)
        yield started


def recipients(smtp):
    return [message["To"] for message in smtp.messages]


def test_the_document_is_sent_as_it_is_and_text_stays_text(shop, smtp):
    said = {"subject": "Close {x}", "body": "<b>{x}</b>", "to": ["{to}"]}
    given = {"x": "é\nBcc: c@example.com", "to": "a@example.com"}
    shop.run(WRITE, SEND | said, variables=given)
    [message] = smtp.messages
    assert (message["Subject"], message["Bcc"]) == ("Close é Bcc: c@example.com", None)
    assert message.get_body(["plain"]).get_content().startswith("<b>é")
    [file] = message.iter_attachments()
    with shop.documents.open("out/régions.csv") as document:
        assert (file.get_filename(), file.get_content()) == ("régions.csv", document.read())
    assert reused(shop.start("main", changed_only=True)) == ["write", "send"]
    two = shop.start("main", {"to": "a@example.com, c@example.com"})
    assert "is not an e-mail address" in text_of(two.error)
    assert len(smtp.messages) == 1


def test_no_try_sends_to_anyone_twice(shop, smtp):
    smtp.refused = {"b@example.com"}
    run = shop.attempt(WRITE, SEND | {"retries": 1}, GATE_FOR_ALL)
    assert "b@example.com: 550 No such mailbox." in text_of(run.error)
    smtp.refused = set()
    run = shop.retry(run)
    shop.sql("insert into regions values ('X')")
    run = open_and_retry(shop, run)
    assert "An earlier try sent a@example.com the document as it was then" in warnings_of(run)
    assert recipients(smtp) == ["a@example.com", "b@example.com"]
    shop.start("main")
    assert len(smtp.messages) == 4


@pytest.mark.slow
def test_a_mail_that_was_cut_off_is_not_sent_again(shop, smtp, monkeypatch):
    def crash(*arguments):
        raise RuntimeError

    with monkeypatch.context() as patched:
        patched.setattr(mail, "send", crash)
        run = shop.attempt(WRITE, SEND)
    assert "a@example.com was cut off" in warnings_of(shop.retry(run))
    assert recipients(smtp) == ["b@example.com"]


def test_a_preview_sends_nothing_and_no_server_is_an_error(shop, smtp, settings):
    found = tried(shop, WRITE, SEND)
    assert "A run would mail “out/régions.csv” to a@example.com" in str(found.report.notes[-1])
    assert smtp.messages == []
    settings.EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"
    assert "No mail server is set" in shop.fail(WRITE, SEND)
