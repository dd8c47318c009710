"""Mail through a real SMTP server, with STARTTLS and a password."""

import pytest

from macroportal import mail
from tests.mail_server import mail_server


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
