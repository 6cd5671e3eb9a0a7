"""Read the project's YAML files, and report each mistake with its line and how to fix it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.parser import Parser
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.scanner import Scanner

from sidecheck.errors import SidecheckError, first_line, suggest

M = TypeVar("M", bound=BaseModel)
Place = tuple[Any, ...]
MAX_BYTES = 2_000_000
_MAX_VALUES = 1_000_000
STRICT = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Mistake(Exception):
    def __init__(self, place: Place, message: str) -> None:
        self.place, self.message = place, message


def yaml() -> YAML:
    dialect = YAML()
    dialect.preserve_quotes, dialect.width = True, 4096
    dialect.brace_single_entry_mapping_in_flow_sequence = True
    dialect.indent(mapping=2, sequence=4, offset=2)
    return dialect


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SidecheckError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise SidecheckError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        # YAML allows the same encodings as JSON
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SidecheckError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _reader(keeps_comments: bool) -> YAML:
    reader = yaml()
    if not keeps_comments:
        reader.Scanner, reader.Parser = Scanner, Parser
    return reader


def load(text: str, origin: str, keeps_comments: bool = True) -> Any:
    """Parse YAML. That is faster without its comments, which only an edit needs."""
    if pasted := re.search(r"^ *(?:- )?(?:\w+:)?\xa0", text, re.MULTILINE):
        number = text.count("\n", 0, pasted.start()) + 1
        raise SidecheckError(
            f"{origin}, line {number}: replace the no-break space with a plain one."
        )
    try:
        return _reader(keeps_comments).load(text)
    except (YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or first_line(error)
        if "\\t" in problem:
            problem = "YAML does not allow tabs. Indent with spaces"
        line = f", line {mark.line + 1}" if mark else ""
        raise SidecheckError(f"{origin}{line}: {problem}.") from None


def plain(node: Any, budget: Iterator[int] | None = None) -> Any:
    """Convert ruamel's nodes to plain Python values.

    The budget stops endlessly expanding aliases.
    """
    budget = budget or iter(range(_MAX_VALUES, 0, -1))
    if not next(budget, 0):
        raise Mistake((), f"the file expands to more than {_MAX_VALUES:,} values.")
    if type(node) is str:
        return node
    if isinstance(node, Mapping):
        return {str(plain(key)): plain(value, budget) for key, value in node.items()}
    if isinstance(node, list):
        return [plain(item, budget) for item in node]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    if isinstance(node, int) and (width := getattr(node, "_width", 0) or 0) > len(str(node)):
        return f"{node:0{width}}"  # keep the leading zeros of a code such as 007
    if isinstance(node, date):
        return node.isoformat()
    return next((kind(node) for kind in (str, int, float) if isinstance(node, kind)), node)


def located(document: Any, origin: str, mistake: Mistake) -> SidecheckError:
    line, node = 0, document
    for step in mistake.place:
        if isinstance(node, Mapping):
            step = next((key for key in node if str(plain(key)) == step), None)
        if step not in (getattr(getattr(node, "lc", None), "data", None) or ()):
            break
        line, node = node.lc.data[step][0], node[step]
    return SidecheckError(f"{origin}, line {line + 1}: {mistake.message}".strip())


def _model_at(annotation: Any, place: Place) -> Any:
    """The model that holds the settings at a place, through any lists, mappings and unions."""
    fields = getattr(annotation, "model_fields", None)
    if fields is None:
        return next(filter(None, (_model_at(inner, place) for inner in get_args(annotation))), None)
    by_name = {field.alias or name: field for name, field in fields.items()}
    for index, step in enumerate(place):
        if step in by_name:
            return _model_at(by_name[step].annotation, place[index + 1 :])
    return annotation


def validated(model: type[M], values: Any, place: Place) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    inner = _model_at(model, problem["loc"][:-1])
    name = next((step for step in reversed(problem["loc"]) if isinstance(step, str)), "")
    if problem["type"] == "extra_forbidden":
        known = [f.alias or key for key, f in getattr(inner, "model_fields", {}).items()]
        message = f'unknown setting "{name}". {suggest(name, known)}'
    elif problem["type"] == "missing":
        message = f'"{name}" is missing.'
    elif problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        given = str(problem["input"])
        message = f'"{given}" is not allowed here. {suggest(given, choices)}'
    else:
        # The value itself is left out: it is on the line, and may be a secret put in the wrong place.
        simple = not isinstance(problem["input"], dict)
        subject = (
            f"{next(s for s in problem['loc'] if isinstance(s, str))}: " if name and simple else ""
        )
        message = f"{subject}{problem['msg'].removeprefix('Value error, ')}."
    raise Mistake((*place, *problem["loc"]), message)


def section_of(value: Any, place: Place) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        subject = f'"{place[-1]}"' if place else "the file"
        raise Mistake(place, f'{subject} must hold "name: value" lines, indented under it.')
    return value or {}


def read_model(path: Path, model: type[M], skip: Sequence[str] = ()) -> M:
    """Read a YAML file into a model, and report mistakes with their line."""
    document = load(read_text(path), str(path))
    try:
        values = section_of(plain(document), ())
        return validated(model, {key: values[key] for key in values if key not in skip}, ())
    except Mistake as mistake:
        raise located(document, str(path), mistake) from None
