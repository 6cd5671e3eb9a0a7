"""The frame around every view."""

from importlib.resources import files
from pathlib import Path

import streamlit as st
from markupsafe import Markup

from sidecheck.dashboard import access
from sidecheck.dashboard.drawing import show
from sidecheck.dashboard.urls import asked, link, tabs
from sidecheck.dashboard.views import (
    column,
    contract,
    incident,
    metrics,
    overview,
    pipeline,
    report,
)
from sidecheck.errors import SidecheckError
from sidecheck.store import Store, batches
from sidecheck.views.markup import STYLE, note, tag
from sidecheck.workflows.project import Project

_VIEWS = {
    "overview": overview.draw,
    "incident": incident.draw,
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


def _first_steps(project: Path, store: Store) -> None:
    fitted = Project(project).names()
    fit = "" if fitted else "sidecheck fit orders data/orders-*.csv\n"
    validate = f"sidecheck validate {fitted[0] if fitted else 'orders'} FILE --period 2024-02-08"
    show(
        tag("h1", "No reports yet"),
        tag("p", f"Run this in {project}, then reload the page:"),
        tag("pre", fit + validate),
        tag("p", "In Airflow, add one line for each stage:"),
        tag("pre", 'watch(task, "orders", source="/data/{{ ds }}.csv", project=PROJECT_DIR)'),
        note(f"The store is {store!r}. For another, use --project or SIDECHECK_STORE."),
    )


def draw(project: Path, proxy_authenticates: bool = False) -> None:
    view = asked("view") or "overview"
    about = (asked("contract"), asked("period"), view.capitalize(), "Sidecheck")
    st.set_page_config(" · ".join(filter(None, about)), layout="wide")
    if not access.admit(proxy_authenticates):
        return
    st.html(tag("style", STYLE + _STYLE))
    context = {name: asked(name) for name in ("contract", "period")}
    own = {"overview": {}, "metrics": {}, "incident": {"contract": asked("contract")}}
    links = {name: {"view": name} | own.get(name, context) for name in _VIEWS}
    with st.container(horizontal=True, vertical_alignment="center"):
        bar = tabs(links, view, link("Sidecheck", view="overview"))
        st.html(
            tag("div", bar, class_="sc top") + tag("script", _LINKS), unsafe_allow_javascript=True
        )
        if st.user.get("is_logged_in"):
            st.button("Log out", on_click=st.logout, type="tertiary")
    store = Store(project)
    # A container of its own for each view, so that none is drawn over the remains of another.
    slots = {name: st.empty() for name in _VIEWS}
    with slots.get(view, slots["overview"]).container():
        try:
            if view not in _VIEWS:
                raise SidecheckError(f'There is no view named "{view}".')
            if view == "metrics" or batches.names(store):
                _VIEWS[view](project, store)
            else:
                _first_steps(project, store)
        except SidecheckError as error:
            show(tag("p", str(error), class_="card", role="alert"))
