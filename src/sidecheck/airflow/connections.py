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
        # PostgreSQL's hook hands extras such as sslmode to its driver, but leaves them out of
        # its engine. Other hooks put them into the URL.
        if hasattr(hook, "ignored_extra_options"):
            extras = hook.connection.extra_dejson
            for name in hook.ignored_extra_options:
                extras.pop(name, None)
            settings["connect_args"] = extras
        opened: sa.Engine = hook.get_sqlalchemy_engine(settings)
    except Exception as error:  # each provider has its own errors
        raise SidecheckError(f'Cannot use "{connection_id}": {first_line(error)}') from None
    return opened
