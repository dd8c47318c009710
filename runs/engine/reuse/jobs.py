"""The jobs of a step: their fingerprints, and what they seem to read and write."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from macroportal.messages import Problem
from macroportal.projects.documents import Documents
from macroportal.warehouse.connection.accesses import How, Intent, Item
from macroportal.warehouse.ledger import unlocked
from macroportal.warehouse.sql.mentions import mentions
from macroportal.warehouse.sql.placeholders import Variables, fill
from macroportal.warehouse.sql.scripts import makes_anew
from macroportal.warehouse.sql.values import DIMENSION, Value
from runs.engine.reuse.work import CONDITION, DRIVER, END, STEP, Job, Place
from workflows.definition import fields
from workflows.definition.bindings import DriverTable
from workflows.definition.calling import UNTIL, FanOut, Loop, MacroCall
from workflows.definition.fingerprints import Fingerprints, fingerprint_of, values_in
from workflows.definition.paths import fill_path
from workflows.definition.scopes import Scope
from workflows.definition.step import Effect, Step

_NOW = re.compile(r"\s*(now|today|tomorrow|yesterday)\W*(\d|$)", re.IGNORECASE)


def step_job(prints: Fingerprints, place: Place, step: Step, scope: Scope) -> Job:
    """For a step that is one transaction."""
    job = _job(place, STEP, prints.of_step(step), [text for _, text in step.texts], scope, step)
    if isinstance(step, MacroCall):
        return with_macro(job, prints, step, scope)
    script = next((text for text in step.sql_texts if isinstance(text, fields.Script)), "")
    writes = dict(job.writes)
    for name in step.writes:
        for item in filled(Item.table, [name], scope):
            is_anew = script and makes_anew(script, name)
            writes[item] = Intent(How.REPLACED if is_anew else step.writing)
    anew = {item for item, intent in writes.items() if script and intent.how.is_anew}
    before = {name: scope[name].type for name in step.variables_set if name in scope}
    tested = mentions(step.condition).reads if step.condition else ()
    emptied = {*filled(Item.table, step.empties, scope)} - {*filled(Item.table, tested, scope)}
    return replace(
        job,
        reads=job.reads - anew,
        writes=writes,
        script=script,
        emptied=frozenset(emptied),
        values={**before, **job.values},
        is_volatile=step.reads_outside,
    )


def with_macro(job: Job, prints: Fingerprints, step: MacroCall, scope: Scope) -> Job:
    """A macro also sees the project's variables."""
    macro = prints.of_macro(step)
    tags = [tag for binding in step.outputs.values() for tag in binding.tag]
    used = {f"{name} ": scope.project[name] for name in macro.variables if name in scope.project}
    used |= {name: scope[name] for name in tags if name in scope}
    bound = (scope[name] for _, name in step.variables_used() if name in scope)
    values = [*used.values(), *bound, *values_in(step), *macro.values]
    return replace(
        job,
        values={**job.values, **{name: fingerprint_of(value) for name, value in used.items()}},
        is_volatile=macro.reads_outside
        or may_mean_now(_texts(values))
        or unlocked.traits(macro.texts, {}).is_volatile,
    )


def condition_job(place: Place, step: Step, scope: Scope) -> Job:
    assert step.condition
    return _job(place, CONDITION, fingerprint_of(step.condition), [step.condition], scope)


def driver_job(place: Place, driver: DriverTable, scope: Scope) -> Job:
    texts = [text for _, text in fields.texts(driver)]
    return _job(place, DRIVER, fingerprint_of(driver.model_dump_json()), texts, scope)


def end_job(place: Place, step: Loop, turn: int, scope: Scope) -> Job:
    """Testing whether a loop with no driver ends after this turn."""
    texts = [text for path, text in step.texts if path[0] in UNTIL]
    definition = fingerprint_of(step.model_dump_json(include=set(UNTIL)))
    return _job(place, f"{END}{turn}", definition, texts, scope)


def calls_job(prints: Fingerprints, place: Place, step: FanOut, scope: Scope) -> Job:
    """What the jobs of a fan-out's calls have in common."""
    texts = [text for path, text in step.texts if path[0] in ("inputs", "outputs")]
    job = _job(place, STEP, prints.of_step(step, but=("driver", "condition")), texts, scope)
    patterns = tuple(binding.table for binding in step.outputs.values() if binding.table)
    return with_macro(replace(job, patterns=patterns), prints, step, scope)


def _job(
    place: Place,
    unit: str,
    definition: str,
    texts: list[fields.Text],
    scope: Variables,
    step: Step | None = None,
) -> Job:
    used = {name: scope[name] for text in texts for name in text.variables if name in scope}
    sql = [text for text in texts if isinstance(text, fields.Sql)]
    tables = [text for text in texts if isinstance(text, fields.SourceTable)]
    paths = [text for text in texts if isinstance(text, fields.DocumentPath)]
    targets = [path for path in paths if isinstance(path, fields.TargetDocument)]
    dimensions = [text for text in texts if isinstance(text, fields.DimensionName)]
    loads = step is not None and step.effect is Effect.DIMENSIONS
    reads = {
        *filled(Item.table, [*tables, *(n for text in sql for n in mentions(text).reads)], scope),
        *filled(_document, (path for path in paths if path not in targets), scope),
        *filled(_dimension, () if loads else dimensions, scope),
        *dimensions_in(used),
    }
    written = [*filled(_document, targets, scope), *filled(_dimension, dimensions * loads, scope)]
    return Job(
        place,
        unit,
        definition,
        {name: fingerprint_of(value) for name, value in used.items()},
        (*sql, "'now'") if sql and may_mean_now(_texts(used.values())) else tuple(sql),
        reads=frozenset(reads),
        writes=dict.fromkeys(written, Intent(How.REPLACED)),
        patterns=tuple(
            n for n in (step.writes if step else ()) if not any(filled(Item.table, [n], scope))
        ),
    )


def targets(place: Place, step: Step, scope: Scope) -> set[Item]:
    """What it seems that a step would write, where this scope is enough to name it."""
    job = _job(place, STEP, "", [text for _, text in step.texts], scope, step)
    return {*job.writes, *filled(Item.table, step.writes, scope)}


def dimensions_in(values: Variables) -> Iterator[Item]:
    return (_dimension(v.text) for v in values.values() if v.type == DIMENSION and v.text)


def may_mean_now(texts: Iterable[str]) -> bool:
    """SQL may read a text such as `today` or `today 12:00` as a date."""
    return any(map(_NOW.match, texts))


def _texts(values: Iterable[Value]) -> Iterator[str]:
    return (value.label for value in values)


def filled(kind: Callable[[str], Item], names: Iterable[str], scope: Variables) -> Iterator[Item]:
    for name in names:
        with suppress(Problem):
            yield kind(
                fill_path(name, scope)
                if isinstance(name, fields.DocumentPath)
                else fill(name, scope)
            )


def _document(path: str) -> Item:
    return Item.document(Documents.checked_path(path))


def _dimension(selection: str) -> Item:
    return Item.dimension(selection.partition(":")[0])
