"""What alembic runs for each command. `_run_alembic` hands over a connection, or asks for SQL."""

from alembic import context

given = context.config.attributes

if context.is_offline_mode():
    context.configure(dialect_name=given["dialect"], output_buffer=given["output"])
else:
    context.configure(given["connection"])
context.run_migrations()
