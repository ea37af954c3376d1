"""Filling an empty database from a backup, and bringing it up to this release."""

from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from lcxl_site import key_digests
from lcxl_site.backup import archive, tables


def require_known(backup: archive.Reader) -> None:
    if unknown := tables.unknown_migrations(MigrationLoader(None), backup.manifest.migrations):
        raise backup.too_new(f"it has the migration {unknown[0]}")


def fill(backup: archive.Reader) -> None:
    """The rows go into the tables as they were then, so that every later migration sees them as it would have."""
    manifest, executor = backup.manifest, MigrationExecutor(connection)
    models = tables.models_at(executor.loader, manifest.migrations)
    expected = {name: set(tables.fields_of(model)) for name, model in models.items()}
    if expected != {name: set(table.columns) for name, table in manifest.tables.items()}:
        raise archive.damaged(backup.path, "its tables are not those of its migrations")
    whole_plan = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    executor.migrate([], plan=[step for step in whole_plan if (step[0].app_label, step[0].name) in manifest.migrations])
    with transaction.atomic():  # Foreign keys are checked at its end, so the order of tables doesn't matter.
        for name, table in manifest.tables.items():
            tables.load(models[name], table.columns, backup.lines(name))
            if models[name]._base_manager.count() != table.rows:
                raise archive.damaged(backup.path, f"{name} has not as many rows as it should")
            if table.sequence:
                tables.set_sequence(models[name], table.sequence)
    call_command("migrate", verbosity=0)
    with connection.cursor() as cursor:
        key_digests.prepare(cursor)
        key_digests.record(cursor)
        if connection.vendor == "postgresql":
            for name in connection.introspection.table_names(cursor):
                cursor.execute(f"ANALYZE {connection.ops.quote_name(name)}")
