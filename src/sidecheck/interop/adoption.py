"""Bring imported rules into a project's contract, or into a new one."""

from dataclasses import dataclass
from pathlib import Path

from sidecheck.contract import editor, parser
from sidecheck.interop.importers import ImportedRules, write_into
from sidecheck.project import Project
from sidecheck.project.files import write


@dataclass(frozen=True)
class Adopted:
    path: Path
    before: str
    text: str
    rules: int
    left: list[str]

    def save(self, project: Project) -> None:
        write(self.path, self.text)
        # saving again purges any column that is now sensitive
        if project.baseline_path(self.path.stem).exists():
            project.save(project.read(self.path.stem))


def adopt(project: Project, name: str, imported: ImportedRules) -> Adopted:
    exists = project.has(name)
    old = project.read(name).contract if exists else parser.parse(editor.blank(name))
    text, rules, left = write_into(old, imported)
    parser.parse(text, f"the imported contract {name}")
    return Adopted(project.contract_path(name), old.text if exists else "", text, rules, left)
