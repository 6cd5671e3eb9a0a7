"""Work through the outbox, for each URL on its own."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from sidecheck.errors import SidecheckError, first_line
from sidecheck.incidents import timelines
from sidecheck.incidents.alerts import news, routes
from sidecheck.incidents.alerts.routes import Route
from sidecheck.links import dashboard
from sidecheck.store import Store, outbox
from sidecheck.store.database import now
from sidecheck.store.outbox import Message, Send

if TYPE_CHECKING:
    from sidecheck.incidents.alerts.services import Target

Resolver = Callable[[str], str]
# a sender's claim on a message expires after this, in case it was killed
_CLAIM = timedelta(minutes=5)
_TRIES = 5  # then the next message is tried, to tell a bad message from a dead URL
_STALE = timedelta(days=7)


def _targets(route: Route, connection: Resolver | None) -> list["Target"]:
    from sidecheck.incidents.alerts import services

    urls = os.environ.get(route.env or "", "")
    try:
        urls = connection(route.connection) if connection and route.connection else urls
    except Exception as error:  # Airflow's exceptions cannot be imported here
        raise SidecheckError(first_line(error)) from None
    if not (found := services.targets(urls)):
        raise SidecheckError("it is not set")
    return found


def _label(route: Route, target: "Target") -> str:
    return f"{target.name} of {route.name}" if target.name else route.name


def _claim(store: Store, route: Route, target: str, skip: int) -> tuple[Message, int] | None:
    """Claim the URL's oldest unsent message, so that a recovery is never sent before its failure."""
    with store.transaction(write=True) as db:
        for message in outbox.pending(db, route.name):
            send = outbox.fate(db, message, target) or Send("waiting", 0, now())
            if send.state in ("sent", "set aside") or message.id == skip:
                continue
            if send.state == "sending" and now() < send.at + _CLAIM:
                return None
            outbox.note(db, message, target, Send("sending", send.tries + 1, now()))
            return message, send.tries + 1
    return None


def _drain(store: Store, route: Route, target: "Target") -> Iterator[str]:
    """Send a URL's pending messages, and yield any problems."""
    from sidecheck.incidents.alerts import services

    label = _label(route, target)

    def note(message: Message, send: Send) -> Iterator[str]:
        with store.transaction(write=True) as db:
            outbox.note(db, message, target.key, send)
        if send.state == "set aside":
            yield f'The alert "{message.title}" for {label} is set aside: {send.reason}.'

    suspect: tuple[Message, Send] | None = None
    while claimed := _claim(store, route, target.key, suspect[0].id or 0 if suspect else 0):
        message, tries = claimed
        trouble = services.deliver(target, message)
        if trouble is None:
            yield from note(message, Send("sent", tries, now()))
            if suspect:
                yield from note(suspect[0], suspect[1]._replace(state="set aside"))
            suspect = None
        elif trouble.is_final or (tries > _TRIES and message.queued_at < now() - _STALE):
            yield from note(message, Send("set aside", tries, now(), trouble.reason))
        else:
            send = Send("waiting", tries, now(), trouble.reason)
            yield from note(message, send)
            is_last_try = tries < _TRIES or suspect is not None
            suspect = message, send
            if is_last_try:
                break
    if suspect:
        yield f"An alert for {label} is kept for the next try: {suspect[1].reason}."


def _send(store: Store, route: Route, connection: Resolver | None) -> Iterator[str]:
    with store.transaction() as db:
        if not outbox.pending(db, route.name):
            return
    try:
        targets = _targets(route, connection)
    except SidecheckError as error:
        yield f"{route.name} gives no URL, so its alert is kept for the next try: {error}."
        return
    for target in targets:
        yield from _drain(store, route, target)
    with store.transaction(write=True) as db:
        outbox.finish(db, route.name, [target.key for target in targets])


def notify(
    project: str | os.PathLike[str] = ".",
    connection: Resolver | None = None,
    contract: str | Sequence[str] | None = None,
) -> list[str]:
    """Announce what has changed in the incidents, retry what is unsent, and return any problems.

    `connection` turns an Airflow connection's id into an Apprise URL. Without it, messages for
    such routes wait in the outbox. With `contract`, only its incidents are looked at.
    """
    folder, problems = Path(project), list[str]()
    store, listed = Store(folder), routes.read(folder)
    if not listed or not store.exists:
        return []
    names = [contract] if isinstance(contract, str) else contract
    for name in [None] if names is None else names:
        timelines.update(store, name)
    news.enqueue(store, listed, names)
    for route in {r.name: r for r in listed if r.env or connection}.values():
        problems += _send(store, route, connection)
    return problems


def try_routes(
    project: str | os.PathLike[str] = ".", connection: Resolver | None = None
) -> dict[str, str | None]:
    """Send a trial message to each URL, and return what went wrong at each, or None."""
    from sidecheck.incidents.alerts import services

    outcomes: dict[str, str | None] = {}
    for route in {r.name: r for r in routes.read(Path(project))}.values():
        try:
            targets = _targets(route, connection)
        except SidecheckError as error:
            outcomes[route.name] = str(error)
            continue
        body, page = "This is where alerts will arrive. Nothing is wrong.", [uuid4().hex]
        trial = Message(route.name, "info", "A trial message from Sidecheck", body, dashboard())
        for target in targets:
            trouble = services.deliver(target, replace(trial, opens=page, closes=page))
            outcomes[_label(route, target)] = trouble.reason if trouble else None
    return outcomes
