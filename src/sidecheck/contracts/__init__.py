"""The contract: its model, and its YAML."""

from sidecheck.contracts.model import Contract, Header
from sidecheck.contracts.reading import header_of, mentions_a_source, parse, read_header
from sidecheck.yaml_files import read_text

__all__ = [
    "Contract",
    "Header",
    "header_of",
    "mentions_a_source",
    "parse",
    "read_header",
    "read_text",
]
