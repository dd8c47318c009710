"""What a template would lose. openpyxl keeps only what it knows, so the template is saved once as
it is, and compared with the original."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from macroportal.messages import Message, Problem

# Parts that are rebuilt or copied whole, or that hold nothing of the workbook's content.
_UNCOMPARED = re.compile(
    r"(.*/)?_rels/.*|\[Content_Types\]\.xml|docProps/.*|customXml/.*|.*\.vml|.*/|\[trash\]/.*"
    r"|xl/(calcChain|sharedStrings|styles|workbook|persons/\w+|theme/\w+)\.xml"
    r"|xl/printerSettings/.*|xl/charts/(chart|style|colors)\d+\.xml"
)
# In each kind of part, the elements that are not looked into.
_PASSED_OVER = {
    "worksheet": {"sheetData", "ignoredErrors", "phoneticPr", "sheetPr", "sheetFormatPr"},
    "comments": {"authors", "text", "commentPr"},
    "table": {"extLst"},
}
_DRAWN = {"sp", "cxnSp", "grpSp", "pic", "graphicFrame", "srcRect", "hlinkClick", "svgBlip"}
# They would go on showing the figures that they last took in.
_STALE = re.compile(r"xl/(pivotTables|pivotCache|externalLinks)/")

_NAMES = {
    r"pivot|slicer": Message("a pivot table or a slicer"),
    r"externalLink|connections|queryTable": Message("a link to another file or a database"),
    r"vbaProject": Message("macros"),
    r"chart|graphicFrame": Message("a chart of a kind that cannot be kept"),
    r"sparkline": Message("sparklines"),
    r"ctrlProp|activeX|control|legacyDrawing|oleObject|embeddings": Message(
        "a control or an embedded object"
    ),
    r"wsDr|media|picture|drawingHF": Message("a shape, or a picture that cannot be kept"),
    r"conditionalFormatting": Message("conditional formats of a newer kind, such as data bars"),
    r"dataValidation": Message("a drop-down list that reads another sheet"),
    r"threadedComment": Message("threaded comments"),
    r"xl/metadata": Message("a formula that spills over several cells"),
    r"LabelInfo": Message("a sensitivity label"),
}


def refuse_losses(original: ZipFile, saved: ZipFile) -> None:
    stale = [name for name in original.namelist() if _STALE.match(name)]
    kept = Counter(feature for feature, _ in _features(saved))
    places = list(_features(original))
    lost = Counter(feature for feature, _ in places) - kept
    found = [*stale, *(f"{part} {feature}" for feature, part in places if feature in lost)]
    if not found:
        return
    known = (name for kind, name in _NAMES.items() if any(re.search(kind, f) for f in found))
    raise Problem(
        "It holds %(feature)s, which would be lost or out of date in the result. Remove that from "
        "the template.",
        feature=next(known, found[0]),
    )


def _features(package: ZipFile) -> Iterator[tuple[str, str]]:
    """Each thing in it, with the part that holds it."""
    pictures = set()
    for name in package.namelist():
        if _UNCOMPARED.fullmatch(name):
            continue
        if not name.endswith(".xml"):
            # A picture that is used twice is saved twice.
            pictures.add((hashlib.sha256(package.read(name)).hexdigest()[:8], name))
            continue
        root = ElementTree.fromstring(package.read(name))
        kind = _tag(root)
        if kind == "wsDr":
            drawn = (e for e in root.iter() if _tag(e) in _DRAWN and (len(e) or e.attrib))
            yield from ((f"{kind} {_tag(element)}", name) for element in drawn)
        else:
            yield kind, name
            yield from ((f"{kind} {tag}", name) for tag in set(_filled(root, kind)))
    yield from pictures


def _filled(parent: ElementTree.Element, kind: str) -> Iterator[str]:
    """The elements that say something. A lone `val="0"` says only that something is off."""
    for element in parent:
        if _tag(element) not in _PASSED_OVER.get(kind, ()):
            if (element.text or "").strip() or set(element.attrib.values()) - {"0", "false"}:
                yield _tag(element)
            yield from _filled(element, kind)


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]
