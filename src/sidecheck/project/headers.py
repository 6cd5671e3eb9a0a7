"""A contract's owner, severity and calendar, even if its file is broken or deleted."""

from functools import lru_cache

from sidecheck.contract import Header, defaults, editor, parser
from sidecheck.contract.defaults import Defaults
from sidecheck.errors import SidecheckError
from sidecheck.store import Store, batches
from sidecheck.yaml_files import read_text


@lru_cache(maxsize=2048)
def parsed(name: str, text: str, given: Defaults | None = None) -> Header | None:
    """A contract's header, or None if the text is unreadable or only a placeholder."""
    try:
        header = parser.header_of(text, given).model_copy(update={"name": name})
    except SidecheckError:
        return None
    return None if header == Header(name=name) and text == editor.blank(name) else header


def is_gone(store: Store, name: str) -> bool:
    """Whether a contract's file was deleted.

    False if a shared store is being read without the project's files.
    """
    folder = store.project / "contracts"
    if store.is_shared and not folder.exists():
        return False
    return not (folder / f"{name}.yaml").exists()


def last_readable_text(store: Store, name: str) -> str | None:
    """The text of the newest readable version that has judged a batch."""
    if not store.exists:
        return None
    if parsed(name, text := batches.last_text(store, name)):
        return text
    texts = (version.text for version in reversed(batches.versions_of(store, name)))
    return next((text for text in texts if parsed(name, text)), None)


def current(store: Store, name: str) -> Header | None:
    """The header in a contract's file, or None if that cannot be read."""
    try:
        text = read_text(store.project / "contracts" / f"{name}.yaml")
        return parsed(name, text, defaults.read(store.project))
    except SidecheckError:
        return None


def known(store: Store, name: str) -> Header | None:
    """A contract's current header, or else the last readable one. None if there never was one."""
    if name.startswith(batches.TRACKED):
        return Header(name=name)
    return current(store, name) or parsed(name, last_readable_text(store, name) or "")


def of(store: Store, name: str) -> Header:
    return known(store, name) or Header(name=name)
