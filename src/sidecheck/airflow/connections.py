"""Open an Airflow connection as it is given."""

from contextlib import AbstractContextManager
from functools import cache

import sqlalchemy as sa
from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.sdk import BaseHook

from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources.connections import provided_by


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


def _if_known(connection_id: str) -> sa.Engine | None:
    try:
        BaseHook.get_connection(connection_id)
    except AirflowNotFoundException:
        return None
    return engine(connection_id)


def provided() -> AbstractContextManager[None]:
    """Inside, a contract's connection is Airflow's, where Airflow has one of that name."""
    return provided_by(cache(_if_known))
