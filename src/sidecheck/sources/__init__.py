"""Where a batch lives."""

from sidecheck.sources.files import Files, find
from sidecheck.sources.options import Guide, ReadOptions
from sidecheck.sources.places import FileFacts, describe, resolve
from sidecheck.sources.sql import Sql

__all__ = ["FileFacts", "Files", "Guide", "ReadOptions", "Sql", "describe", "find", "resolve"]
