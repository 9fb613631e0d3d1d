"""The groups that people and reporting tools log in through."""

from psycopg import errors, sql

from wakewatch.errors import WakewatchError
from wakewatch.sql import query
from wakewatch.store.session import Connection

READER = "wakewatch_reader"
REVIEWER = "wakewatch_reviewer"


def ensure_roles(connection: Connection) -> None:
    """Creates the groups if the server lacks them, and grants them their rights in this database."""
    with connection.transaction():
        # So that no migration adds a view between the listing and the grant.
        connection.execute(query("schema.lock"))
        _create(connection)
        owner, views = next(connection.execute(query("roles.ours")))
        grants = sql.SQL(query("roles.grant")).format(
            reader=sql.Identifier(READER),
            reviewer=sql.Identifier(REVIEWER),
            owner=sql.Identifier(owner),
            views=sql.SQL(", ").join(sql.Identifier("reporting", view) for view in views),
        )
        connection.execute(query("roles.close_review"))
        connection.execute(grants)


def _create(connection: Connection) -> None:
    missing = connection.execute(query("roles.missing"), {"roles": [READER, REVIEWER]}).fetchall()
    statements = [query("roles.create").format(role=role) for (role,) in missing]
    for statement in statements:
        try:
            with connection.transaction():
                connection.execute(statement)
        except (errors.DuplicateObject, errors.UniqueViolation):
            continue  # roles belong to the server, and another of its databases was first
        except errors.InsufficientPrivilege:
            listed = "".join(f"    {each};\n" for each in statements)
            raise WakewatchError(
                f"The role {connection.info.user} may not create roles. Have the server's administrator run\n"
                f"{listed}and then run `wakewatch roles` again."
            ) from None
