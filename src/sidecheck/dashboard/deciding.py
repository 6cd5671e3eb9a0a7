"""Accept or dismiss an incident, after seeing what that would change."""

import getpass
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

import streamlit as st

from sidecheck.dashboard import access, drawing
from sidecheck.dashboard.drawing import show
from sidecheck.dashboard.urls import asked, here, link
from sidecheck.incidents import Incident
from sidecheck.incidents.incident import span
from sidecheck.reports import Finding, words
from sidecheck.views.incident import Case
from sidecheck.views.markup import note, tag
from sidecheck.workflows import DataContract

_MOST_NAMED = 12


def _confirmed(label: str, seen: str) -> tuple[str, str] | None:
    """Who and why. The button belongs to what was `seen`, and does nothing once that changes."""
    with st.form("decision", border=False):
        with st.container(horizontal=True):
            why = st.text_input("Note", placeholder="Why, for whoever looks next", max_chars=2000)
            who = access.visitor() or st.text_input("Your name", getpass.getuser(), width=220)
        key = sha256(f"{label} {seen}".encode()).hexdigest()
        pressed = st.form_submit_button(label, key=key, type="primary")
    if pressed and not (why.strip() and who.strip()):
        show(tag("p", "Give a note and your name first.", class_="card", role="alert"))
    return (who.strip(), why.strip()) if pressed and why.strip() and who.strip() else None


def _listing(findings: Iterable[Finding]) -> str:
    return words.listing((f"{f.check} of {f.column or 'the table'}" for f in findings), _MOST_NAMED)


def _period(incident: Incident, case: Case) -> str | None:
    """The last bad batch stands for the whole incident, and an earlier one for itself."""
    return None if case.report.period == incident.bad_periods[-1] else case.report.period


def _accept(contract: DataContract, incident: Incident, case: Case) -> bool:
    period = _period(incident, case)
    change = contract.accept(period, why="", incident=incident.id, dry_run=True)
    learning = _listing(finding for finding in case.findings if not finding.pinned)
    show(
        tag("p", f"{case.report.period} becomes the new normal for {learning}."),
        drawing.diff(change) if change else note("Only the bands move, not the contract's text."),
        note("Afterwards, commit contracts/."),
    )
    if answer := _confirmed("Accept", f"{contract.version} {case.batch.id} {change}"):
        contract.accept(period, who=answer[0], why=answer[1], incident=incident.id)
    return bool(answer)


def _dismiss(contract: DataContract, incident: Incident, case: Case) -> bool:
    period = _period(incident, case)
    periods = period or span(incident.bad_periods)
    show(tag("p", f"What failed in {periods} is never learned from. The contract stays as it is."))
    if answer := _confirmed("Dismiss", f"{case.batch.id} {periods}"):
        contract.dismiss(period, who=answer[0], why=answer[1], incident=incident.id)
    return bool(answer)


def draw(project: Path, incident: Incident, case: Case) -> None:
    choice = asked("decide") or ""
    labels = {"accept": "Accept as the new normal…", "dismiss": "Dismiss as a one-off…"}
    choices = (
        tag("span", link(label, **here(decide=name)), class_="chosen" if name == choice else None)
        for name, label in labels.items()
    )
    show(tag("h2", "Decide"), tag("div", *choices, class_="choices stay"))
    step = {"accept": _accept, "dismiss": _dismiss}.get(choice)
    if step and step(DataContract.load(project, incident.contract), incident, case):
        del st.query_params["decide"]
        st.session_state["decided"] = f"{case.report.period} is {choice}ed."
        st.rerun()
