"""Three months of one file, and two ways to upload it."""

import io

from django.core.files.uploadedfile import SimpleUploadedFile

from macroportal.files.options import ImportOptions
from runs.services import starting

JANUARY = b"day;code;amount;paid\n13/01/2026;012;1,50;20/01/2026\n"
FEBRUARY = b"day;code;amount;paid\n01/02/2026;12;;\n"
RENAMED = b"day;code;net;paid\n01/03/2026;12;2,50;\n"
TYPES = {"day": "date", "code": "text", "amount": "numeric", "paid": "date"}


def upload(shop, content, sheet=None, table="ledger", **more):
    token = starting.hold_upload(shop.user, shop.project, io.BytesIO(content))
    arguments = shop.user, shop.project, table, token, "a.csv", ImportOptions(sheet=sheet)
    return shop.finish(starting.start_upload(*arguments, **more))


def preview_of(pages, url, content, name="ledger.csv"):
    """Send the file to the upload page, and return the address of its preview."""
    return pages.post(url("table_upload"), {"file": SimpleUploadedFile(name, content)}).url
