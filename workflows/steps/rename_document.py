from typing import Literal

from macroportal.messages import Message, translatable
from workflows.definition.context import StepContext
from workflows.steps.parts.documents import DocumentTransfer


class RenameDocument(DocumentTransfer):
    label = translatable("Rename document")
    help = translatable("Moves a document to another path.")
    example = {"path": "inbox/sales.csv", "to": "done/sales.csv"}

    type: Literal["rename_document"] = "rename_document"

    def run(self, context: StepContext) -> None:
        files, source, target = context.files, context.path(self.path), context.path(self.to)
        if not files.exists(source) and files.exists(target):
            context.report.warnings.append(
                Message(
                    "Nothing was moved: “%(source)s” is gone and “%(target)s” is there already.",
                    source=source,
                    target=target,
                )
            )
            return
        self.check_free(context)
        files.rename(source, target)
