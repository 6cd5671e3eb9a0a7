"""The outbox: queued and sent alerts, their delivery to each URL, and what each route was told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from sidecheck.store.database import now
from sidecheck.store.tables import messages, sends, told

EVERY_ROUTE = ""  # the route in `told` for alerts from before each route was tracked separately
# "held" means snoozed. The incident's page stays open, and it is announced again afterwards.
News = Literal["failing", "passing", "held", "ended"]
Tone = Literal["failure", "warning", "success", "info"]
State = Literal["sending", "waiting", "sent", "set aside"]


@dataclass(frozen=True)
class Message:
    route: str
    tone: Tone
    title: str
    body: str
    link: str
    contracts: Sequence[str] = ()
    opens: Sequence[str] = ()  # the keys of the pages that it opens
    closes: Sequence[str] = ()
    incidents: Sequence[Mapping[str, Any]] = ()  # the same content as fields, for a webhook
    queued_at: datetime = field(default_factory=now)
    is_done: bool = False
    id: int | None = None


class Send(NamedTuple):
    state: State
    tries: int
    at: datetime
    reason: str | None = None


class Told(NamedTuple):
    news: News
    page: str | None = None
    worsened: int = 0  # how many times the incident had worsened by then


def add(db: sa.Connection, message: Message) -> None:
    db.execute(messages.insert(), {k: v for k, v in vars(message).items() if k != "id"})


def _messages(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Message]:
    query = sa.select(messages).where(*conditions).order_by(messages.c.id)
    return [Message(**row._asdict()) for row in db.execute(query)]


def queued_since(db: sa.Connection, moment: datetime) -> list[Message]:
    return _messages(db, messages.c.queued_at > moment)


def pending(db: sa.Connection, route: str) -> list[Message]:
    return _messages(db, messages.c.route == route, ~messages.c.is_done)


def fate(db: sa.Connection, message: Message, target: str) -> Send | None:
    query = sa.select(*sends.c[Send._fields]).filter_by(message=message.id, target=target)
    row = db.execute(query).first()
    return Send(*row) if row else None


def note(db: sa.Connection, message: Message, target: str, send: Send) -> None:
    key = {"message": message.id, "target": target}
    db.execute(sends.delete().filter_by(**key))
    db.execute(sends.insert(), key | send._asdict())


def finish(db: sa.Connection, route: str, targets: Sequence[str]) -> None:
    """Mark a route's messages as done once every target has received them or set them aside."""
    finished = sa.select(sa.func.count()).where(
        sends.c.message == messages.c.id,
        sends.c.target.in_(targets),
        sends.c.state.in_(["sent", "set aside"]),
    )
    done = messages.update().filter_by(route=route, is_done=False)
    db.execute(done.where(finished.scalar_subquery() == len(targets)), {"is_done": True})


def set_aside(db: sa.Connection) -> list[tuple[Message, str]]:
    """The messages that could not be delivered, each with the reason."""
    query = sa.select(*sends.c["message", "reason"]).filter_by(state="set aside")
    reasons = {row.message: row.reason for row in db.execute(query)}
    return [(found, reasons[found.id]) for found in _messages(db, messages.c.id.in_(reasons))]


def bring_back(db: sa.Connection) -> None:
    """Queue the messages that were set aside again."""
    ids = sa.select(sends.c.message).filter_by(state="set aside")
    db.execute(messages.update().where(messages.c.id.in_(ids)), {"is_done": False})
    db.execute(sends.delete().filter_by(state="set aside"))


def prune(db: sa.Connection, before: datetime) -> None:
    db.execute(messages.delete().where(messages.c.is_done, messages.c.queued_at < before))


def heard(db: sa.Connection, route: str) -> dict[int, Told]:
    query = sa.select(told).where(told.c.route.in_([EVERY_ROUTE, route]))
    # the route's own rows sort last, and so win
    rows = sorted(db.execute(query), key=lambda row: row.route)
    return {row.incident: Told(row.news, row.page, row.worsened) for row in rows}


def tell(db: sa.Connection, route: str, incident: int, what: Told) -> None:
    key = {"route": route, "incident": incident}
    db.execute(told.delete().filter_by(**key))
    db.execute(told.insert(), key | what._asdict())


def is_paged(db: sa.Connection, page: str) -> bool:
    """Whether an unresolved incident is still using this page key."""
    return db.scalar(sa.select(told.c.incident).filter_by(page=page).limit(1)) is not None
