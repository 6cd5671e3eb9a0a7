"""Send what is in the outbox, through Apprise."""

import os
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sidecheck import contracts
from sidecheck.alerts import queueing, routes
from sidecheck.alerts.routes import Route
from sidecheck.errors import SidecheckError, first_line
from sidecheck.store import Store, batches
from sidecheck.store.database import now
from sidecheck.store.tables import alerts

Resolver = Callable[[str], str]
_CLAIM = timedelta(minutes=5)  # after this, a sender that was killed has lost its claim


def _claim(store: Store, route: Route) -> Any:
    """The route's oldest unsent message, so that "cleared" never overtakes "failed"."""
    unsent = sa.select(alerts).filter_by(route=route.name, sent_at=None)
    with store.transaction(write=True) as db:
        row = db.execute(unsent.order_by(alerts.c.id).limit(1)).first()
        if row is None or row.due_at > now():
            return None
        db.execute(alerts.update().filter_by(id=row.id), {"due_at": now() + _CLAIM})
        return row


def _deliver(route: Route, connection: Resolver | None, row: Any) -> str | None:
    """Returns why it failed. The reason never quotes the URL, which is a secret."""
    import apprise

    try:
        url = connection(route.connection) if connection and route.connection else None
    except Exception as error:  # Airflow's errors are not ours to import
        return first_line(error)
    sender = apprise.Apprise(asset=apprise.AppriseAsset(app_id="Sidecheck", async_mode=False))
    if not (url := url or os.environ.get(route.env or "")):
        return "it is not set"
    if not sender.add(url):
        return "it holds no URL that Apprise knows"
    kind = apprise.NotifyType.SUCCESS if row.clears else apprise.NotifyType.FAILURE
    sent = sender.notify(row.body, row.title, kind, body_format=apprise.NotifyFormat.TEXT)
    return None if sent else "the service could not be reached, or refused it"


def notify(
    project: str | os.PathLike[str] = ".",
    connection: Resolver | None = None,
    contract: str | None = None,
) -> list[str]:
    """Announce incidents that opened or cleared, retry what is unsent, and return any problems.

    `connection` turns an Airflow connection's id into an Apprise URL. Without it, messages for
    such routes wait in the outbox. With `contract`, only its incidents are looked at.
    """
    folder, problems = Path(project), []
    store, listed = Store(folder), routes.read(folder)
    if not listed or not store.exists:
        return []
    wanted = {}
    for path in sorted((folder / "contracts").glob(f"{contract or '*'}.yaml")):
        try:
            header = contracts.read_header(path)
        except SidecheckError as error:
            problems.append(str(error))
            continue
        wanted[path.stem] = list({route.name: route for route in listed if route.takes(header)})
    for name in batches.names(store, tracked=True) if contract is None else [contract]:
        if name.startswith(batches.TRACKED):
            wanted[name] = list({r.name: r for r in listed if r.takes(contracts.Header(name=name))})
    queueing.enqueue(store, wanted, contract)
    for route in {r.name: r for r in listed if r.env or connection}.values():
        while row := _claim(store, route):
            reason = _deliver(route, connection, row)
            outcome = {"due_at": now()} if reason else {"sent_at": now()}
            with store.transaction(write=True) as db:
                db.execute(alerts.update().filter_by(id=row.id), outcome)
            if reason:
                problems.append(f"An alert for {route.name} is kept for the next try: {reason}.")
                break
    return problems
