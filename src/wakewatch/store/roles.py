"""The groups that people and reporting tools log in through."""

from psycopg import errors
from sqlalchemy import Connection

from wakewatch.errors import WakewatchError
from wakewatch.sql import query
from wakewatch.store.engine import driver
from wakewatch.store.session import execute, run, transaction

READER = "wakewatch_reader"
REVIEWER = "wakewatch_reviewer"


def ensure_roles(connection: Connection) -> None:
    """Creates the groups if the server lacks them, and grants them their rights in this database."""
    with transaction(connection):
        run(connection, "schema.lock")  # so that no migration adds a view between the listing and the grant
        _create(connection)
        owner, views = run(connection, "roles.ours").one()
        run(connection, "roles.close_review")
        grants = query("roles.grant").format(
            reader=READER, reviewer=REVIEWER, owner=owner, views=", ".join(views)
        )
        execute(connection, grants.replace("%", "%%"))


def _create(connection: Connection) -> None:
    missing = run(connection, "roles.missing", roles=[READER, REVIEWER]).scalars()
    statements = [query("roles.create").format(role=role) for role in missing]
    for statement in statements:
        try:
            with transaction(connection):
                execute(connection, statement)
        except (errors.DuplicateObject, errors.UniqueViolation):
            continue  # roles belong to the server, and another of its databases was first
        except errors.InsufficientPrivilege:
            listed = "".join(f"    {each};\n" for each in statements)
            raise WakewatchError(
                f"The role {driver(connection).info.user} may not create roles. Have the server's "
                f"administrator run\n{listed}and then run `wakewatch roles` again."
            ) from None
