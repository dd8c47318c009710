"""A step that writes a document, and what a document holds."""

import openpyxl

from tests.steps.builders import step


def content(shop, path):
    with shop.documents.open(path) as file:
        return file.read()


def lines(shop, path):
    return content(shop, path).decode().splitlines()[1:]


def sheets(shop, path):
    with shop.documents.open(path) as file:
        return {sheet.title: list(sheet.values)[1:] for sheet in openpyxl.load_workbook(file)}


def export(name, path, source="sales", **options):
    return step("export_file", name, source=source, path=path, options=options)
