"""`wakewatch sql`."""

import io
import os
import sys
from typing import Annotated

import typer

from wakewatch.errors import WakewatchError


def sql(
    query: Annotated[str, typer.Argument(help="One SQL statement.")],
    write: Annotated[bool, typer.Option("--write", help="Allow the statement to make changes.")] = False,
    demo: Annotated[bool, typer.Option("--demo", help="Query the database that `demo` left.")] = False,
) -> None:
    """Run a query and print its rows as CSV."""
    import psycopg

    from wakewatch.config.settings import Settings
    from wakewatch.store.engine import database, driver
    from wakewatch.store.export import export_csv

    if not query.strip():
        raise WakewatchError('The query is empty. Try: wakewatch sql "SELECT * FROM reporting.alerts"')
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    settings = Settings().for_demo() if demo else Settings()
    with database(settings) as engine, engine.connect() as connection:
        # Autocommit, because VACUUM and its like refuse to run inside a transaction.
        raw = driver(connection.execution_options(isolation_level="AUTOCOMMIT"))
        try:
            if not write:
                raw.execute("BEGIN READ ONLY")
            export_csv(raw, query, sys.stdout)
        except OSError as error:
            # Python must not flush to the broken output again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            # A reader that closes the pipe, such as `head`, has what it wanted.
            if write or not isinstance(error, BrokenPipeError):
                hint = " Check whether the change was made." if write else ""
                raise WakewatchError(f"Cannot write the output: {error.strerror}.{hint}") from None
        except (psycopg.errors.ReadOnlySqlTransaction, psycopg.errors.ActiveSqlTransaction) as error:
            hint = "" if write else "\nAdd --write to allow changes."
            raise WakewatchError(f"The query failed: {error}{hint}") from None
        except psycopg.Error as error:
            raise WakewatchError(f"The query failed: {error}") from None
        finally:
            # The statement may have changed the session, or been left half read.
            connection.invalidate()
