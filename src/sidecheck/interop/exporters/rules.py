"""A contract's rules with fixed limits, which is all that the other tools know."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil, floor
from typing import Any

from sidecheck.checks import CHECKS, Rule
from sidecheck.contract import Contract
from sidecheck.contract.baseline import Baseline
from sidecheck.detection import Series
from sidecheck.measures import Kind
from sidecheck.reports import words

NO_SUCH_RULE = "there is no such rule"


@dataclass(frozen=True)
class FixedRule:
    check: str
    column: str | None
    settings: dict[str, Any]
    tolerate: float = 0
    notice: bool = False
    of_values: bool = False  # nulls are left out of the tolerated share


@dataclass
class ExportedRules:
    contract: Contract
    rules: list[FixedRule] = field(default_factory=list)
    _skipped: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return [name for name, traits in self.contract.columns.items() if traits is not None]

    @property
    def required(self) -> list[str]:
        failing = [rule for rule in self.rules if not rule.notice]
        named = [name for rule in failing for name in rule.settings.get("names", ())]
        optional = self.contract.setup.optional
        return list(dict.fromkeys([*(n for n in self.columns if n not in optional), *named]))

    def never_null(self, column: str | None) -> bool:
        return FixedRule("null_share", column, {"max": 0}) in self.rules

    def skip(self, check: str, column: str | None, why: str) -> None:
        self._skipped.setdefault((check, why), []).append(column or "the table")

    def each(self, write: Callable[[FixedRule], str | None]) -> None:
        """Call `write` on each rule. It returns a reason if the rule has no equivalent."""
        for rule in self.rules:
            if rule.check != "required_columns" and (why := write(rule)):
                self.skip(rule.check, rule.column, why)

    @property
    def skipped(self) -> list[str]:
        return [
            f"{check} of {words.listing(dict.fromkeys(columns), len(columns))}: {why}."
            for (check, why), columns in self._skipped.items()
        ]


def _typed(values: list[Any], kind: Kind | None) -> Iterator[Any]:
    """The listed values in the column's type, since other tools compare by type and not as labels."""
    for value in values:
        label = value if isinstance(value, str) else str(value).lower().removesuffix(".0")
        if kind in ("integer", "decimal") and isinstance(value, str):
            with suppress(ValueError):
                yield int(value) if value.lstrip("-").isdigit() else float(value)
        else:
            yield {"text": label, "boolean": label == "true"}.get(kind or "", value)


def _always(rule: Rule, baseline: Baseline) -> dict[str, Any]:
    """The fixed limits that a learned rule implies, such as at least one row, or no nulls."""
    if rule.check == "rows":
        counts = baseline.history.past(Series("rows", None, "rows"))
        return {"min": 1} if len(counts) and counts.all() else {}
    column = baseline.reference.columns.get(rule.column or "")
    return {"max": 0} if rule.check == "null_share" and column and not column.nulls else {}


def fixed_rules(contract: Contract, baseline: Baseline) -> ExportedRules:
    result, types = ExportedRules(contract), contract.types
    for rule in contract.rules:
        if rule.where or (contract.header.where and not CHECKS[rule.check].structural):
            result.skip(rule.check, rule.column, "it holds only for the rows of a where")
            continue
        # Other tools see one batch at a time, so `within` makes no difference to a key.
        settings = rule.settings.model_dump(
            by_alias=True, exclude_defaults=True, exclude={"pinned", "within"}
        )
        tolerate, notice = settings.pop("tolerate", 0), settings.pop("severity", None) == "notice"
        of_values = settings.pop("share_of", None) == "values" and bool(tolerate)
        if CHECKS[rule.check].learns and not settings and rule.check != "schema":
            settings = _always(rule, baseline)
            if "max" not in settings:
                result.skip(rule.check, rule.column, "it follows history")
            if not settings:
                continue
        if "values" in settings:
            settings["values"] = list(_typed(settings["values"], types.get(rule.column or "")))
        if rule.check == "rows":
            settings = {end: ceil(n) if end == "min" else floor(n) for end, n in settings.items()}
        result.rules.append(
            FixedRule(rule.check, rule.column, settings, tolerate, notice, of_values)
        )
    return result
