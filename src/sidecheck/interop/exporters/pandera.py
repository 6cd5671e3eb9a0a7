"""Export a Python module that defines a pandera `schema`. Every name and value goes through repr."""

from collections import defaultdict
from typing import Any

from sidecheck.interop.exporters.rules import NO_SUCH_RULE, ExportedRules, FixedRule
from sidecheck.interop.regexes import to_python

# Checks that pandera lacks. `sidecheck import` recognises them by their names and statistics.
_DEFINITIONS = {
    "own_check": """
def own_check(name, test, settings, **options):
    return pa.Check(test, name=f"sidecheck_{name}", statistics=settings, ignore_na=False, **options)
""",
    "tolerating": '''
def tolerating(share, check, share_of="rows", **options):
    """The check may fail on this share of all rows, or of the values that are not null."""

    def test(values):
        good = check(values).check_output
        size = values.count() if share_of == "values" else len(values)
        return True if (~good).sum() / max(size, 1) <= share else good

    settings = {"tolerate": share, "share_of": share_of, "check": check}
    return own_check("tolerating", test, settings, **options)
''',
    "of_type": '''
def of_type(kind, **options):
    """Any dtype will do that holds such values. 1.0 is an integer, and 1.5 is not."""
    numbers = ["integer", "floating", "mixed-integer-float", "decimal"]
    times = ["datetime64", "datetime", "date"]
    suitable = {"text": ["string"], "boolean": ["boolean"], "timestamp": times}.get(kind, numbers)

    def test(values):
        known = values.dropna()
        known = known.cat.categories if known.dtype == "category" else known
        found = pd.api.types.infer_dtype(known)
        if (kind, found) == ("timestamp", "string"):
            times = pd.to_datetime(values.astype(object), errors="coerce", utc=True, format="mixed")
            return times.notna() | values.isna()
        if len(known) and found not in suitable:
            return values.isna()
        return ~(values.astype("float64") % 1 > 0) if kind == "integer" else values.isna() | True

    return own_check("type", test, {"is": kind}, **options)
''',
    "unique": '''
def unique(**options):
    """Nulls are not repeats."""
    return own_check("unique", lambda values: ~values.duplicated() | values.isna(), {}, **options)
''',
    "key": '''
def key(columns, skip_nulls="any", count_first=False, **options):
    """A row is left out if any of its key is null, if all is, or never."""

    def test(frame):
        nulls = frame[columns].isna().sum(axis="columns")
        skipped = {"any": nulls > 0, "all": nulls == len(columns), "never": False}[skip_nulls]
        return ~frame.duplicated(columns, keep=False if count_first else "first") | skipped

    settings = {"columns": columns, "skip_nulls": skip_nulls, "count_first": count_first}
    return own_check("key", test, settings, **options)
''',
    "within": """
def within(name, limits, **options):
    measure = {"rows": len, "mean": pd.Series.mean, "null_share": lambda v: v.isna().mean()}[name]

    def test(data):
        found = measure(data)
        return pd.isna(found) or bool(limits.get("min", found) <= found <= limits.get("max", found))

    return own_check(name, test, limits, **options)
""",
    "among_times": '''
def among_times(name, listed, **options):
    """Times without a zone count as UTC."""

    def test(values):
        times = pd.to_datetime(values, utc=True, format="mixed")
        found = times.isin(pd.to_datetime(listed, utc=True, format="mixed"))
        return (found == (name == "allowed_values")) | values.isna()

    return own_check(name, test, {"values": listed}, **options)
''',
    "in_time": '''
def in_time(limits, **options):
    """Times without a zone count as UTC."""
    signs = {"min": "ge", "above": "gt", "max": "le", "below": "lt"}

    def test(values):
        times = pd.to_datetime(values, utc=True, format="mixed")
        ends = [getattr(times, signs[end])(pd.Timestamp(at, tz="UTC")) for end, at in limits.items()]
        return pd.concat(ends, axis="columns").all(axis="columns") | values.isna()

    return own_check("bounds", test, limits, **options)
''',
}
_SIGNS = {"min": "ge", "above": "gt", "max": "le", "below": "lt"}
Call = tuple[str, list[str]]


def _call(function: str, *values: Any, **named: Any) -> Call:
    return function, [*map(repr, values), *(f"{key}={value!r}" for key, value in named.items())]


def _bounds(given: dict[str, Any]) -> list[Call]:
    if any(isinstance(end, str) for end in given.values()):
        return [_call("in_time", given)]
    if [end in ("min", "above") for end in given] != [True, False]:
        return [_call(f"pa.Check.{_SIGNS[end]}", value) for end, value in given.items()]
    strict = {"include_min": "above", "include_max": "below"}
    open_ends = {flag: False for flag, end in strict.items() if end in given}
    return [_call("pa.Check.in_range", *given.values(), **open_ends)]


def _calls(rule: FixedRule, kind: str | None) -> list[Call]:
    given = rule.settings
    match rule.check:
        case "type":
            return [_call("of_type", given["is"])]
        case "unique" | "key":
            return [_call(rule.check, **given)]
        case "rows" | "mean" | "null_share":
            return [_call("within", rule.check, given)]
        case "range" | "bounds":
            return _bounds(given)
        case "allowed_values" | "forbidden_values" if kind == "timestamp":
            return [_call("among_times", rule.check, given["values"])]
        case "allowed_values":
            return [_call("pa.Check.isin", given["values"])]
        case "forbidden_values":
            return [_call("pa.Check.notin", given["values"])]
        case "pattern":
            return [_call("pa.Check.str_matches", to_python(**given))]
        case "length":
            return [_call("pa.Check.str_length", **{f"{k}_value": n for k, n in given.items()})]
    return []


def write(source: ExportedRules) -> str:
    setup, kinds = source.contract.setup, source.contract.types
    checks: dict[str | None, list[str]] = defaultdict(list)
    used, filled, strict = set(), set(), []

    def translate(rule: FixedRule) -> str | None:
        if rule.check == "schema" and not rule.notice:
            strict.append("    strict=True,")
            return None
        if (rule.check, rule.settings, rule.notice) == ("null_share", {"max": 0}, False):
            filled.add(rule.column)
            return None
        kind = kinds.get(rule.column or "")
        if rule.check in ("pattern", "length") and kind not in (None, "text"):
            return "pandera applies it to text only"
        if rule.check == "key" and rule.of_values:
            return "a key's tolerance can only be a share of all rows"
        calls = _calls(rule, kind)
        for function, arguments in calls:
            used.add(function)
            if rule.tolerate:
                arguments = [repr(rule.tolerate), f"{function}({', '.join(arguments)})"]
                function = "tolerating"
                used.add(function)
            if rule.of_values:
                arguments.append("share_of='values'")
            if rule.notice:
                arguments.append("raise_warning=True")
            checks[rule.column].append(f"{function}({', '.join(arguments)})")
        return None if calls else NO_SUCH_RULE

    source.each(translate)
    lines, required = ["schema = pa.DataFrameSchema(", "    {"], source.required
    for name in dict.fromkeys([*source.contract.columns, *required]):
        options = []
        if checks[name]:
            options.append(f"checks=[{', '.join(checks[name])}]")
        if name not in filled:
            options.append("nullable=True")
        if name not in required:
            options.append("required=False")
        if strict or name not in setup.excluded:
            lines.append(f"        {name!r}: pa.Column({', '.join(options)}),")
    lines += ["    },", f"    checks=[{', '.join(checks[None])}],", *strict]
    lines += [f"    name={source.contract.header.name!r},", ")"]
    wanted = ["own_check", *used] if used & _DEFINITIONS.keys() else []
    head = '"""Exported by Sidecheck."""\n\nimport pandas as pd\nimport pandera.pandas as pa'
    definitions = (text.strip() for name, text in _DEFINITIONS.items() if name in wanted)
    return "\n\n\n".join([head, *definitions, "\n".join(lines)]) + "\n"
