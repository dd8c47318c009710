"""An SMTP server on this machine that takes mail only after STARTTLS and a password."""

import asyncio
import ssl
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from queue import SimpleQueue

import trustme
from aiosmtpd.smtp import SMTP, AuthResult

USER, PASSWORD = "portal", "a mail password"


class MailServer:
    def __init__(self, authority_file):
        self.authority_file = str(authority_file)
        self.port = None
        self.refused = set()
        self.messages = []

    def configure(self, settings, monkeypatch):
        """Have this process send its mail here."""
        monkeypatch.setenv("SSL_CERT_FILE", self.authority_file)
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", self.port
        settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = USER, PASSWORD

    @property
    def environment(self):
        """What has another process send its mail here."""
        return {
            "SSL_CERT_FILE": self.authority_file,
            "MACROPORTAL_EMAIL_HOST": "127.0.0.1",
            "MACROPORTAL_EMAIL_PORT": str(self.port),
            "MACROPORTAL_EMAIL_USER": USER,
            "MACROPORTAL_EMAIL_PASSWORD": PASSWORD,
        }

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


def _authenticate(server, session, envelope, mechanism, given):
    is_right = (given.login.decode(), given.password.decode()) == (USER, PASSWORD)
    return AuthResult(success=is_right, handled=False)


@contextmanager
def mail_server(folder):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    mailbox = MailServer(folder / "mail-authority.pem")
    authority.cert_pem.write_to_path(mailbox.authority_file)

    def session():
        return SMTP(
            mailbox,
            hostname="localhost",
            tls_context=tls,
            require_starttls=True,
            auth_required=True,
            authenticator=_authenticate,
            loop=asyncio.get_running_loop(),
        )

    async def serve():
        loop = asyncio.get_running_loop()
        listener = await loop.create_server(session, "127.0.0.1", 0)
        ports.put(listener.sockets[0].getsockname()[1])
        await asyncio.to_thread(ended.wait)
        listener.close()

    # In a thread of its own, since Playwright leaves an event loop running in this one.
    ports, ended = SimpleQueue(), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    try:
        mailbox.port = ports.get(timeout=60)
        yield mailbox
    finally:
        ended.set()
        thread.join()
