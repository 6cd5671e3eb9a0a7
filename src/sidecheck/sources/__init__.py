"""Find where a batch is stored, and hold the options for reading it."""

from sidecheck.sources.declared import Source
from sidecheck.sources.files import Files, find
from sidecheck.sources.lake import LakeTable
from sidecheck.sources.metadata import FileFacts, describe
from sidecheck.sources.options import Guide, ReadOptions
from sidecheck.sources.resolver import resolve
from sidecheck.sources.sql import Sql

__all__ = [
    "FileFacts",
    "Files",
    "Guide",
    "LakeTable",
    "ReadOptions",
    "Source",
    "Sql",
    "describe",
    "find",
    "resolve",
]
