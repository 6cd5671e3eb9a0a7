"""The URL holds all of a page's state. Links and controls read and change only that."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar
from urllib.parse import urlencode

import streamlit as st
from markupsafe import Markup

from sidecheck import periods
from sidecheck.errors import SidecheckError, suggest
from sidecheck.incidents import Incident
from sidecheck.periods import Period
from sidecheck.store.batches import TRACKED, Span
from sidecheck.views.markup import MARKS, Shown, tag

T = TypeVar("T")
NARROW = 163  # two such controls fit a phone
# The parameters of a preview.
DECIDING = ("decide", "only", "of", "notice", "decision", "rule", "make", "tables", "tag")
# These parameters describe the current view, and are dropped when it changes.
_PASSING = ("status", "attempt", "page", "all", "selected")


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
    """A link that is rendered lazily, since few rows of a long table are shown."""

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
    return {"view": "incident", "contract": incident.contract, "id": incident.id}


def contract_address(name: str) -> dict[str, object]:
    if name.startswith(TRACKED):
        return {"view": "metrics", "metric": name.removeprefix(TRACKED)}
    return {"view": "contract", "contract": name}


def go(parameters: Mapping[str, object]) -> None:
    st.query_params.from_dict({k: str(v) for k, v in parameters.items() if v not in (None, "")})


def _bind(name: str, value: object, resets: Sequence[str]) -> Callable[[], None]:
    """Set a control from the URL, and return the callback that sets the URL from the control."""
    st.session_state[name] = value
    passing = () if name in DECIDING else (*_PASSING, *DECIDING)
    return lambda: go(here(**dict.fromkeys([*passing, *resets]), **{name: st.session_state[name]}))


def one_of(noun: str, name: str, options: Collection[str]) -> str | None:
    """A URL parameter's value. An unknown one raises, since showing something else would mislead."""
    key = asked(name)
    if key is not None and key not in options:
        raise SidecheckError(f'There is no {noun} "{key}" here. {suggest(key, options)}'.strip())
    return key


def choose(
    label: str,
    name: str,
    options: Mapping[str, T],
    default: str | None = None,
    resets: Sequence[str] = (),
    shown_as: Callable[[str], str] = str,
    width: int = 260,
) -> T:
    key = asked(name) or (default if default in options else next(iter(options)))
    assert key is not None
    changed = _bind(name, key if key in options else None, resets)
    st.selectbox(
        label, list(options), format_func=shown_as, key=name, on_change=changed, width=width
    )
    one_of(label.lower(), name, options)
    return options[key]


def narrow(
    label: str,
    name: str,
    options: Collection[str],
    least: int = 2,
    width: int = NARROW,
    hint: str = "All",
) -> str | None:
    """Draw a filter, which may be left empty. It is hidden if it has fewer than `least` options."""
    if len(options) >= least or asked(name):
        changed = _bind(name, asked(name) if asked(name) in options else None, ())
        keys = sorted(options)
        st.selectbox(label, keys, None, key=name, on_change=changed, placeholder=hint, width=width)
    return one_of(label.lower(), name, options)


def typed(label: str, name: str, hint: str) -> str:
    changed = _bind(name, asked(name) or "", ())
    st.text_input(label, key=name, on_change=changed, placeholder=hint, width=NARROW)
    return (asked(name) or "").strip()


def choose_contract(names: Sequence[str]) -> str:
    if not names:
        raise SidecheckError("No batch has been checked yet. The overview says how to begin.")
    if asked("contract") not in (None, *names):
        raise SidecheckError(f"No batch of {asked('contract')} has been checked yet.")
    own = ("period", "column", "measure", "against", "version")
    return choose("Contract", "contract", {name: name for name in names}, resets=own)


def choose_period(
    statuses: Mapping[Period, str], months: Mapping[Period, str] | None = None
) -> Period:
    """Draw a period selector, with months first and a mark on whatever did not pass.

    The newest period is the default, and the URL may name any other.
    """
    known, marked = {}, {}
    for own in (months or {}, statuses):
        for period in sorted(own, reverse=True):
            known[str(period)] = period
            if own[period] != "passed":
                marked[str(period)] = f"{period}  {MARKS[own[period]]} {own[period]}"
    if (wanted := asked("period")) and wanted not in known:
        known[wanted] = periods.parse(wanted)
    newest = str(max(statuses, default=""))
    return choose("Period", "period", known, newest, shown_as=lambda key: marked.get(key, key))


def choose_span() -> Span:
    """Draw From and To as text fields, so that Enter submits and a month or an hour can be typed."""
    since, until = typed("From", "from", "YYYY-MM-DD"), typed("To", "to", "YYYY-MM-DD")
    return Span(
        periods.parse(since).start if since else datetime.min,
        periods.parse(until).end if until else datetime.max,
    )
