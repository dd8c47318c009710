"""One case: two projects start alike and get the same changes. One fails and retries, and the other
makes clean runs."""

from collections import Counter
from contextlib import contextmanager
from itertools import count
from random import Random
from unittest import mock

from django.utils import timezone
from psycopg.errors import DivisionByZero

from macroportal.messages import Conflict, Problem
from macroportal.warehouse.connection import sessions
from macroportal.warehouse.connection.stopping import Interrupted
from runs.engine import step as running
from runs.engine.fan_out import delivering
from runs.engine.reuse import recording
from runs.models import Call, Run
from runs.services import control
from tests.fixtures import query, text_of
from tests.model.workflows import SOURCES, Workflows, macros
from workflows.definition.document import Document
from workflows.definition.validation import validate
from workflows.services import saving

CORRECTIONS = [
    "update sales set amount = amount + 1 where region = 'N'",
    "update sales set amount = -amount where region = 'E'",
    "insert into sales values ('S', 4)",
    "update rates set amount = 5 - amount",
    "insert into regions select 'W' where 'W' not in (table regions)",
    "delete from regions where region = 'E'",
    "insert into log values ('other', 1)",
    "update balance set amount = amount + 1",
]
BREAK = "update sales set amount = 0 where region = 'S'"
MEND = "update sales set amount = 6 where amount = 0"
# How a run says that it would not go on, as against a step's own failure.
REFUSALS = ("Keep what finished", "A later run", "Other work kept", "Another run")
UNEXPECTED = "An unexpected error"
APPENDS = """select record ->> 'key' from macroportal.writes
    where lineage = '{}' and item = 'table:log'"""


class Case:
    def __init__(self, seed, shop, twin):
        self.random, self.shop, self.twin = Random(seed), shop, twin
        self.workflows = Workflows(self.random, anew=self.random.random() < 0.4)
        self.counts, self.story = Counter(), [f"seed {seed}"]
        self.may_be_refused = not self.workflows.anew
        self.may_be_superseded = self.is_edited = False

    def play(self):
        """Returns how often each outcome came up."""
        began = timezone.now()
        for shop in (self.shop, self.twin):
            clear(shop)
            shop.sql(SOURCES)
        self.upload(1)
        self.save(*macros(), *self.workflows.documents)
        if self.random.random() < 0.4:
            self.both("last month's run", lambda shop: shop.start("main"))
            self.sql(self.random.choice(CORRECTIONS))
        if self.fail_and_retry():
            for _ in range(self.random.randint(0, 2)):
                self.change()
            self.run_what_changed()
        batched = Call.objects.filter(
            run__project=self.shop.project, run__created_at__gte=began, detail__batch__gt=1
        )
        self.counts["case with calls made in a batch"] += batched.exists()
        return self.counts

    def fail_and_retry(self):
        """Says whether the two projects are still alike."""
        if is_broken := self.random.random() < 0.3:
            self.sql(BREAK)
        with self.interrupted(chance=0.3 if is_broken else 1) as hits:
            run = self.shop.start("main")
        while run.state != "succeeded":
            self.story.append(f"{run.state}: {text_of(run.error)}")
            assert UNEXPECTED not in text_of(run.error), self
            if not (hits or is_broken):
                return self.ends_in_failure(run)
            if is_broken:
                is_broken = self.sql(MEND)
            for _ in range(self.random.choice([0, 1, 1, 2, 3])):
                self.change()
            before = state(self.shop)
            try:
                with self.interrupted(chance=0.2) as hits:
                    run = self.shop.retry(run, latest=self.is_edited)
            except Conflict as refusal:
                assert state(self.shop) == before, self
                self.refused(str(refusal), "refused")
                return self.keep_what_finished(run, str(refusal))
        if hits and any("injected" in str(warning) for warning in control.warnings_of(run)):
            self.counts["went past the injected failure"] += 1
            return False
        self.counts["retry equals a clean run" if run.retry_of else "did not fail"] += 1
        return self.compare(run)

    def ends_in_failure(self, run):
        error = text_of(run.error)
        if any(words in error for words in REFUSALS):
            print(f"Refused after it began:\n{self}\n")
            return self.refused(error, "refused after it began")
        clean = self.twin.start("main")
        assert clean.state == "failed", self
        self.counts["fails, as a clean run does"] += 1
        return False

    def refused(self, reason, outcome):
        self.story.append(reason)
        is_superseded = "A later run" in reason
        assert self.may_be_superseded if is_superseded else self.may_be_refused, self
        self.counts["superseded" if is_superseded else outcome] += 1
        return False

    def keep_what_finished(self, run, reason):
        """Its figures may be mixed, but it adds nothing to the log twice, and says what it kept."""
        if "A later run" not in reason:
            again = self.shop.retry(run, latest=self.is_edited, keep_finished=True)
            self.story.append(f"kept what finished: {text_of(again.error)}")
            assert not any(words in text_of(again.error) for words in (*REFUSALS, UNEXPECTED)), self
            assert again.warnings or again.state == "failed", self
            appends = self.shop.select(APPENDS.format(again.lineage))
            assert len(appends) == len(set(appends)), self
        return False

    def run_what_changed(self):
        self.story.append("run what changed")
        is_equal = self.compare(self.shop.start("main", changed_only=True))
        self.counts[f"run what changed {'equals' if is_equal else 'fails like'} a full run"] += 1
        if (
            is_equal
            and not (self.may_be_refused or self.workflows.has_optional_steps)
            and self.random.random() < 0.5
        ):
            again = self.shop.start("main", changed_only=True)
            assert not again.calls.exists(), self

    def compare(self, run):
        clean = self.twin.start("main")
        self.story.append(f"{run.state}: {text_of(run.error)}; clean: {text_of(clean.error)}")
        assert run.state == clean.state, self
        assert UNEXPECTED not in text_of(run.error), self
        if clean.state == "succeeded":
            assert state(self.shop) == state(self.twin), self
        return clean.state == "succeeded"

    def change(self):
        kinds = [self.correct] * 6 + [self.resubmit, self.edit, self.edit, self.tamper, self.tamper]
        self.random.choice([*kinds, self.rival])()

    def correct(self):
        self.sql(self.random.choice(CORRECTIONS))

    def resubmit(self):
        self.upload(self.random.randint(2, 9))

    def edit(self):
        self.is_edited = True
        document = self.random.choice([None, *self.workflows.documents])
        if document is None:
            return self.save(*macros(self.random.randint(1, 9)))
        step, how = self.random.choice(document["steps"]), self.random.random()
        if step["type"] == "sql" and "amount" in step["query"] and how < 0.7:
            step["query"] = f"select region, amount + 3 as amount from ({step['query']}) edited"
        elif "type" not in document and how < 0.85:
            step["name"] += "x"
        else:
            step["disabled"] = self.may_be_refused = True
        self.story.append(f"edited {step}")
        self.save(document)

    def tamper(self):
        name = self.random.choice([*self.workflows.results, "log"])
        if name != "log" and name not in self.views():
            self.sql(f'drop table if exists "{name}" cascade')

    def rival(self):
        self.may_be_superseded = True
        if self.random.random() < 0.3:
            self.both("a later run", lambda shop: shop.start("main", {"k": 2}))
            self.counts["rival runs"] += 1
        elif (name := self.random.choice(self.workflows.results or ["x"])) not in self.views():
            step = query("other", name, "select 'N' as region, 99.0 as amount")
            self.save({"name": "rival", "steps": [step]})
            self.both(f"another workflow writes {name}", lambda shop: shop.start("rival"))
            self.counts["rival runs"] += 1

    def views(self):
        steps = (step for document in self.workflows.documents for step in document["steps"])
        return {s["script"].split('"')[1] for s in steps if " view " in s.get("script", "")}

    def upload(self, amount):
        content = f"region,amount\nN,{amount}\nS,8\n".encode()
        self.both(f"in.csv has {amount}", lambda shop: shop.save_document("in.csv", content))

    def sql(self, statement):
        self.both(statement, lambda shop: shop.sql(statement))

    def save(self, *documents):
        checked = [validate(Document, document) for document in documents]
        self.both("saved", lambda shop: saving.put_all(shop.user, shop.project, checked))

    def both(self, words, change):
        self.story.append(words)
        change(self.shop)
        change(self.twin)

    @contextmanager
    def interrupted(self, chance):
        """One of the commits to come fails, or the run is stopped there."""
        random, real, numbers, hits = self.random, recording.commit_with, count(), []
        size = sum(len(document["steps"]) for document in self.workflows.documents)
        chosen = random.randrange(2 * size) if random.random() < chance else None
        is_stop = random.random() < 0.4

        def commit_with(session, ledger, work, *rest):
            is_last = work.path == "last" and chosen is not None
            if not hits and (next(numbers) == chosen or is_last):
                hits.append(
                    self.story.append(
                        f"{'stop' if is_stop else 'failure'} at {work.path} {work.unit}"
                    )
                )
                if not is_stop:
                    raise Problem("injected")
                stop = session.stop
                while stop.parent:
                    stop = stop.parent
                stop.set()
                raise Interrupted
            real(session, ledger, work, *rest)

        with (
            mock.patch.object(recording, "commit_with", commit_with),
            mock.patch.object(delivering, "commit_with", commit_with),
            mock.patch.object(running, "FIRST_PAUSE_SECONDS", 0),
        ):
            yield hits

    def __repr__(self):
        steps = (
            f"  {document['name']}: {step}"
            for document in self.workflows.documents
            for step in document["steps"]
        )
        return "\n".join([*steps, *self.story])


def state(shop):
    """Every table's rows, every document's bytes and every dimension's members."""
    with sessions.reading(shop.project.database) as session:
        names = session.execute(
            "select relname::text from pg_class where relnamespace = 'public'::regnamespace"
        )
        found = {}
        for (name,) in names.fetchall():
            session.execute("savepoint reading")
            try:
                found[name] = sorted(map(repr, session.execute(f'table public."{name}"')))
            except DivisionByZero:
                session.execute("rollback to reading")
        found["members"] = sorted(
            session.execute("select dimension, member from macroportal.members")
        )
    folders = [""]
    for folder in folders:
        for entry in shop.documents.listing(folder):
            if entry.is_folder:
                folders.append(entry.path)
            else:
                with shop.documents.open(entry.path) as file:
                    found[entry.path] = file.read()
    return found


def clear(shop):
    Run.objects.filter(project=shop.project).delete()
    shop.project.workflows.all().delete()
    shop.documents.delete_all()
    with sessions.writing(shop.project.database) as session:
        session.execute(
            """do $$ declare name text; begin
            for name in select format('%I.%I', schemaname, tablename) from pg_tables
                where schemaname in ('public', 'macroportal_kept')
            loop execute 'drop table if exists ' || name || ' cascade'; end loop; end $$""",
            *(
                f"delete from macroportal.{name}"
                for name in ("dimensions", "versions", "writes", "finished", "origins")
            ),
        )
