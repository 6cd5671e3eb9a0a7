"""The row of actions, and the form that previews and confirms the chosen one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import get_args

import streamlit as st
from markupsafe import Markup

from sidecheck import periods
from sidecheck.dashboard import access
from sidecheck.dashboard.urls import (
    DECIDING,
    NARROW,
    asked,
    choose,
    go,
    here,
    narrow,
    one_of,
    typed,
    url,
)
from sidecheck.dashboard.widgets import controls, show
from sidecheck.errors import SidecheckError
from sidecheck.incidents import Incident, noisy_rules
from sidecheck.incidents.incident import signature
from sidecheck.project import Project, headers
from sidecheck.store.database import now
from sidecheck.views import actions, changes
from sidecheck.views.actions import Seen, Submission
from sidecheck.views.markup import alert, tag

_LABELS = {  # the text of the link, and of the button that confirms
    "acknowledge": ("Acknowledge", "Acknowledge"),
    "accept": ("Accept as the new normal", "Accept"),
    "dismiss": ("Dismiss as a one-off", "Dismiss"),
    "snooze": ("Snooze", "Snooze"),
    "unsnooze": ("End the snooze", "End the snooze"),
    "refit": ("Refit", "Refit"),
    "retire": ("Retire the contract", "Retire"),
    "restore": ("Bring it back", "Bring it back"),
    "undo": ("Undo the last decision", "Undo"),
    "quieten": ("Quieten the rule", "Quieten"),
    "pin": ("Pin as a rule", "Pin"),
}
_IN_SIGHT = Markup(
    "<script>document.querySelector('.outcome').scrollIntoView({block: 'center'})</script>"
)
_NEED_A_NOTE = ("accept", "dismiss", "quieten")


def _close(*also: str) -> None:
    go(here(**dict.fromkeys([*DECIDING, *also])))


def _options() -> dict[str, object]:
    return {name: st.session_state[name] for name in DECIDING if name in st.session_state}


def _confirm(project: Project, seen: Seen, options: dict[str, object], field: str) -> None:
    """Carry out a decision.

    Streamlit calls this before it redraws, so `seen` is what the visitor saw.
    """
    state, action = st.session_state, seen.request.action
    who = state.get(field, access.visitor() or "").strip()
    why = state.get("why", "").strip()
    try:
        # Confirm may have been clicked before the new preview appeared.
        if options != _options() and not seen.signed:
            raise SidecheckError(actions.CHANGED)
        if action in _NEED_A_NOTE and not (who and why):
            raise SidecheckError("Give a note and your name first.")
        if not who:
            raise SidecheckError("Give a name first.")
        if action == "snooze":
            until = periods.parse(state["until"]).start
            seen = replace(seen, request=replace(seen.request, until=until))
        actions.confirm(project, seen, who, why)
    except SidecheckError as error:
        state["outcome"] = alert(str(error))
        if isinstance(error, actions.Overtaken):
            _close()
        return
    state["outcome"] = tag("p", f"Done: {_LABELS[action][0]}.", class_="card done", role="status")
    if field == "who":
        state["signed"] = who
    _close("selected")


def _form(project: Project, seen: Seen) -> None:
    action, visitor = seen.request.action, access.visitor()
    name = visitor or st.session_state.get("signed", "")
    field = "assignee" if action == "acknowledge" else "who"
    with st.form("decision", border=False):
        with controls():
            if action == "snooze":
                next_week = str(now().date() + timedelta(7))
                st.text_input("Until, in UTC", next_week, key="until", width=NARROW)
            if field == "assignee":
                st.text_input("Owner", name, 200, field, width=220)
            elif not visitor:
                st.text_input("Your name", name, 200, field, width=220)
            st.text_input("Note", "", 2000, "why", placeholder="Why, for whoever looks next")
        with controls():
            confirm = partial(_confirm, project, seen, _options(), field)
            st.form_submit_button(_LABELS[action][1], on_click=confirm, type="primary")
            st.form_submit_button("Cancel", on_click=_close)


def _quietening(project: Project, request: Submission, incident: Incident) -> Submission:
    failures = noisy_rules.failures(incident)
    rule = choose("Rule", "rule", {name: name for name in failures})
    levels = {level: level for level in get_args(noisy_rules.Level)}
    usual = "quieter" if noisy_rules.has_a_band(failures[rule]) else "notice"
    level = choose("Make it", "make", levels, usual, width=NARROW)
    globs = typed("Also in tables", "tables", "A glob: sales_*").split()
    known = {own for name in project.names() for own in headers.of(project.store, name).tags}
    tag_ = narrow("Also with the tag", "tag", known, least=1, hint="None")
    return replace(
        request, rule=rule, level=level, globs=tuple(globs), tags=(tag_,) if tag_ else ()
    )


def _narrowed(project: Project, request: Submission, incident: Incident | None) -> Submission:
    """Draw the action's own controls, and return the request with their values."""
    columns = {rule.column for rule in incident.rules if rule.column} if incident else set()
    if incident and request.action in ("accept", "dismiss"):
        bad = {str(fault.period): fault.period for fault in incident.standing}
        request = replace(request, period=bad.get(narrow("Periods", "only", bad) or ""))
    if incident and request.action == "quieten":
        request = _quietening(project, request, incident)
    if request.action == "accept":
        request = replace(request, column=narrow("Columns", "of", columns))
    if request.action == "snooze":
        column = narrow("Columns", "of", actions.snoozable(project, request), least=1)
        request = replace(request, column=column)
    if request.action == "unsnooze" and not request.several:
        snoozed = {
            made.column or "(all)": made.column for made in actions.snoozed(project, request)
        }
        if len(snoozed) > 1:
            request = replace(request, column=choose("Snooze", "of", snoozed))
    if request.action == "undo" and (number := asked("decision")):
        request = replace(request, decision=int(number) if number.isdecimal() else 0)
    return request


def outcome() -> None:
    """Show the result of the last confirmation.

    Its space is always reserved, so that nothing below moves.
    """
    place, message = st.empty(), st.session_state.pop("outcome", None)
    if message:
        place.html(
            tag("div", message, class_="sc outcome") + _IN_SIGHT, unsafe_allow_javascript=True
        )


def preview(project: Project, request: Submission, incident: Incident | None = None) -> None:
    with st.container(border=True):
        try:
            with controls():
                request = _narrowed(project, request, incident)
            seen = actions.look(project, request)
        except SidecheckError as error:
            show(alert(str(error)))
            st.button("Cancel", on_click=_close)
            return
        effects, change = seen.preview.effects, seen.preview.change
        listed = tag("ul", *(tag("li", effect) for effect in effects), class_="effects")
        show(listed, changes.html(change) if change else None)
        _form(project, seen)


def _choices(
    project: Project,
    about: Submission,
    offered: Sequence[str],
    address: Mapping[str, object],
    incident: Incident | None = None,
) -> None:
    chosen, links = one_of("action", "decide", _LABELS), []
    for action in offered:
        href = url(**here(**dict.fromkeys(DECIDING)) | {**address, "decide": action})
        current = "true" if action == chosen else None
        links.append(tag("a", f"{_LABELS[action][0]}…", href=href, aria_current=current))
    show(tag("div", *links, class_="choices stay"))
    outcome()
    if chosen and chosen in offered:
        preview(project, replace(about, action=chosen), incident)
    elif chosen and (about.contract or about.several):
        made = actions.decided(project.store, about)
        show(alert("That is not possible any more. ", signature(made[-1]) if made else None))


def draw(project: Project, name: str, incident: Incident | None = None) -> None:
    id_, offered = incident.id if incident else None, actions.offered(project, name, incident)
    _choices(project, Submission("", name, id_), offered, {"contract": name, "id": id_}, incident)


def draw_for_several(project: Project, found: Sequence[Incident]) -> None:
    about = Submission("", several=tuple(incident.id for incident in found))
    _choices(project, about, actions.offered_for_several(found), {})
