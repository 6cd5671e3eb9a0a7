"""A project's contract and baseline files."""

import os
from dataclasses import dataclass
from pathlib import Path

from sidecheck import contracts
from sidecheck.baselines import Baseline
from sidecheck.contracts import Contract
from sidecheck.contracts.model import checked_name
from sidecheck.errors import SidecheckError, suggest


@dataclass(frozen=True)
class Paths:
    contract: Path
    baseline: Path


def paths(project: Path, name: str) -> Paths:
    checked_name(name)
    return Paths(project / "contracts" / f"{name}.yaml", project / "baselines" / f"{name}.json")


def names(project: Path) -> list[str]:
    return sorted(path.stem for path in (project / "contracts").glob("*.yaml"))


def read(project: Path, name: str) -> tuple[Contract, Baseline, str]:
    """The contract, its baseline and that file's text. A hand-written contract needs no baseline."""
    where = paths(project, name)
    if not where.contract.exists():
        advice = suggest(name, names(project)) or f"Fit one with: sidecheck fit {name} FILE..."
        raise SidecheckError(f"There is no contract at {where.contract}. {advice}")
    stored = where.baseline.read_bytes() if where.baseline.exists() else None
    baseline = Baseline() if stored is None else Baseline.from_json(stored, str(where.baseline))
    text = contracts.read_text(where.contract)
    contract = contracts.parse(text, str(where.contract), baseline.fitted)
    if contract.header.name != name:
        raise SidecheckError(
            f'{where.contract} says "name: {contract.header.name}". Make it match the file\'s name.'
        )
    return contract, baseline, (stored or b"").decode(errors="replace").replace("\r\n", "\n")


def write(path: Path, text: str) -> None:
    """Whole or not at all, since a validation may be reading it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
    except OSError as error:
        raise SidecheckError(f"Cannot write {path}: {error.strerror}.") from None
