"""A project's defaults.yaml: settings that are written once, for many contracts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from sidecheck.contract.model import Header, Names, Section
from sidecheck.errors import SidecheckError, suggest
from sidecheck.yaml_files import (
    STRICT,
    Mistake,
    Place,
    load,
    located,
    plain,
    read_text,
    section_of,
    validated,
)

FILE = "defaults.yaml"
SETTINGS = (
    *("owner", "tags", "severity", "sensitivity"),
    *("timezone", "holidays", "closed", "peaks", "due", "revisit"),
)


class Scope(BaseModel):
    """Selects the contracts that match any of the globs and have any of the tags."""

    model_config = STRICT

    match: Names = []
    tagged: Names = []

    def takes(self, name: str, tags: Collection[str]) -> bool:
        is_named = not self.match or any(fnmatchcase(name, glob) for glob in self.match)
        return is_named and (not self.tagged or not set(self.tagged).isdisjoint(tags))


@dataclass(frozen=True)
class Defaults:
    text: str = ""
    entries: tuple[tuple[Scope, Section], ...] = field(default=(), compare=False)

    def inherited(self, name: str, own: Section) -> Section:
        """The defaults for the settings that a contract does not set itself. A later entry wins."""
        found: Section = {}
        for scope, settings in self.entries:
            tags = Header(name=name, tags=(found | own).get("tags", [])).tags
            if scope.takes(name, tags):
                found |= settings
        return {key: value for key, value in found.items() if key not in own}

    def unused(self, headers: Collection[Header]) -> Iterator[str]:
        """A warning for each glob or tag that matches no contract, and so may be misspelled."""
        tags = {tag for header in headers for tag in header.tags}
        for scope, _ in self.entries:
            for glob in scope.match:
                if not any(fnmatchcase(header.name, glob) for header in headers):
                    yield f'{FILE}: no contract matches "{glob}".'
            for tag in scope.tagged:
                if tag not in tags:
                    yield f'{FILE}: no contract has the tag "{tag}".'


def _settings(section: Section, place: Place, others: Collection[str]) -> Section:
    """The validated settings of a section. `others` are the other keys that it may have."""
    known = [*SETTINGS, *others]
    for key in section:
        if key in Header.model_fields and key not in known:
            raise Mistake((*place, key), f'"{key}" can only be set in a contract.')
        if key not in known:
            raise Mistake((*place, key), f'unknown setting "{key}". {suggest(key, known)}')
    settings = {key: value for key, value in section.items() if key in SETTINGS}
    validated(Header, {"name": "", **settings}, place)
    return settings


def _entries(values: Section) -> Iterator[tuple[Scope, Section]]:
    yield Scope(), _settings(values, (), ["overrides"])
    overrides = values.get("overrides") or []
    if not isinstance(overrides, list) or not all(isinstance(own, dict) for own in overrides):
        raise Mistake(("overrides",), 'each of the "overrides" starts like this: - match: "raw_*"')
    for index, entry in enumerate(overrides):
        place = ("overrides", index)
        settings = _settings(entry, place, Scope.model_fields)
        scope = validated(Scope, {key: entry[key] for key in entry if key not in settings}, place)
        for key in Scope.model_fields:
            if key in entry and not getattr(scope, key):
                raise Mistake((*place, key), f'"{key}" is empty.')
        if not (scope.match or scope.tagged):
            raise Mistake(place, 'say which contracts this is for, with "match" or "tagged".')
        yield scope, settings


@lru_cache(maxsize=8)
def parse(text: str, origin: str = FILE) -> Defaults:
    document = load(text, origin)
    try:
        return Defaults(text, tuple(_entries(section_of(plain(document), ()))))
    except Mistake as mistake:
        raise located(document, origin, mistake) from None
    except RecursionError:
        raise SidecheckError(f"{origin}: an alias refers to itself.") from None


def read(project: Path) -> Defaults | None:
    path = project / FILE
    if path.exists() or path.is_symlink():
        return parse(read_text(path), str(path))
    if (misnamed := path.with_suffix(".yml")).exists():
        raise SidecheckError(f"{misnamed} is not read under that name. Rename it to {FILE}.")
    return None
