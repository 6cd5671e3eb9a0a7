"""Read a suite, a schema, a function or an ODCS contract from its file."""

import hashlib
import inspect
import io
import json
import re
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from sidecheck import yaml_files
from sidecheck.errors import SidecheckError, first_line, require, suggest

_EXTRAS = {"pandera": "pandera", "great_expectations": "gx"}


@dataclass(frozen=True)
class Document:
    kind: Literal["gx", "pandera", "odcs", "function"]
    name: str
    content: Any


@dataclass(frozen=True)
class Expectation:
    type: str
    kwargs: dict[str, Any]
    notice: bool

    @property
    def columns(self) -> tuple[str, ...]:
        single = [self.kwargs[k] for k in ("column", "column_A", "column_B") if k in self.kwargs]
        listed = () if self.type.startswith("expect_table") else self.kwargs.get("column_list")
        return tuple(map(str, single or listed or ()))


def _expectation(entry: dict[str, Any]) -> Expectation:
    """Read one expectation. Great Expectations 0.18 has other names for some keys."""
    kwargs = {key: value for key, value in entry.get("kwargs", {}).items() if value is not None}
    severity = entry.get("severity") or kwargs.pop("severity", None)
    kwargs.pop("batch_id", None)
    kind = entry.get("type") or entry["expectation_type"]
    return Expectation(kind, kwargs, severity in ("warning", "info"))


def index_levels(schema: Any) -> list[Any]:
    """The parts of a pandera schema that describe the frame's index."""
    if schema.index is None:
        return []
    return list(getattr(schema.index, "indexes", [schema.index]))


def _module(path: Path) -> ModuleType:
    """Load a Python file. It is compiled each time, so that an edit takes effect at once."""
    module = ModuleType(f"sidecheck_validator_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where pandera looks up a model's annotations
    code = yaml_files.read_text(path).removeprefix("\ufeff")
    try:
        exec(compile(code, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        package = str(getattr(error, "name", "")).partition(".")[0]
        if isinstance(error, ImportError) and package in _EXTRAS:
            require(package, _EXTRAS[package])
        raise SidecheckError(f"{path}: {type(error).__name__}: {first_line(error)}") from None
    return module


def _schema(value: Any) -> Any:
    if isinstance(value, type) and hasattr(value, "to_schema"):
        value = value.to_schema()
    return value if type(value).__module__.startswith("pandera.") else None


def _from_module(path: Path, name: str) -> Document:
    module = _module(path)
    own = {
        key: value
        for key, value in vars(module).items()
        if hasattr(value, "to_schema") or inspect.isfunction(value)
        if value.__module__ == module.__name__ and not key.startswith("_")
    }
    own |= {k: v for k, v in vars(module).items() if type(v).__name__ == "DataFrameSchema"}
    if not name and "schema" in own:
        name = "schema"
    if not name and len(own) != 1:
        raise SidecheckError(
            f"{path} defines {len(own)} schemas and functions. Name one, as in {path.name}:NAME. "
            + suggest("", own)
        )
    name = name or next(iter(own))
    found = getattr(module, name, None)
    if schema := _schema(found):
        if not any(c.__module__ == "pandera.api.pandas.container" for c in type(schema).__mro__):
            raise SidecheckError(f"{path}: {name} is no schema of a pandas DataFrame.")
        return Document("pandera", schema.name or path.stem, schema)
    if not callable(found):
        raise SidecheckError(f'{path} has no schema or function "{name}". {suggest(name, own)}')
    return Document("function", name, found)


def _values(path: Path, text: str) -> Any:
    if path.suffix.lower() != ".json":
        document = yaml_files.load(text, str(path))
        try:
            return yaml_files.plain(document)
        except yaml_files.Mistake as mistake:
            raise yaml_files.located(document, str(path), mistake) from None
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise SidecheckError(
            f"{path}, line {error.lineno}: this is not JSON. {error.msg}."
        ) from None


def _from_data(path: Path) -> Document:
    text = yaml_files.read_text(path).removeprefix("\ufeff")
    values = _values(path, text)
    keys = values.keys() if isinstance(values, dict) else ()
    if "expectations" in keys:
        name = values.get("name") or values.get("expectation_suite_name") or path.stem
        return Document("gx", str(name), list(map(_expectation, values["expectations"])))
    if "apiVersion" in keys:
        return Document("odcs", path.stem, values)
    if "schema_type" in keys or ("columns" in keys and "format" not in keys):
        require("pandera", "pandera")
        from pandera.pandas import DataFrameSchema as Schema

        load = Schema.from_json if path.suffix.lower() == ".json" else Schema.from_yaml
        schema = load(io.StringIO(text))
        return Document("pandera", schema.name or path.stem, schema)
    raise SidecheckError(f"{path} is no Great Expectations suite, pandera schema or ODCS contract.")


def read(file: str, folder: Path = Path()) -> Document:
    """Read a document. `file` may end in :name, to pick one object of a Python module."""
    named = re.fullmatch(r"(.*\.py)(?::(\w+))?", file)
    path = folder / (named[1] if named else file)
    try:
        # the libraries warn about their dependencies
        with warnings.catch_warnings(action="ignore"):
            return _from_module(path, named[2] or "") if named else _from_data(path)
    except SidecheckError:
        raise
    except Exception as error:  # a shape that the format does not allow, or that pandera refuses
        problem = f"{type(error).__name__}: {first_line(error)}"
        raise SidecheckError(f"{path} is not well formed ({problem}).") from None
