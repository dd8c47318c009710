"""Sending mail through the server that the MACROPORTAL_EMAIL_* settings name."""

from collections.abc import Sequence
from contextlib import suppress
from smtplib import SMTPRecipientsRefused, SMTPResponseException
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.validators import validate_email

from macroportal.messages import Problem

MAX_ADDRESS_LENGTH = 254


class Attachment(NamedTuple):
    filename: str
    content: bytes
    media_type: str


class Unconfirmed(str):
    """The reason where the server gave no answer, and so may have taken the mail."""


def check_address(address: str) -> None:
    is_one_line = address.isprintable() and len(address) <= MAX_ADDRESS_LENGTH
    try:
        validate_email(address if is_one_line else "")
    except ValidationError:
        raise Problem("“%(address)s” is not an e-mail address.", address=address[:100]) from None


def send(
    recipients: Sequence[str], subject: str, body: str, attachments: Sequence[Attachment] = ()
) -> dict[str, str]:
    """Returns the addresses that the server did not take, each with the reason.

    Each recipient gets a message of their own. Of a message to several, Django reports nothing
    as long as the server takes one of them.
    """
    unsent: dict[str, str] = {}
    connection = get_connection()
    try:
        connection.open()
    except (OSError, ValueError) as error:
        unsent = dict.fromkeys(recipients, _reason(error))
    else:
        for address in dict.fromkeys(recipients):
            message = EmailMessage(
                " ".join(subject.split()),
                body,
                to=[address],
                connection=connection,
                attachments=attachments,
                headers={"Auto-Submitted": "auto-generated"},
            )
            try:
                message.send()
            except (SMTPRecipientsRefused, SMTPResponseException, ValueError) as error:
                unsent[address] = _reason(error)
            except OSError as error:
                unsent[address] = Unconfirmed(_reason(error))
    # What the server has taken is sent, however the conversation ends.
    with suppress(OSError):
        connection.close()
    return unsent


def _reason(error: Exception) -> str:
    if isinstance(error, SMTPRecipientsRefused):
        [(code, answer)] = error.recipients.values()
    elif isinstance(error, SMTPResponseException):
        code, answer = error.smtp_code, error.smtp_error  # type: ignore[assignment]
    else:
        return (str(error) or type(error).__name__)[:500]
    text = answer.decode(errors="replace") if isinstance(answer, bytes) else answer
    return f"{code} {text}".replace("\0", "")[:500]
