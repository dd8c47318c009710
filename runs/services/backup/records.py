"""The application's own tables, copied as text so that any version of PostgreSQL reads them."""

from zipfile import ZipFile

from django.apps import apps
from django.apps.registry import Apps
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.core.management.sql import emit_post_migrate_signal
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from psycopg import sql

from macroportal.launcher.errors import LaunchError
from runs.services.backup.archive import Layout, table_member

# Waiting tasks, browser sessions and failed sign-ins mean nothing after a restore.
UNSAVED_APPS = {"django_q", "sessions", "axes"}
CHUNK = 1024**2


def layout() -> Layout:
    applied = MigrationRecorder(connection).applied_migrations()
    return Layout(
        migrations=sorted(f"{app}.{name}" for app, name in applied if app not in UNSAVED_APPS),
        columns=_columns(_models(apps)),
    )


def save(archive: ZipFile, shape: Layout) -> None:
    """Needs a transaction with one snapshot."""
    for table, columns in shape.columns.items():
        with (
            archive.open(table_member(table), "w", force_zip64=True) as member,
            connection.connection.cursor().copy(_copy(table, columns, "to stdout")) as rows,
        ):
            for row in rows:
                member.write(row)


def replace(archive: ZipFile, shape: Layout) -> None:
    """Load the tables as their release had them, and migrate them. Needs a transaction, so every
    migration must be able to run inside one."""
    database = connection.connection
    is_older = shape.migrations != layout().migrations
    models = _models(_rebuild(shape) if is_older else apps)
    if _columns(models) != shape.columns:
        raise LaunchError("The backup's tables do not match its version. Nothing was changed.")
    database.execute(sql.SQL("truncate {}").format(_names([*_models(apps, unsaved=True), *models])))
    for table, columns in shape.columns.items():
        with (
            archive.open(table_member(table)) as member,
            database.cursor().copy(_copy(table, columns, "from stdin")) as rows,
        ):
            while chunk := member.read(CHUNK):
                rows.write(chunk)
    for statement in connection.ops.sequence_reset_sql(no_style(), models):
        database.execute(statement)
    connection.check_constraints()
    ContentType.objects.clear_cache()
    if is_older:
        executor = _executor()
        executor.migrate(executor.loader.graph.leaf_nodes())
        emit_post_migrate_signal(0, False, connection.alias)


def _rebuild(shape: Layout) -> Apps:
    """Make the tables anew, as the backup's migrations left them. Returns their models."""
    connection.connection.execute(sql.SQL("drop table {}").format(_names(_models(apps))))
    MigrationRecorder(connection).migration_qs.exclude(app__in=UNSAVED_APPS).delete()
    executor, plan = _executor(), []
    for leaf in executor.loader.graph.leaf_nodes():
        plan += [key for key in executor.loader.graph.forwards_plan(leaf) if key in shape.applied]
    migrations = [(executor.loader.graph.nodes[key], False) for key in dict.fromkeys(plan)]
    return executor.migrate(None, plan=migrations).apps


def _executor() -> MigrationExecutor:
    # PostgreSQL alters no table while checks of an earlier migration's rows are pending.
    return MigrationExecutor(connection, lambda *_: connection.check_constraints())


def _models(registry: Apps, *, unsaved: bool = False) -> list[type[Model]]:
    return [
        model
        for model in registry.get_models(include_auto_created=True)
        if model._meta.managed
        and not model._meta.proxy
        and (model._meta.app_label in UNSAVED_APPS) == unsaved
    ]


def _columns(models: list[type[Model]]) -> dict[str, list[str]]:
    return {
        model._meta.db_table: sorted(str(f.column) for f in model._meta.concrete_fields)
        for model in models
    }


def _names(models: list[type[Model]]) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(model._meta.db_table) for model in models)


def _copy(table: str, columns: list[str], direction: str) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("copy {} ({}) {}").format(sql.Identifier(table), names, sql.SQL(direction))
