from typing import Literal

from macroportal.messages import Problem, translatable
from workflows.definition.context import Letter, StepContext
from workflows.definition.fields import DocumentPath, Template, field
from workflows.definition.step import Effect, Group, Step

MAX_MEGABYTES = 15


class Address(Template):
    min_length = 1

    def check(self) -> None:
        super().check()
        if not self.variables and (self.count("@") != 1 or {" ", ",", ";"} & set(self)):
            raise Problem("Write one address, such as ana@example.com.")


class Subject(Template):
    min_length = 1
    max_length = 200


class Paragraphs(Template):
    max_length = 10_000


class MailDocument(Step):
    label = translatable("Mail document")
    help = translatable("Sends a document to some people, as an attachment.")
    group = Group.DOCUMENTS
    effect = Effect.MAIL
    example = {"path": "inbox/sales.csv", "to": ["ana@example.com"], "subject": "Sales"}

    type: Literal["mail_document"] = "mail_document"
    path: DocumentPath = field("Document", "Such as reports/{month:%Y%m}.xlsx.")
    to: list[Address] = field(
        "Recipients", "Each gets a message of their own.", min_length=1, max_length=50
    )
    subject: Subject = field("Subject", "Such as Results for {month:%Y-%m}.")
    body: Paragraphs | None = field("Message", "Plain text.", default=None)

    def run(self, context: StepContext) -> None:
        path, limit = context.path(self.path), MAX_MEGABYTES * 1024 * 1024
        with context.files.open(path) as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise Problem(
                "“%(path)s” is larger than %(limit)s MB, which mail servers refuse. Have it "
                "downloaded instead.",
                path=path,
                limit=MAX_MEGABYTES,
            )
        assert context.mailer
        recipients = [context.fill(address).strip() for address in self.to]
        body = context.fill(self.body) if self.body else ""
        letter = Letter(recipients, context.fill(self.subject), body, path, content)
        context.mailer.send(letter, context.report)
