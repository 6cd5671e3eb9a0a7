"""Open an Airflow connection with all of its settings."""

from contextlib import AbstractContextManager
from functools import cache, partial
from importlib import import_module

import sqlalchemy as sa
from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.sdk import BaseHook

from sidecheck.errors import SidecheckError, first_line
from sidecheck.sources.connections import Connector, provided_by


def _warehouse(connection_id: str) -> Connector | None:
    """A connector for a warehouse, whose provider hook opens the native client with its credentials."""
    known = BaseHook.get_connection(connection_id)
    extras = known.extra_dejson
    if known.conn_type == "snowflake":
        place = "/".join(filter(None, [extras.get("database"), known.schema]))
        url = sa.URL.create("snowflake", known.login, host=extras.get("account"), database=place)
        return Connector(url, BaseHook.get_hook(connection_id).get_conn)
    if known.conn_type in ("gcpbigquery", "google_cloud_platform"):
        module = import_module("airflow.providers.google.cloud.hooks.bigquery")
        hook = module.BigQueryHook(gcp_conn_id=connection_id)
        cap = {name: str(extras[name]) for name in ["maximum_bytes_billed"] if name in extras}
        url = sa.URL.create("bigquery", host=hook.project_id, database=known.schema, query=cap)
        return Connector(url, partial(hook.get_client, hook.project_id, hook.location))
    if known.conn_type == "clickhouse":
        url = sa.URL.create(
            "clickhouse", known.login, known.password, known.host, known.port, known.schema
        )
        secure = {"secure": "true"} if extras.get("secure") else {}
        return Connector(url.set(query=secure))
    return None


def engine(connection_id: str) -> sa.Engine | Connector:
    """The engine of the provider's hook, with the connection's extras."""
    try:
        if warehouse := _warehouse(connection_id):
            return warehouse
        hook = BaseHook.get_hook(connection_id)
        if not hasattr(hook, "get_sqlalchemy_engine"):
            raise SidecheckError("it is not a connection to a database.")
        settings: dict[str, object] = {"poolclass": sa.NullPool}
        # Most hooks put the extras into their engine. PostgreSQL's and Oracle's apply extras such
        # as sslmode only to connections that they open themselves.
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


def _if_known(connection_id: str) -> sa.Engine | Connector | None:
    try:
        BaseHook.get_connection(connection_id)
    except AirflowNotFoundException:
        return None
    return engine(connection_id)


def provided() -> AbstractContextManager[None]:
    """Within this block, a contract's connection name is looked up in Airflow first."""
    return provided_by(cache(_if_known))
