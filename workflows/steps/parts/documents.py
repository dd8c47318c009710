"""What the steps that copy and rename a document share."""

import hashlib
from io import BufferedIOBase
from typing import cast

from macroportal.messages import Problem
from workflows.definition.context import Files, StepContext
from workflows.definition.fields import DocumentPath, TargetDocument, field
from workflows.definition.step import Effect, Group, Step


class DocumentTransfer(Step):
    group = Group.DOCUMENTS
    effect = Effect.DOCUMENTS

    path: DocumentPath = field("Document")
    to: TargetDocument = field("New path", "Such as archive/sales_{month:%Y%m}.csv.")
    overwrite: bool = field(
        "Overwrite", "Replace another document that is at the new path.", default=False
    )

    def check_free(self, context: StepContext) -> None:
        """An identical file is no obstacle."""
        files, source, target = context.files, context.path(self.path), context.path(self.to)
        taken = not self.overwrite and files.exists(target)
        if taken and _digest(files, source) != _digest(files, target):
            raise Problem(
                "There is already another document at “%(path)s”. Choose another path, or turn "
                "on Overwrite.",
                path=target,
            )


def _digest(files: Files, path: str) -> bytes:
    with files.open(path) as file:
        return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").digest()
