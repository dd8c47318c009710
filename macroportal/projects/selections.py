"""The rows that a request asks for, and their order, for the grid, the API and downloads alike."""

from collections.abc import Collection

from django.conf import settings
from django.http import HttpRequest, QueryDict
from django.utils import translation
from rest_framework.fields import BooleanField

from macroportal.files.writing.rows import Rows
from macroportal.messages import Invalid, Message, Problem
from macroportal.warehouse.browsing.grid import FILTER_PREFIX, GridQuery, Table
from macroportal.web.errors import at_field
from macroportal.web.notation import NOTATION, typed_text


def selection_of(parameters: QueryDict, table: Table) -> GridQuery:
    """Nothing is passed over: a misspelt filter would give the whole table for a part of it."""
    filters = {}
    for key, values in parameters.lists():
        with at_field(key):
            if len(values) > 1:
                raise Problem("“%(name)s” is given twice.", name=key[:200])
            if key.startswith(FILTER_PREFIX):
                filters[table.column(key.removeprefix(FILTER_PREFIX)).name] = str(values[0])
    if sort := parameters.get("sort", ""):
        with at_field("sort"):
            table.column(sort)
    direction = parameters.get("descending", "").lower() or "false"
    with at_field("descending"):
        if direction not in BooleanField.TRUE_VALUES | BooleanField.FALSE_VALUES:
            raise Problem("This must be true or false.")
        descending = direction in BooleanField.TRUE_VALUES
        if descending and not sort:
            raise Problem("Say which column to sort by, with “sort”.")
    return GridQuery(sort, descending, {name: f for name, f in filters.items() if f.strip()})


def notation_of(request: HttpRequest) -> str:
    """An address keeps the language of its filters, so that it gives everyone the same rows."""
    language = request.GET.get(NOTATION, "")
    return language if language in dict(settings.LANGUAGES) else request.LANGUAGE_CODE


def standard_selection(request: HttpRequest, table: Table, typed: GridQuery) -> GridQuery:
    with translation.override(notation_of(request)):
        return typed.rewritten(table, typed_text)


def refuse_unknown(parameters: QueryDict, others: Collection[str]) -> None:
    """`others` are the parameters that the request takes besides those of a selection."""
    known = ["sort", "descending", *others]
    errors = [
        (
            (key,),
            Message(
                "The parameter “%(name)s” is unknown. The known ones are: %(known)s, and “f.” "
                "before a column’s name.",
                name=key[:200],
                known=", ".join(known),
            ),
        )
        for key in parameters
        if key not in known and not key.startswith(FILTER_PREFIX)
    ]
    if errors:
        raise Invalid(errors)


def rows_to_download(table: Table, selection: GridQuery) -> Rows:
    condition = selection.condition(table) if selection.filters else None
    # A filter may be served by an index, which gives the rows in its own order.
    needs_order = selection.sort or (condition and table.blocks is not None)
    return Rows(table.identifier, condition, selection.order(table) if needs_order else None)
