"""The `sidecheck` command, tuned for a fast start and exit, which are most of a small check's time."""

import atexit
import gc
import os

from sidecheck import garbage


def main() -> None:
    # idle BLAS threads burn CPU, and our arrays are small
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # the search for plugins reads every installed package
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    gc.set_threshold(garbage.RARELY)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # skip the garbage collection at exit
    from sidecheck import scratch
    from sidecheck.cli import app

    scratch.sweep()
    with scratch.removed_on_termination():
        app(prog_name="sidecheck")


if __name__ == "__main__":
    main()
