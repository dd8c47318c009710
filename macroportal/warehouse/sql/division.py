"""Division that keeps its fraction, where PostgreSQL's gives 1 for 1200 / 1000."""

from functools import lru_cache

from macroportal.warehouse.sql.templates import SqlTemplate, fragment


@lru_cache(maxsize=512)
def dividing_exactly(text: str) -> SqlTemplate:
    """`*` binds as tightly as `/` and from the left, so this casts the whole dividend without
    having to find where it starts. Floats, intervals and money keep their type."""
    template = fragment(text)
    texts = [token.text for token in template.tokens]
    for place, index in enumerate(template.code):
        # |/ is the square root, and operator(pg_catalog./) asks for PostgreSQL's own division.
        is_other = template.at(place - 1).text == "|" or template.at(place + 1).text == ")"
        if texts[index] == "/" and not is_other:
            texts[index] = " * 1::numeric /"
    return fragment("".join(texts))
