"""Sending a step's mail, at most once to each recipient in a run and its retries.

Mail cannot be rolled back with the step's transaction. So each try is noted in the ledger, by
another session, before the mail server hears of it.
"""

import hashlib
import mimetypes
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.conf import settings

from macroportal import mail
from macroportal.messages import Message, Problem
from macroportal.warehouse.connection.sessions import Session, connected
from macroportal.warehouse.connection.stopping import StopSignal
from macroportal.warehouse.sql.names import digest
from runs.engine.run.environment import Environment
from workflows.definition.context import Letter, Report

_TRIED, _SENT, _REFUSED = "tried", "sent", "refused"


class PreviewMailer:
    def send(self, letter: Letter, report: Report) -> None:
        _check(letter)
        report.notes.append(
            Message(
                "A run would mail “%(path)s” to %(recipients)s, with the subject “%(subject)s”. "
                "Nothing was sent.",
                path=letter.path,
                recipients=", ".join(letter.recipients),
                subject=letter.subject,
            )
        )


@dataclass(frozen=True)
class RunMailer:
    environment: Environment
    # The step's, in the ledger.
    key: str
    stop: StopSignal

    def send(self, letter: Letter, report: Report) -> None:
        _check(letter)
        refusals = []
        # No Stop may come between a mail and the note that it went.
        with connected(self.environment.database) as session:
            for address in letter.recipients:
                self.stop.check()
                if refusal := self._send_once(session, letter, address, report):
                    refusals.append(refusal)
        if refusals:
            raise Problem(
                "The mail did not go to everyone. %(reasons)s A retry sends it to these alone.",
                reasons=refusals,
            )

    def _send_once(
        self, session: Session, letter: Letter, address: str, report: Report
    ) -> Message | None:
        """Returns why it surely did not go."""
        ledger, prefix = self.environment.ledger, f"mail {digest(address.casefold())} "
        content = hashlib.sha256(letter.content).hexdigest()
        notes = ledger.notes(session, self.key, prefix)
        number = sum(name.startswith(_REFUSED) for name in notes)

        def note(outcome: str) -> bool:
            return ledger.note(session, self.key, f"{prefix}{outcome} {number}", content)

        if not note(_TRIED):
            _tell_earlier(address, notes.get(f"{_SENT} {number}"), content, report)
            return None
        name = PurePosixPath(letter.path).name
        kind = mimetypes.guess_type(name)[0] or ""
        # Django would decode a text, and change its line ends.
        kind = kind if kind.startswith(("application/", "image/")) else "application/octet-stream"
        file = mail.Attachment(name, letter.content, kind)
        reason = mail.send([address], letter.subject, letter.body, [file]).get(address)
        if isinstance(reason, mail.Unconfirmed):
            _tell_earlier(address, None, content, report)
            return None
        note(_REFUSED if reason else _SENT)
        if reason:
            return Message("%(address)s: %(reason)s.", address=address, reason=reason.rstrip("."))
        report.notes.append(Message("It was sent to %(address)s.", address=address))
        return None


def _tell_earlier(address: str, sent: str | None, content: str, report: Report) -> None:
    if sent == content:
        report.notes.append(Message("It had already been sent to %(address)s.", address=address))
    elif sent:
        report.warnings.append(
            Message(
                "An earlier try sent %(address)s the document as it was then, and it has been "
                "written again since. To send the new one, start a new run.",
                address=address,
            )
        )
    else:
        report.warnings.append(
            Message(
                "The mail to %(address)s was cut off, and may or may not have gone. It is not "
                "sent again. Ask them, and if need be start a new run.",
                address=address,
            )
        )


def _check(letter: Letter) -> None:
    for address in letter.recipients:
        mail.check_address(address)
    # Django would print the mail, document and all, in the log.
    if settings.EMAIL_BACKEND.endswith(".console.EmailBackend"):
        raise Problem("No mail server is set. Ask an administrator to set MACROPORTAL_EMAIL_HOST.")
