"""An alert's text, safe for chat and mail."""

import re

from sidecheck.incidents import Incident
from sidecheck.links import dashboard
from sidecheck.reports import Report, words
from sidecheck.store.lineage import Blast

# Every service has its own markup and its own escapes, so these become look-alikes instead.
_LOOK_ALIKES = {ord(mark): ord(mark) + 0xFEE0 for mark in "<>@*`[]~|&#\\"}
_FINDINGS = 5


def inert(text: str) -> str:
    """Data cannot mention, link, format or start a line."""
    text = re.sub(r"[^\S ]|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)
    text = re.sub(r"(?<![^\W_])_|_(?![^\W_])", "\uff3f", text.translate(_LOOK_ALIKES))
    return re.sub(r"(?i)(?<=:)//|(?<=www)\.", lambda m: "\u200b" + m[0], text)[:600]


def link(contract: str, period: str | None) -> str:
    return dashboard(view="report", contract=contract, period=period) if period else dashboard()


def opened(incident: Incident, report: Report | None, blast: Blast | None) -> tuple[str, str]:
    period = incident.periods[0]
    own = [
        f.shareable
        for f in (report.blocking(pinned_only=False) if report else ())
        if f.key in incident.rules
    ]
    lines = [
        incident.title,
        *[text for text in own if not incident.title.startswith(text)][:_FINDINGS],
    ]
    if blast and blast.first != [incident.contract]:
        lines.append(f"The first stage that broke is {words.listing(blast.first)}.")
    if blast and blast.downstream:
        lines.append(f"Downstream: {words.listing(blast.downstream)}.")
    verb = "is late for"
    if report:
        verb = "failed in" if report.failures else "was not checked in"
    title = f"{incident.contract} {verb} {period}"
    return title, "\n".join(
        [*map(inert, lines), link(incident.contract, period if report else None)]
    )


def cleared(contract: str, first_line: str, incident: Incident | None) -> tuple[str, str]:
    how = "has cleared"
    if incident and incident.decision:
        how = f"was {incident.decision.kind} by {incident.decision.who}: {incident.decision.why}"
    lines = [
        inert(f"This {how}"),
        first_line,
        link(contract, incident.closed if incident else None),
    ]
    return f"{contract} is clear of an incident", "\n".join(lines)
