"""The tables and exposures that lie downstream of a contract, from the contracts' files alone."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sidecheck.contract import Header
from sidecheck.contract.model import Exposure
from sidecheck.errors import SidecheckError
from sidecheck.project import headers
from sidecheck.store.lineage import Graph
from sidecheck.yaml_files import read_text


@dataclass(frozen=True)
class Downstream:
    tables: list[str]  # contract names, the nearest first
    exposures: list[Exposure]  # the contract's own, and then those of the tables


def _headers(project: Path) -> Mapping[str, Header]:
    """Each contract's header. An unreadable contract is skipped, since its own check reports that."""
    found = {}
    for path in sorted((project / "contracts").glob("*.yaml")):
        with suppress(SidecheckError):
            if header := headers.parsed(path.stem, read_text(path)):
                found[path.stem] = header
    return found


def downstream(project: Path, *names: str, edges: Iterable[tuple[str, str]] = ()) -> Downstream:
    """What lies downstream of these contracts, by their `parents` and any extra `edges`."""
    known, links = _headers(project), set(edges)
    for child, header in known.items():
        links.update((parent, child) for parent in header.parents)
    graph, reached = Graph(frozenset(links)), dict.fromkeys(names)
    for name in names:
        reached |= dict.fromkeys(graph.descendants(name))

    exposures: dict[str, Exposure] = {}
    for name in reached:
        for exposure in known[name].exposures if name in known else ():
            exposures.setdefault(exposure.name, exposure)
    return Downstream([name for name in reached if name not in names], list(exposures.values()))
