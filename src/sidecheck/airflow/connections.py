"""Open an Airflow connection as it is given."""

import sqlalchemy as sa
from airflow.sdk import BaseHook

from sidecheck.errors import SidecheckError, first_line


def engine(connection_id: str) -> sa.Engine:
    """The engine of the provider's hook, with the connection's extras."""
    try:
        hook = BaseHook.get_hook(connection_id)
        if not hasattr(hook, "get_sqlalchemy_engine"):
            raise SidecheckError("it is not a connection to a database.")
        settings: dict[str, object] = {"poolclass": sa.NullPool}
        # Most hooks put the extras into their engine. PostgreSQL's and Oracle's use them, as they
        # do sslmode or the schema, only for connections of their own.
        if hasattr(hook, "ignored_extra_options"):
            extras = hook.connection.extra_dejson
            for name in hook.ignored_extra_options:
                extras.pop(name, None)
            settings["connect_args"] = extras
        elif getattr(hook, "conn_type", None) == "oracle":
            settings["creator"] = hook.get_conn
        opened: sa.Engine = hook.get_sqlalchemy_engine(settings)
    except Exception as error:  # each provider has its own errors
        raise SidecheckError(f'Cannot use "{connection_id}": {first_line(error)}') from None
    return opened
