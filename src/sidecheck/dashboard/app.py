"""The frame around every page."""

import os
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from sidecheck.dashboard import access
from sidecheck.dashboard.pages import (
    column,
    contract,
    incident,
    metrics,
    notices,
    overview,
    pipeline,
    report,
)
from sidecheck.dashboard.urls import asked, link, one_of, tabs
from sidecheck.dashboard.widgets import show
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident
from sidecheck.periods import Period
from sidecheck.project import Project
from sidecheck.store.batches import TRACKED
from sidecheck.views import catalog, rules
from sidecheck.views.markup import STYLE, alert, tag

_PAGES = {
    "overview": overview.draw,
    "incident": incident.draw,
    "notices": notices.draw,
    "contract": contract.draw,
    "column": column.draw,
    "report": report.draw,
    "pipeline": pipeline.draw,
    "metrics": metrics.draw,
}
_STYLE, _LINKS = (
    Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))
    for name in ("style.css", "links.js")
)


@cache
def _opened(folder: Path, store: str | None) -> Project:
    """The project, cached for each store so that its queries are not compiled again for every page."""
    return Project(folder)


def _menu(view: str, on_show: tuple[Incident, Period] | None) -> None:
    """Draw the menu, whose links keep the current contract and period."""
    name, period = asked("contract"), asked("period")
    if on_show:
        name, period = on_show[0].contract, str(on_show[1])
    batch = {"contract": name, "period": period}
    if name and name.startswith(TRACKED):
        name, batch = None, {}
    own = {"overview": {}, "metrics": {}, "notices": {}, "incident": {"contract": name}}
    if on_show and asked("group"):  # a group spans several contracts
        own["incident"] = {}
    if on_show and on_show[0].status == "late":  # its period has no batch
        own |= {page: {"contract": name} for page in ("column", "report")}
    links = {page: {"view": page} | own.get(page, batch) for page in _PAGES}
    with st.container(horizontal=True, vertical_alignment="center"):
        bar = tabs(links, view, link("Sidecheck", view="overview"))
        st.html(
            tag("div", bar, class_="sc top") + tag("script", _LINKS), unsafe_allow_javascript=True
        )
        if st.user.get("is_logged_in"):
            st.button("Log out", on_click=st.logout, type="tertiary")


def _page(project: Project, view: str) -> None:
    one_of("view", "view", _PAGES)
    name, version = asked("contract"), asked("version")
    if name:
        catalog.require(project, name)
    is_of_many = view in ("overview", "notices", "metrics") or asked("group") or asked("decide")
    catalog.forget_sensitive(project, None if is_of_many else name)
    if name and version:
        rules.require_version(project, name, version)
    _PAGES[view](project)


def draw(project: Path, proxy_authenticates: bool = False) -> None:
    view = asked("view") or "overview"
    about = (asked("contract"), asked("period"), view.capitalize(), "Sidecheck")
    st.set_page_config(" · ".join(filter(None, about)), layout="wide")
    if not access.admit(proxy_authenticates):
        return
    st.html(tag("style", STYLE + _STYLE))
    on_show, store = None, os.environ.get("SIDECHECK_STORE")
    with suppress(SidecheckError):  # the page itself says what is wrong
        if view == "incident":
            on_show = incident.on_show(_opened(project, store))
    _menu(view, on_show)
    # Each page has its own container, so that it is not drawn over what is left of another.
    slots = {name: st.empty() for name in _PAGES}
    with slots.get(view, slots["overview"]).container():
        try:
            _page(_opened(project, store), view)
        except SidecheckError as error:
            show(alert(str(error)))
