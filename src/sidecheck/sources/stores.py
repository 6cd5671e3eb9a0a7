"""Object stores. In Airflow, s3://conn_id@bucket/key names the connection that opens one."""

import os
import re
import sys
from functools import cache
from typing import Any

from sidecheck.errors import SidecheckError

_LOGIN = re.compile(r"(?P<scheme>\w+)://(?P<login>[\w.-]*)@(?P<place>[^/]*)")
_WITHOUT_USERS = ("s3", "s3a", "s3n", "gs", "gcs", "file")


def as_text(source: Any) -> Any:
    """Turn Airflow's ObjectStoragePath into a URL, and leave any other source as it is.

    In the URL, s3://@bucket stands for the default connection.
    """
    if not any(kind.__name__ == "ObjectStoragePath" for kind in type(source).__mro__):
        return source
    if source.protocol in ("", "file", "local"):
        return os.fspath(source.path)
    connection = getattr(source, "conn_id", None) or source.storage_options.get("conn_id")
    return f"{source.protocol}://{connection or ''}@{source.path}"


def connection_of(url: str) -> str | None:
    """The Airflow connection that a URL names before its @, or None.

    Other URLs have a user or a container there, as in abfs://container@account.host.
    """
    found = _LOGIN.match(url)
    if not found or "airflow.sdk" not in sys.modules:
        return None
    from airflow.sdk.io import has_fs

    scheme = found["scheme"]
    if scheme in _WITHOUT_USERS or (has_fs(scheme) and "." not in found["place"]):
        return found["login"]
    return None


@cache
def _connected(scheme: str, connection: str) -> Any:
    from airflow.sdk import BaseHook
    from airflow.sdk.io import attach, has_fs

    if not has_fs(scheme):
        raise SidecheckError(f"Airflow has no provider for {scheme}. Install it.")
    if connection:  # fail on an unknown connection, or a provider may use the worker's own keys
        BaseHook.get_connection(connection)
    return attach(scheme, connection or None).fs


def open_store(url: str) -> tuple[Any, str]:
    """The fsspec file system for a URL, and the path within it."""
    import fsspec

    # A listing that was cached for an earlier batch would hide this one's files.
    if (connection := connection_of(url)) is None:
        system, path = fsspec.url_to_fs(url, use_listings_cache=False)
        return system, path
    system = _connected(url.partition("://")[0], connection)
    system.invalidate_cache()
    return system, system._strip_protocol(url.replace(f"{connection}@", "", 1))
