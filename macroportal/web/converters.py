"""URL converters for names that may hold any character. Importing this module registers them."""

from urllib.parse import unquote

from django.urls import register_converter


class NameConverter:
    """`<name:…>`, for pages: always one path segment, whatever the name.

    Servers decode `%2F` before routing and browsers resolve `..`, so these are escaped twice.
    """

    regex = r"[^/\x00]+"

    def to_python(self, value: str) -> str:
        name = unquote(value)
        if "\0" in name:
            raise ValueError(name)
        return name

    def to_url(self, value: object) -> str:
        name = str(value).replace("%", "%25").replace("/", "%2F")
        return name if name.strip(".") else name.replace(".", "%2E")


class TextConverter:
    """`<text:…>`, for the API, whose clients escape a name once: its slashes arrive as slashes."""

    regex = r"[^\x00]+"

    def to_python(self, value: str) -> str:
        return value

    def to_url(self, value: str) -> str:
        return value


register_converter(NameConverter, "name")
register_converter(TextConverter, "text")
