"""Mail through a real SMTP server, with STARTTLS and a password."""

import pytest
from django.utils import timezone, translation

from macroportal import mail
from runs.models import Notice, Run, Schedule
from runs.services import firing, notices
from tests.fixtures import query
from tests.mail_server import mail_server
from tests.schedules.parts import due_schedule


@pytest.fixture
def smtp(tmp_path, settings, monkeypatch):
    with mail_server(tmp_path) as server:
        server.configure(settings, monkeypatch)
        yield server


def test_a_refused_recipient_is_reported_and_the_others_get_their_mail(smtp):
    smtp.refused = {"gone@example.com"}
    sheet = mail.Attachment("clôture.bin", bytes(range(256)), "application/octet-stream")
    recipients = ["a@example.com", "gone@example.com", "b@example.com"]
    unsent = mail.send(recipients, "Clôture\nBcc: c@example.com", "Voilà.", [sheet])
    assert unsent == {"gone@example.com": "550 No such mailbox"}
    assert [message["To"] for message in smtp.messages] == ["a@example.com", "b@example.com"]
    message = smtp.messages[0]
    assert (message["Subject"], message["Bcc"]) == ("Clôture Bcc: c@example.com", None)
    [file] = message.iter_attachments()
    assert (file.get_filename(), file.get_content()) == sheet[:2]


def test_nothing_goes_with_a_wrong_password_or_to_an_unknown_certificate(
    smtp, settings, monkeypatch
):
    settings.EMAIL_HOST_PASSWORD = "wrong"
    assert mail.send(["a@example.com"], "s", "b")["a@example.com"].startswith("535")
    smtp.configure(settings, monkeypatch)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "CERTIFICATE_VERIFY_FAILED" in mail.send(["a@example.com"], "s", "b")["a@example.com"]
    assert smtp.messages == []


def test_a_failure_reaches_each_recipient_once_though_one_is_refused_at_first(
    smtp, empty_shop, client
):
    smtp.refused = {"full@example.com"}
    recipients = ["a@example.com", "full@example.com"]
    with translation.override("fr"):
        schedule = due_schedule(empty_shop, "select * from absent", recipients=recipients)
    firing.fire_due()
    notices.send_due()
    run = empty_shop.finish(Run.objects.get())
    notices.send_due()
    notices.send_due()
    [message] = smtp.messages
    assert " ".join(message["Subject"].split()) == (
        f"[macroportal] « close » dans « {empty_shop.project.name} » a échoué"
    )
    assert f"http://portal.test{run.get_absolute_url()}" in message.get_content()
    assert "absent" in message.get_content()
    client.force_login(empty_shop.user)
    page = client.get(schedule.get_absolute_url()).text
    assert "to full@example.com could not be sent (550 No such mailbox)" in page
    smtp.refused = set()
    Notice.objects.update(send_at=timezone.now())
    notices.send_due()
    assert [message["To"] for message in smtp.messages] == recipients
    assert "could not be sent" not in client.get(schedule.get_absolute_url()).text


def test_an_address_that_is_refused_for_a_week_is_given_up(smtp, empty_shop):
    smtp.refused = {"gone@example.com"}
    Notice.objects.create(schedule=due_schedule(empty_shop), recipient="gone@example.com")
    Notice.objects.update(created_at=timezone.now() - notices.TRIED_FOR)
    notices.send_due()
    assert Notice.objects.values_list("send_at", "error").get() == (None, "550 No such mailbox")


def test_warnings_are_mailed_where_the_schedule_asks(empty_shop, mailoutbox):
    due_schedule(empty_shop)
    for asks, text, mails in [(True, "1", 0), (False, "1 / 0", 0), (True, "1 / 0", 1)]:
        step = query("rates", "out", f"select {text} as n", continue_on_error=True)
        empty_shop.put({"name": "close", "steps": [step]})
        Schedule.objects.update(next_at=timezone.now(), mail_on_warnings=asks)
        firing.fire_due()
        assert empty_shop.finish(Run.objects.get(state="queued")).state == "succeeded"
        notices.send_due()
        assert len(mailoutbox) == mails
    assert mailoutbox[0].subject.endswith("succeeded with warnings")
    assert "Step “rates”: " in mailoutbox[0].body
