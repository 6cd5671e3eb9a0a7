"""Keep Python's garbage collector from searching in vain."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RARELY = 200_000  # allocations between two collections


@contextmanager
def collected_rarely() -> Iterator[None]:
    """For work that makes many small objects and hardly any cycles, as a fit or a verdict does."""
    before = gc.get_threshold()
    if not 0 < before[0] < RARELY:  # it is switched off, or another block has done this
        yield
        return
    gc.set_threshold(RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*before)
