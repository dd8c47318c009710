"""The application's own tables, copied as text so that any version of PostgreSQL reads them."""

from zipfile import ZipFile

from django.apps import apps
from django.contrib.contenttypes.models import ContentType
from django.core.management.color import no_style
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from psycopg import sql

from runs.services.backup.archive import Layout, table_member

# Waiting tasks, browser sessions and failed sign-ins mean nothing after a restore.
PASSING_APPS = {"django_q", "sessions", "axes"}
CHUNK = 1024**2


def layout() -> Layout:
    applied = MigrationRecorder(connection).applied_migrations()
    return Layout(
        migrations=sorted(f"{app}.{name}" for app, name in applied if app not in PASSING_APPS),
        columns={
            model._meta.db_table: sorted(str(f.column) for f in model._meta.concrete_fields)
            for model in _models()
            if model._meta.app_label not in PASSING_APPS
        },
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
    """Needs a transaction, at whose end the foreign keys are checked."""
    database = connection.connection
    tables = sql.SQL(", ").join(sql.Identifier(model._meta.db_table) for model in _models())
    database.execute(sql.SQL("truncate {}").format(tables))
    for table, columns in shape.columns.items():
        with (
            archive.open(table_member(table)) as member,
            database.cursor().copy(_copy(table, columns, "from stdin")) as rows,
        ):
            while chunk := member.read(CHUNK):
                rows.write(chunk)
    for statement in connection.ops.sequence_reset_sql(no_style(), _models()):
        database.execute(statement)
    ContentType.objects.clear_cache()


def _models() -> list[type[Model]]:
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def _copy(table: str, columns: list[str], direction: str) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL("copy {} ({}) {}").format(sql.Identifier(table), names, sql.SQL(direction))
