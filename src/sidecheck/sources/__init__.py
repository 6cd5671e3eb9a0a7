"""Where a batch lives."""

from sidecheck.sources.files import FileFacts, Files, ReadOptions, describe, find

__all__ = ["FileFacts", "Files", "ReadOptions", "describe", "find"]
