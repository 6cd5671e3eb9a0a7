"""A project's contract and baseline files, and its store."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sidecheck.checks import CHECKS
from sidecheck.contract import Contract, Header, baseline_file, defaults, parser, versions
from sidecheck.contract.baseline import Baseline, Fit
from sidecheck.contract.model import checked_name
from sidecheck.errors import SidecheckError, suggest
from sidecheck.garbage import collected_rarely
from sidecheck.privacy import purge
from sidecheck.project.history import as_decided
from sidecheck.scratch import draft_of
from sidecheck.store import Store, batches, decisions
from sidecheck.yaml_files import read_text


class Project:
    def __init__(self, folder: str | os.PathLike[str] = ".") -> None:
        self.folder = Path(folder).resolve()
        self.store = Store(self.folder)
        self._as_given = Path(folder)

    def contract_path(self, name: str) -> Path:
        return self.folder / "contracts" / f"{checked_name(name)}.yaml"

    def baseline_path(self, name: str) -> Path:
        return self.folder / "baselines" / f"{checked_name(name)}.json"

    def has(self, name: str) -> bool:
        return self.contract_path(name).exists()

    def names(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "contracts").glob("*.yaml"))

    def _shown(self, path: Path) -> str:
        return str(self._as_given / path.relative_to(self.folder))

    def parse(self, text: str, origin: str = "the contract") -> Contract:
        """Parse a contract with the project's defaults."""
        return parser.parse(text, origin, defaults.read(self.folder))

    def header(self, name: str) -> Header:
        """A contract's header, which is much faster to get than with `read`."""
        return parser.header_of(read_text(self.contract_path(name)), defaults.read(self.folder))

    def _of_an_earlier_format(self, contract: Contract, stored: dict[str, Any]) -> Fit:
        from sidecheck.store.migrations import baseline_1, baseline_2

        if stored["format"] == 1:
            return baseline_1.read(contract, stored)
        return baseline_2.read(contract, stored, self.store)

    @collected_rarely()
    def read(self, name: str) -> Fit:
        """Read a contract and its baseline.

        A hand-written contract needs no baseline, and a tracked metric has neither file.
        """
        if name.startswith(batches.TRACKED):
            return Fit(Contract("", {}, Header(name=name), {}, []))
        path, baseline_path = self.contract_path(name), self.baseline_path(name)
        if not path.exists():
            advice = suggest(name, self.names()) or f"Fit one with: sidecheck fit {name} FILE..."
            raise SidecheckError(f"There is no contract at {self._shown(path)}. {advice}")
        contract = self.parse(read_text(path), self._shown(path))
        if contract.header.name != name:
            raise SidecheckError(
                f'{self._shown(path)} says "name: {contract.header.name}". '
                "Make it match the file's name."
            )
        if not baseline_path.exists():
            from sidecheck.store.migrations import baseline_1

            return baseline_1.upgraded(Fit(contract, Baseline()))
        try:
            text = baseline_path.read_text(encoding="utf-8-sig")
            stored = json.loads(text)
            if stored["format"] > baseline_file.FORMAT:
                raise SidecheckError(f"A newer Sidecheck wrote {baseline_path}. Upgrade Sidecheck.")
            if stored["format"] == baseline_file.FORMAT:
                fit = Fit(contract, baseline_file.loads(stored))
            else:
                fit = self._of_an_earlier_format(contract, stored)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise SidecheckError(
                f"{self._shown(baseline_path)} is damaged ({type(error).__name__}). "
                "Restore it from git, or delete it and fit again."
            ) from None
        baseline_file.digest_of(fit.baseline, text)
        return fit

    def require_baseline(self, fit: Fit) -> None:
        if fit.lacks_baseline:
            path = self._shown(self.baseline_path(fit.name))
            raise SidecheckError(f"{path} is missing. Restore it, or fit again.")

    def current(self, files: Fit) -> Fit:
        """The files with every recorded decision applied."""
        return as_decided(files, decisions.listed(self.store, files.name))

    def protected(self, files: Fit) -> Fit:
        """The files without the values of columns that have just been marked sensitive."""
        if purge.exposed(files):
            decided = decisions.revisions(decisions.listed(self.store, files.name))
            current = versions.as_of(files, *decided)
            if purge.exposed(current):
                return purge.withheld(current)
        return files

    def clean_store(self, files: Fit) -> None:
        """Purge the store of each column that has been newly marked sensitive."""
        if columns := purge.still_on_record(self.store, files):
            decided = decisions.revisions(decisions.listed(self.store, files.name))
            purge.clean_store(self.store, versions.as_of(files, *decided), columns)

    def save(self, files: Fit) -> Fit:
        """Write both files.

        The contract is written first, since it alone says which rules are pinned.
        """
        cleaned = self.protected(files)
        if self.store.exists:
            self.clean_store(files)
        write(self.contract_path(files.name), cleaned.contract.text)
        if files.baseline.exists:
            write(self.baseline_path(files.name), baseline_file.dumps(cleaned.baseline))
        return self.read(files.name)  # to pick up the scales that were just written

    def version(self, fit: Fit, *more: str) -> str:
        """A hash of everything that affects a verdict.

        It covers the whole validators folder, since a validator may import any file there.
        """
        parts = [fit.contract.text.encode(), baseline_file.digest_of(fit.baseline).encode()]
        parts += [part.encode() for part in more]
        if inherited := fit.contract.inherited:
            parts.append(json.dumps(inherited, sort_keys=True).encode())
        if any(CHECKS[rule.check].runs_files for rule in fit.contract.rules):
            parts += [path.read_bytes() for path in self._validators()]
        return _hashed(parts)

    def _validators(self) -> list[Path]:
        found = sorted((self.folder / "validators").rglob("*"))
        return [path for path in found if path.is_file() and "__pycache__" not in path.parts]

    def digest(self, name: str) -> str:
        """A hash of the files that make up a contract's version. None of them is parsed."""
        text = _content(self.contract_path(name))
        paths = [self.baseline_path(name), self.folder / defaults.FILE]
        letters = text.replace(b"\0", b"")  # in UTF-16, every other byte is 0
        if any(check.runs_files and check.name.encode() in letters for check in CHECKS.values()):
            paths += self._validators()
        return _hashed([text, *map(_content, paths)])


def _hashed(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # reading the contract reports the error
        return b""


def write(path: Path, text: str) -> None:
    """Write a file atomically, since a validation may be reading it.

    An existing file keeps its encoding and its line endings.
    """
    try:
        before = path.read_bytes() if path.exists() else b""
        encoding = json.detect_encoding(before)
        if "\r\n" in before.decode(encoding, "replace"):
            text = text.replace("\n", "\r\n")
        if before == text.encode(encoding) and path.exists():
            return
        with draft_of(path) as draft:
            draft.write_text(text, encoding=encoding, newline="\n")
            draft.replace(path)
    except OSError as error:
        raise SidecheckError(f"Cannot write {path}: {error.strerror}.") from None
