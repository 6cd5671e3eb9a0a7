"""Bring imported rules into a project's contract, or into a new one."""

from dataclasses import dataclass
from pathlib import Path

from sidecheck import contracts
from sidecheck.contracts import writing
from sidecheck.interop.importing import ImportedRules, write_into
from sidecheck.validators import project
from sidecheck.validators.data_contract import DataContract


@dataclass(frozen=True)
class Adopted:
    path: Path
    before: str
    text: str
    rules: int
    left: list[str]

    def save(self) -> None:
        project.write(self.path, self.text)
        folder, name = self.path.parent.parent, self.path.stem
        if project.paths(folder, name).baseline.exists():  # purges a column that is now sensitive
            DataContract.load(folder, name).save()


def adopt(folder: Path, name: str, imported: ImportedRules) -> Adopted:
    path = project.paths(folder, name).contract
    old = project.read(folder, name)[0] if path.exists() else contracts.parse(writing.blank(name))
    text, rules, left = write_into(old, imported)
    contracts.parse(text, f"the imported contract {name}")
    return Adopted(path, old.text if path.exists() else "", text, rules, left)
