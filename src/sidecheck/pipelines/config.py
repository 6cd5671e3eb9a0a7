"""The models of a pipeline file, and the function that reads one."""

import re
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from sidecheck import yaml_files
from sidecheck.errors import suggest, without_credentials
from sidecheck.measures import Kind
from sidecheck.periods import Every
from sidecheck.sources import ReadOptions
from sidecheck.yaml_files import STRICT, Mistake

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_CRON_FIELD = r"[\w*/,#?-]+"
# Schedules that run once in every period. Others leave gaps between their periods.
_SCHEDULES: dict[Every, str] = {
    "minute": r"\* \* \* \* \*",
    "hour": r"@hourly|\d+ \* \* \* \*",
    "day": r"@daily|\d+ \d+ \* \* \*",
    "week": r"@weekly|\d+ \d+ \* \* \w+",
    "month": r"@monthly|\d+ \d+ \d+ \* \*",
    "quarter": r"@quarterly",
    "year": r"@yearly|\d+ \d+ \d+ \w+ \*",
}


def _duration(value: Any) -> timedelta:
    if not (match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhd])", str(value))):
        raise ValueError("write a duration as 90s, 30m, 12h or 7d")
    return timedelta(**{_UNITS[match[2]]: float(match[1])})


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _no_secret(text: str) -> str:
    has_login = re.search(r"://[^/]*@|[?&](api_?)?key=", text, re.IGNORECASE)
    if has_login or without_credentials(text) != text:
        raise ValueError("credentials do not belong in this file")
    return text


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Name = Annotated[str, _shaped(r"\w[\w-]{0,99}", 'a name has letters, digits, "_" and "-"')]
Names = Annotated[list[str], BeforeValidator(_listed)]
Allowance = Literal["duplicates", "empty", "shrinking", "schema_change"]
Connection = Annotated[str, _shaped(r"[\w.-]+", "give a connection's name, never its URL")]
Function = Annotated[str, _shaped(r".+\.py:\w+", "name a function as in tidy.py:clean")]
PathOrUrl = Annotated[str, AfterValidator(_no_secret)]
Schedule = Annotated[
    str,
    _shaped(
        rf"@(hour|dai|week|month|quarter|year)ly|{_CRON_FIELD}( {_CRON_FIELD}){{4}}",
        'write a preset such as "@daily", or the five fields of cron',
    ),
]


def _one_of(model: BaseModel, *names: str) -> str:
    given = [name for name in names if getattr(model, name)]
    if len(given) != 1:
        raise ValueError(f"give exactly one of {', '.join(names)}")
    return given[0]


class Code(BaseModel):
    model_config = STRICT

    sql: str | None = None
    pandas: Function | None = None
    spark: Function | None = None

    @property
    def language(self) -> str:
        return _one_of(self, "sql", "pandas", "spark")

    @property
    def file(self) -> str:
        return self.sql or (self.pandas or self.spark or "").rpartition(":")[0]


class Transform(Code):
    changes_rows: bool = False

    @model_validator(mode="after")
    def _one_language(self) -> Self:
        _one_of(self, "sql", "pandas", "spark")
        return self


_SETTINGS = {
    "files": {"wait", "dated", "read", "types", "skip_if_fresher_than"},
    "url": {"read", "types", "skip_if_fresher_than"},
    "table": {"read", "connection", "time_column", "types", "skip_if_fresher_than"},
    "datasets": {"sql", "pandas", "spark"},
}


class DatasetSource(Code):
    files: PathOrUrl | None = None
    url: Annotated[PathOrUrl, _shaped("https?://.+", "it must start with http or https")] | None = (
        None
    )
    table: str | None = None
    datasets: Names = []
    connection: Connection | None = None
    time_column: str | None = None
    dated: bool = True
    wait: Duration | None = None
    skip_if_fresher_than: Duration | None = None
    read: ReadOptions | None = None
    types: dict[str, Kind] = {}

    @property
    def kind(self) -> str:
        return _one_of(self, *_SETTINGS)

    @property
    def by_period(self) -> bool:
        """Whether the source can deliver a past period, and not only what it holds now."""
        return bool(self.time_column) or "{period}" in (self.files or self.url or "")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if stray := sorted(self.model_fields_set - _SETTINGS[self.kind] - {self.kind}):
            raise ValueError(f'"{stray[0]}" does not go with "{self.kind}"')
        if self.table and not self.connection:
            raise ValueError('"table" needs a "connection"')
        if self.datasets:
            _one_of(self, "sql", "pandas", "spark")
        return self


class DatasetTarget(BaseModel):
    model_config = STRICT

    parquet: Annotated[str, _shaped("(?!.*://).+", "give a folder on disk")] | None = None
    connection: Connection | None = None
    table: str | None = None
    mode: Literal["replace", "append", "history"] = "replace"

    @property
    def place(self) -> str:
        return self.parquet or f"{self.connection}#{self.table}"

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        _one_of(self, "parquet", "table")
        if bool(self.table) != bool(self.connection):
            raise ValueError('"table" and "connection" go together')
        return self


class Dataset(BaseModel):
    model_config = STRICT

    source: DatasetSource = Field(alias="from")
    rename: dict[str, str] = {}
    key: Names = []
    allow: Annotated[list[Allowance], BeforeValidator(_listed)] = []
    transform: Transform | None = None
    to: DatasetTarget

    def as_delivered(self, column: str) -> str:
        """A column's name before `rename`."""
        return {new: old for old, new in self.rename.items()}.get(column, column)


class Pipeline(BaseModel):
    model_config = STRICT

    pipeline: Name
    schedule: Schedule | None = None
    datasets: dict[Name, Dataset] = Field(min_length=1)

    @property
    def _exact(self) -> Every | None:
        found = (e for e, form in _SCHEDULES.items() if re.fullmatch(form, self.schedule or ""))
        return next(found, None)

    @property
    def every(self) -> Every | None:
        """A period's length: short enough that no two scheduled runs share one."""
        if self._exact or not self.schedule:
            return self._exact
        minute, hour = self.schedule.split()[:2]
        if not minute.isdigit():
            return "minute"
        return "day" if hour.isdigit() else "hour"

    @property
    def order(self) -> list[str]:
        """The datasets' names, each after those that it is made from."""
        inputs = {name: dataset.source.datasets for name, dataset in self.datasets.items()}
        return list(TopologicalSorter(inputs).static_order())

    def cross_check(self, folder: Path) -> None:
        for name, dataset in self.datasets.items():
            at, source = ("datasets", name), dataset.source
            for parent in source.datasets:
                if parent not in self.datasets:
                    advice = suggest(parent, self.datasets)
                    raise Mistake((*at, "from", "datasets"), f'no dataset "{parent}". {advice}')
            for part, code in (("from", source), ("transform", dataset.transform)):
                if code and code.file and not (folder / code.file).is_file():
                    raise Mistake((*at, part, code.language), f"no file {folder / code.file}.")
            if source.datasets and (dataset.transform or dataset.rename):
                part = "transform" if dataset.transform else "rename"
                raise Mistake((*at, part), f'do this in {source.file}, and leave out "{part}".')
            if dataset.to.mode == "history" and not dataset.key:
                raise Mistake((*at, "to", "mode"), '"history" needs a "key".')
            cut = (*at, "from", "time_column")
            if source.time_column and dataset.to.mode == "history":
                raise Mistake(cut, '"history" would take the rows of other periods as deleted.')
            if source.time_column and self.schedule and not self._exact:
                raise Mistake(cut, 'this needs a schedule without gaps, such as "@hourly".')
        try:
            _ = self.order
        except CycleError as error:
            ring = error.args[1]
            message = f"these are made from each other: {' -> '.join(ring)}."
            raise Mistake(("datasets", ring[0], "from"), message) from None


def read(path: Path) -> Pipeline:
    pipeline = yaml_files.read_model(path, Pipeline)
    try:
        pipeline.cross_check(path.parent)
    except Mistake as mistake:
        document = yaml_files.load(yaml_files.read_text(path), str(path))
        raise yaml_files.located(document, str(path), mistake) from None
    return pipeline
