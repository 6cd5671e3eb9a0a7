from sidecheck.checks.check import Case, Examined, Limits, Settings
from sidecheck.checks.signals import fact, learned
from sidecheck.measures import Profile
from sidecheck.reports import words


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    if profile.rejected:
        yield case.finding("failed", f"Not every line is a row: {words.listing(profile.rejected)}.")
    known = [key for key in case.history.of_rule(case.rule.key) if case.history.knows(key)]
    changes = []
    for aspect, form in profile.form.items():
        yield fact(aspect, segment=("", form))
        before = [key.segment[1] for key in known if key.signal == aspect and key.segment]
        if before and form not in before:
            changes.append(f"{aspect} is {form}, was {before[0]}")
    if changes:
        yield case.finding("notice", f"The file is written another way: {'; '.join(changes)}.")
    yield case.finding("passed", "Every row could be read")


CHECK = learned(
    "form",
    "validity",
    "Every line of a text file is a row. Another separator, encoding or date form is a notice.",
    _examine,
    scope="table",
    settings=Settings,
    needs_values=False,
)
