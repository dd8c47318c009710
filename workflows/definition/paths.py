"""Variables in a document's path. Its author decides what is a folder, and a value does not."""

import unicodedata

from macroportal.messages import Problem
from macroportal.warehouse.sql.placeholders import Placeholder, Variables, could_be, split
from workflows.definition.fields import DocumentPath, TargetDocument, Template
from workflows.definition.wildcards import PLAIN_STAR, Wildcard


class WildcardPath(DocumentPath):
    """One document, or with a `*` all those that match."""


class FolderPath(Template):
    pass


def fill_path(path: DocumentPath, variables: Variables) -> str:
    """`reports/{unit}.csv` gives `reports/R&D-Ops.csv` for the unit `R&D/Ops`."""
    return _filled(path, variables, "*")


def fill_wildcard(path: str, variables: Variables) -> Wildcard:
    """Only a `*` that the author wrote stands for any text."""
    return Wildcard(unicodedata.normalize("NFC", _filled(path, variables, PLAIN_STAR)))


def could_read(text: DocumentPath, path: str) -> bool:
    """Whether some values of its variables would make it name or match this path."""
    is_wild = isinstance(text, WildcardPath)
    return could_be(text.replace("*", "{any}") if is_wild else text, path)


def _filled(path: str, variables: Variables, star: str) -> str:
    parts = split(path)

    def filled(position: int, part: Placeholder) -> str:
        text = part.value(variables).label.replace("*", star)
        # A format's slashes are the author's, and a way out of the project is left to be refused.
        if "/" not in text or part.format or len(parts) == 1 or ".." in text.split("/"):
            return text
        if part.is_text(variables):
            return text
        if position or not str(parts[1]).startswith("/"):
            return text.replace("/", "-")
        # `{x}/a.csv` may mean the folder that x names, or a folder named after x.
        if isinstance(path, TargetDocument):
            raise Problem(
                "The variable “%(name)s” starts the path and holds a slash: “%(value)s”. If it "
                "names folders, write {%(name)s:path}. If it is one name, put a folder before "
                "it, as in reports/{%(name)s}/, and its slash becomes a dash.",
                name=part.name,
                value=text[:200],
            )
        return text

    return "".join(p if isinstance(p, str) else filled(n, p) for n, p in enumerate(parts))
