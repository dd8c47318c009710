from typing import Literal

from macroportal.messages import Message, translatable
from workflows.definition.context import StepContext
from workflows.definition.fields import DocumentPath, field
from workflows.definition.step import Effect, Group, Step


class DeleteDocument(Step):
    label = translatable("Delete document")
    help = translatable("Removes a document for good.")
    group = Group.DOCUMENTS
    effect = Effect.DOCUMENTS
    example = {"path": "inbox/sales.csv"}

    type: Literal["delete_document"] = "delete_document"
    path: DocumentPath = field("Document")

    def run(self, context: StepContext) -> None:
        path = context.path(self.path)
        if context.files.exists(path):
            context.files.delete(path)
        else:
            message = Message("Nothing was deleted: there is no document “%(path)s”.", path=path)
            context.report.warnings.append(message)
