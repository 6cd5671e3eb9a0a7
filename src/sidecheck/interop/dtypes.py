"""Sidecheck's five types, by the names that pandas, Spark and databases have for them."""

import re

from sidecheck.measures import Kind

# Great Expectations has no test for whole numbers, so this regex is matched on a number's text.
WHOLE_NUMBER = r"^-?[0-9]+(?:\.0|(?:\.[0-9]+)?e\+[0-9]+)?$"

NEVER_NULL = r"u?int\d*|bool"  # pandas dtypes that cannot hold a null
ASSUMED_TYPE = "type-assumed"  # an ODCS tag for a type that was guessed, and is not a rule

_NAMES: dict[Kind, str] = {
    "integer": "u?int|integer|(big|small|tiny|byte)int|long|short|byte",
    "decimal": "float|double|double.precision|decimal|numeric|number|real",
    "text": "str|string|text|n?(var)?char|unicode",
    "boolean": "bool|boolean",
    "timestamp": "date|datetime|datetimetz|timestamp(tz|_ntz|_tz|_ltz)?",
}


def kind_of(name: str) -> Kind | None:
    bare = re.sub(r"(\d+|_)?(d?type)?([\[(].*)?$", "", name.lower())
    return next((kind for kind, names in _NAMES.items() if re.fullmatch(names, bare)), None)
