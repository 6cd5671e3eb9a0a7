"""Find the outside programs and data that some tests need, or skip with the reason."""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if found := shutil.which(name, path=path):
        return found
    stop = pytest.fail if os.environ.get("SIDECHECK_REQUIRE_PROGRAMS") else pytest.skip
    return stop(f"{name} is not installed")


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not in ../shared/data")
    return path


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
