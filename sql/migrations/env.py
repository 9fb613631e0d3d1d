"""Alembic's entry point. `wakewatch.store.schema` hands it a connection that is inside a transaction."""

from alembic import context

from wakewatch.store.schema import VERSION_SCHEMA, VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    version_table_schema=VERSION_SCHEMA,
)
context.run_migrations()
