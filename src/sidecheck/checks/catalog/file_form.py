from collections.abc import Iterator

from sidecheck.checks.check import Case, Check, Settings
from sidecheck.measures import Profile
from sidecheck.reports import Finding, words


def _problems(case: Case[Settings], profile: Profile) -> Iterator[Finding]:
    if profile.rejected:
        yield case.finding("failed", f"Not every line is a row: {words.listing(profile.rejected)}.")
    before = next((seen.profile.form for seen in case.past if seen.profile.form), {})
    changes = [
        f"{name} is {now}, was {before[name]}"
        for name, now in profile.form.items()
        if before.get(name, now) != now
    ]
    if changes:
        yield case.finding("notice", f"The file is written another way: {'; '.join(changes)}.")


def _judge(case: Case[Settings], profile: Profile) -> list[Finding]:
    return list(_problems(case, profile)) or [case.finding("passed", "Every row could be read")]


CHECK = Check(
    "form",
    "validity",
    "Every line of a text file is a row. Another separator, encoding or date form is a notice.",
    "table",
    Settings,
    _judge,
    fit=lambda evidence: [(Settings(), "")],
    learns=True,
    needs_values=False,
)
