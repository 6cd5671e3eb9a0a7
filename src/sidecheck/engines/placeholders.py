"""Count placeholders among numbers and times on all rows, where a column's ends allow for any."""

from collections.abc import Mapping

from sidecheck.engines.conditions import DAY, PLACEHOLDER_DAYS, as_finite, has_trait
from sidecheck.engines.table import Field, Table
from sidecheck.measures.measure import PLACEHOLDER_NUMBERS

_APART = 3  # 999 is a placeholder only if it is this many times the column's other values
_NUMBERS = {float(number) for number in PLACEHOLDER_NUMBERS}


def _other_ends(field: Field) -> tuple[str, str]:
    others = f"CASE WHEN NOT ({has_trait(field, 'placeholder')}) THEN {as_finite(field)} END"
    return f"min({others})", f"max({others})"


def count(table: Table, ends: Mapping[str, tuple[float, float]]) -> dict[str, int]:
    """The rows of each column that may have any. A number that stands apart is at one end."""
    tests, numbers = {}, []
    for name, (low, high) in ends.items():
        if table[name].kind == "timestamp":
            if any(low // DAY <= day <= high // DAY for day in PLACEHOLDER_DAYS):
                tests[name] = has_trait(table[name], "placeholder")
        elif -low in _NUMBERS or high in _NUMBERS:
            numbers.append(name)
    others = table.aggregate([end for name in numbers for end in _other_ends(table[name])])
    for name in numbers:
        field = table[name]
        bottom, top = (others[end] or 0 for end in _other_ends(field))
        below, above = _APART * min(bottom, 0), _APART * max(top, 0)
        apart = f"{field.number} < {below:.17e} OR {field.number} > {above:.17e}"
        tests[name] = f"{has_trait(field, 'placeholder')} AND ({apart})"
    outputs = {name: f"count(CASE WHEN {test} THEN 1 END)" for name, test in tests.items()}
    totals = table.aggregate(list(outputs.values()))
    return {name: totals[output] for name, output in outputs.items()}
