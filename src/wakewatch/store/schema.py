"""Brings a database to the newest revision. Alembic is slow to import, so it loads only if there is work."""

from pathlib import Path

import psycopg
from sqlalchemy import Connection, Engine, text

from wakewatch import sql
from wakewatch.errors import WakewatchError

MIGRATIONS = Path(sql.__file__).parent / "migrations"
# Apart from `public.alembic_version`, which may be the bureau's own.
VERSION_SCHEMA = "wakewatch"
VERSION_TABLE = "schema_version"


def migrate(engine: Engine) -> None:
    """Apply the missing revisions in one transaction, while other commands wait."""
    try:
        # Whoever waited for the lock has to see what its holder committed.
        with engine.connect().execution_options(isolation_level="READ COMMITTED") as connection:
            if _is_current(connection):
                return
            connection.execute(text(sql.query("schema.lock")))
            if not _is_current(connection):
                _upgrade(connection)
                connection.commit()
    except psycopg.errors.LockNotAvailable:
        raise
    except psycopg.Error as error:
        raise WakewatchError(
            f"Cannot set up the schema in database {engine.url.database}: {error}\n"
            "wakewatch needs PostGIS there (a superuser runs CREATE EXTENSION postgis), "
            "the CREATE right on the database, and the schemas ais, reporting and wakewatch to itself."
        ) from None


def execute_sql_beside(revision_file: str) -> None:
    """Run NNNN_name.sql for the revision NNNN_name.py, with `%` and `:` taken literally."""
    from alembic import op

    script = Path(revision_file).with_suffix(".sql").read_text(encoding="utf-8")
    op.get_bind().exec_driver_sql(script, execution_options={"no_parameters": True})


def _is_current(connection: Connection) -> bool:
    if not connection.scalar(text(sql.query("schema.has_version"))):
        return False
    revision = connection.scalar(text(sql.query("schema.version")))
    known = sorted(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))
    if revision is not None and revision not in known:
        raise WakewatchError(
            f"Database {connection.engine.url.database} is at revision {revision}, newer than this "
            f"wakewatch, which knows up to {known[-1]}. Upgrade wakewatch."
        )
    return revision == known[-1]


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    connection.execute(text(sql.query("schema.prepare")))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
