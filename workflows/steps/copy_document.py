from typing import Literal

from macroportal.messages import translatable
from workflows.definition.context import StepContext
from workflows.steps.parts.documents import DocumentTransfer


class CopyDocument(DocumentTransfer):
    label = translatable("Copy document")
    help = translatable("Copies a document to another path.")
    example = {"path": "inbox/sales.csv", "to": "archive/sales.csv"}

    type: Literal["copy_document"] = "copy_document"

    def run(self, context: StepContext) -> None:
        self.check_free(context)
        context.files.copy(context.path(self.path), context.path(self.to))
