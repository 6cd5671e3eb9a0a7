"""The notices, which are surprising but too small to fail, and pinning one as a rule."""

from collections.abc import Sequence
from functools import partial

from sidecheck.dashboard import decision_form, widgets
from sidecheck.dashboard.urls import asked, choose_span, here, link, linked, narrow
from sidecheck.dashboard.widgets import Snoozes, contract_link, listing, show
from sidecheck.project import Project
from sidecheck.store import batches
from sidecheck.store.decisions import Decision
from sidecheck.store.overviews import Notice
from sidecheck.views import catalog, notices
from sidecheck.views.actions import Submission
from sidecheck.views.markup import DisplayTable, Shown, note, tag


def _table(found: Sequence[tuple[Notice, Decision | None]], snoozes: Snoozes) -> DisplayTable:
    rows = []
    for notice, pin in found:
        name, period, finding = notice.contract, notice.period, notice.finding
        rule: object = Shown(link("Pin as a rule…", **here(notice=notices.id_of(notice))), None)
        if pin:
            rule = linked(f"Pinned by {pin.who}", view="contract", contract=name, tab="rules")
        report = linked(period, view="report", contract=name, period=period)
        contract = contract_link(name, snoozes)
        rows.append((report, contract, finding.check, finding.message, rule))
    return DisplayTable(("Period", "Contract", "Check", "Notice", "Rule"), rows)


def draw(project: Project) -> None:
    store, names = project.store, batches.names(project.store)
    with widgets.controls():
        name = narrow("Contract", "contract", names, width=260)
        span = choose_span()
    decision_form.outcome()
    if id_ := asked("notice"):
        contract, period, notice = notices.by_id(store, id_)
        show(tag("h2", f"{contract} {period}"), tag("p", notice.message))
        decision_form.preview(project, Submission("pin", contract, period=period, notice=notice))
    found = notices.listed(store, [name] if name else names, span)
    as_table = partial(_table, snoozes=catalog.snoozed(store, name))
    listing(found, as_table, "Notices", "notices", name or "sidecheck", 50)
    if not found:
        show(tag("h2", "No notices"))
    about = "A notice is surprising, and too small to fail a batch. It is learned from."
    if len({notice.report for notice, _ in found}) == notices.MOST_BATCHES:
        about += f" These are of the last {notices.MOST_BATCHES} batches that have any."
    show(note(about))
