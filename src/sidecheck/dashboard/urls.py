"""The URL holds all of a page's state. Links and controls read and change only that."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import TypeVar
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from sidecheck import periods
from sidecheck.errors import SidecheckError, suggest
from sidecheck.incidents import Incident
from sidecheck.store import Store, batches
from sidecheck.store.batches import Span
from sidecheck.views.markup import Shown, tag

T = TypeVar("T")
_DATES = date(1900, 1, 1), date(2999, 1, 1)


def asked(name: str) -> str | None:
    return st.query_params.get(name) or None


def here(**changes: object) -> dict[str, object]:
    return st.query_params.to_dict() | changes


def url(**parameters: object) -> str:
    return "?" + urlencode({k: v for k, v in parameters.items() if v is not None}, safe=":")


def link(label: object, /, **parameters: object) -> Markup:
    return tag("a", label, href=url(**parameters))


@dataclass(frozen=True)
class _Link:
    """Written only when shown, which few rows of a long table are."""

    label: object
    parameters: Mapping[str, object]

    def __html__(self) -> str:
        return link(self.label, **self.parameters)


def linked(label: object, /, **parameters: object) -> Shown:
    return Shown(_Link(label, parameters), str(label))


def tabs(links: Mapping[str, Mapping[str, object]], current: str, title: object = None) -> Markup:
    items = (
        tag(
            "a", name.capitalize(), href=url(**to), aria_current="page" if name == current else None
        )
        for name, to in links.items()
    )
    return tag("nav", title and tag("b", title), *items)


def incident_address(incident: Incident) -> dict[str, object]:
    where = {"contract": incident.contract, "period": incident.periods[0]}
    return {"view": "incident", **where, "id": incident.id}


def _bind(name: str, value: object, resets: Sequence[str] = ()) -> Callable[[], None]:
    """Set a control from the URL, and return the callback that sets the URL from the control."""
    st.session_state[name] = value

    def changed() -> None:
        wanted = here(**dict.fromkeys(resets), **{name: st.session_state[name]})
        st.query_params.from_dict({k: str(v) for k, v in wanted.items() if v is not None})

    return changed


def _pick(label: str, name: str, keys: list[str], key: str | None, resets: Sequence[str]) -> None:
    changed = _bind(name, key, resets)
    st.selectbox(label, keys, None, key=name, on_change=changed, placeholder="All", width=260)


def choose(
    label: str,
    name: str,
    options: Mapping[str, T],
    default: str | None = None,
    resets: Sequence[str] = (),
) -> T:
    """A choice that the URL names wrongly is an error: showing another would mislead."""
    key = asked(name) or (default if default in options else next(iter(options)))
    assert key is not None
    changed = _bind(name, key if key in options else None, resets)
    st.selectbox(label, list(options), key=name, on_change=changed, width=260)
    if key not in options:
        raise SidecheckError(f'There is no {label.lower()} "{key}" here. {suggest(key, options)}')
    return options[key]


def narrow(label: str, name: str, options: set[str | None]) -> str | None:
    """A filter, which may be left empty."""
    _pick(label, name, sorted(filter(None, options | {asked(name)})), asked(name), ["page"])
    return asked(name)


def choose_contract(store: Store) -> str:
    own = ("period", "column", "measure", "against", "attempt", "version")
    return choose("Contract", "contract", {name: name for name in batches.names(store)}, resets=own)


def choose_span() -> Span:
    days = []
    for name in ("from", "to"):
        day = periods.parse(text).start.date() if (text := asked(name)) else None
        day = day and min(max(day, _DATES[0]), _DATES[1])
        changed = _bind(name, day, ["page"])
        st.date_input(
            name.capitalize(),
            None,
            *_DATES,
            name,
            on_change=changed,
            format="YYYY-MM-DD",
            width=150,
        )
        days.append(datetime.combine(day, time()) if day else None)
    return Span(days[0] or datetime.min, days[1] + timedelta(days=1) if days[1] else datetime.max)
