import json
import re
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import IO, Any, NoReturn

from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_BODY_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 32
MAX_EXPONENT = 1000
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class ExactJSONParser(JSONParser):
    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        body = stream.read(MAX_BODY_BYTES + 1)
        if len(body) > MAX_BODY_BYTES:
            raise ParseError(_("The body is larger than %(limit)s MB.") % {"limit": 5})
        return parse_json(body)


def parse_json(text: bytes | str) -> Any:
    """JSON whose decimals are exact and whose text PostgreSQL can store."""
    try:
        data = json.loads(text, parse_float=_decimal, parse_constant=_refuse)
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, InvalidOperation) as error:
        raise ParseError(_("This is not valid JSON: %(error)s") % {"error": error}) from None
    _check(data, 0)
    return data


def _decimal(text: str) -> Decimal:
    number = Decimal(text)
    # 1e999999999 is short to send, and a gigabyte when written out.
    return number if abs(number.adjusted()) <= MAX_EXPONENT else _refuse(text)


def _refuse(text: str) -> NoReturn:
    raise ParseError(_("The number %(number)s is out of range.") % {"number": text[:40]})


def _check(data: Any, depth: int) -> None:
    if isinstance(data, str) and UNSTORABLE.search(data):
        raise ParseError(_("Text cannot hold a NUL character or half a surrogate pair."))
    if isinstance(data, dict | list):
        if depth >= MAX_DEPTH:
            raise _too_deep()
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            _check(item, depth + 1)


def _too_deep() -> ParseError:
    return ParseError(_("The JSON is nested more than %(limit)s deep.") % {"limit": MAX_DEPTH})
