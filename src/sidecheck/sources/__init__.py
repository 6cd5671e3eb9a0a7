"""Where a batch lives."""

from sidecheck.sources.files import FileFacts, Files, ReadOptions, describe, find
from sidecheck.sources.sql import Sql

__all__ = ["FileFacts", "Files", "ReadOptions", "Sql", "describe", "find"]
