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


def _accept(contract: DataContract, case: Case) -> bool:
    period, columns = case.report.period, {finding.column for finding in case.findings}
    change = contract.accept(period, why="", columns=columns, check=case.lead.check, dry_run=True)
    learning = _listing(finding for finding in case.findings if not finding.pinned)
    pinned = _listing(finding for finding in case.findings if finding.pinned)
    show(
        tag("p", f"{period} becomes the new normal for {learning}."),
        pinned and tag("p", f"These are pinned, and will go on failing: {pinned}."),
        drawing.diff(change) if change else note("Only the bands move, not the contract's text."),
        note("Afterwards, commit contracts/."),
    )
    if answer := _confirmed("Accept", f"{contract.version} {case.batch.id} {change}"):
        contract.accept(
            period, who=answer[0], why=answer[1], columns=columns, check=case.lead.check
        )
    return bool(answer)


def _dismiss(contract: DataContract, case: Case) -> bool:
    period, others = case.report.period, len(case.report.failures) - len(case.findings)
    also = f"That also dismisses its {words.count(others, 'other failure')}."
    show(
        tag("p", f"The batch {period} is never learned from. The contract stays as it is."),
        tag("p", also) if others else None,
    )
    if answer := _confirmed("Dismiss", str(case.batch.id)):
        contract.dismiss(period, who=answer[0], why=answer[1])
    return bool(answer)


def draw(project: Path, incident: Incident, case: Case) -> None:
    choice = asked("decide") or ""
    labels = {"accept": "Accept as the new normal…", "dismiss": "Dismiss as a one-off…"}
    choices = (
        tag("span", link(label, **here(decide=name)), class_="chosen" if name == choice else None)
        for name, label in labels.items()
    )
    show(tag("h2", "Decide"), tag("div", *choices, class_="choices stay"))
    if step := {"accept": _accept, "dismiss": _dismiss}.get(choice):
        if choice == "dismiss" and case.report.period != incident.periods[-1]:
            show(
                note(
                    f"The incident stays until its last batch, {incident.periods[-1]}, is settled."
                )
            )
        if step(DataContract.load(project, incident.contract), case):
            del st.query_params["decide"]
            st.session_state["decided"] = f"{case.report.period} is {choice}ed."
            st.rerun()
