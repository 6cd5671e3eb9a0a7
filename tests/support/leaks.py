"""Everything that a project keeps, as text, with the store's packed parts unpacked."""

import sqlite3
import zlib
from contextlib import closing, suppress

import numpy as np

from sidecheck.store.documents import unpack_numbers


def _cell(value):
    if not isinstance(value, bytes):
        return str(value)
    with suppress(zlib.error):
        return zlib.decompress(value).decode()
    numbers = unpack_numbers(value)
    return " ".join(map(repr, np.unique(numbers).tolist()))


def kept(project, *folders):
    files = [p for folder in folders for p in (project / folder).rglob("*") if p.is_file()]
    texts = [path.read_bytes().decode(errors="replace") for path in files]
    for path in (path for path in files if path.suffix == ".db"):
        with closing(sqlite3.connect(path)) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            for (table,) in tables:
                texts += (_cell(v) for row in db.execute(f"SELECT * FROM {table}") for v in row)
    return "\n".join(texts)
