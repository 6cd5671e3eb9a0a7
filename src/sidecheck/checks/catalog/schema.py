from zlib import crc32

from sidecheck.checks.check import Case, Examined, Limits, Settings
from sidecheck.checks.signals import fact, learned
from sidecheck.errors import closest
from sidecheck.measures import Profile


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    setup, may_lack = case.setup, case.setup.optional | case.setup.excluded
    new = [name for name in profile.columns if name not in setup.roles]
    missing = [name for name in setup.roles if name not in profile.columns and name not in may_lack]
    for name in missing:
        close = closest(name, new)
        hint = "" if close is None else f' Was it renamed to "{close}"?'
        yield case.finding("failed", f"the column is missing.{hint}", column=name)
    for name in new:
        yield case.finding("failed", "the column is new.", column=name)
    for name in profile.repeated_names:
        yield case.finding("failed", "several columns have this name.", column=name)
    if missing or new or profile.repeated_names:
        return
    names = [name for name in profile.columns if name not in may_lack]
    now = {"columns": crc32(repr(sorted(names)).encode()), "order": crc32(repr(names).encode())}
    before = {signal: case.past(signal)[-1:].tolist() for signal in now}
    yield from (fact(signal, value) for signal, value in now.items())
    if before["columns"] == [now["columns"]] and before["order"] != [now["order"]]:
        yield case.finding("notice", "The columns come in a new order.")
    yield case.finding("passed", "The columns are as listed")


CHECK = learned(
    "schema",
    "consistency",
    "No column is missing, new or there twice. A new order is a notice.",
    _examine,
    scope="table",
    settings=Settings,
    needs_values=False,
    structural=True,
    subject="columns",
)
