"""Selects contracts by name, glob and tag."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from sidecheck.errors import SidecheckError, suggest
from sidecheck.project import Project, headers
from sidecheck.store import batches


def is_glob(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


def is_one(names: Sequence[str], tags: Sequence[str]) -> bool:
    """Whether exactly one contract was named. A command then reports an error instead of skipping it."""
    return len(names) == 1 and not tags and not is_glob(names[0])


def known_names(project: Project) -> list[str]:
    """All contracts' names, including tracked metrics and contracts whose files were deleted."""
    store = project.store
    return sorted({*project.names(), *batches.names(store), *batches.names(store, tracked=True)})


def _matching(pattern: str, known: Collection[str]) -> list[str]:
    if found := [name for name in known if fnmatchcase(name, pattern)]:
        return found
    if is_glob(pattern):
        raise SidecheckError(f'No contract matches "{pattern}".')
    raise SidecheckError(f'There is no contract "{pattern}". {suggest(pattern, known)}'.strip())


def select(
    project: Project, names: Sequence[str], tags: Sequence[str], among: Collection[str]
) -> list[str]:
    """The contracts that match any name and have any tag. With no names or tags, all of them."""
    chosen = dict.fromkeys(among if not names else ())
    for pattern in names:
        chosen |= dict.fromkeys(_matching(pattern, among))
    if not tags:
        return list(chosen)
    own = {name: headers.of(project.store, name).tags for name in among}
    in_use = {tag for listed in own.values() for tag in listed}
    for tag in set(tags) - in_use:
        raise SidecheckError(f'No contract has the tag "{tag}". {suggest(tag, in_use)}'.strip())
    if found := [name for name in chosen if not set(tags).isdisjoint(own[name])]:
        return found
    raise SidecheckError("None of these contracts has one of these tags.")
