"""What the scenarios' DAGs are made of. Their folder's parent is the project."""

import os
import signal
import time
from pathlib import Path

from airflow.sdk import task

HOME = Path(__file__).parent.parent
GOOD, BAD = str(HOME / "good.csv"), str(HOME / "bad.csv")


def kill(context=None):
    os.kill(os.getpid(), signal.SIGKILL)


def held(name):
    """Blocks until the test lets go."""

    def wait(context=None):
        deadline = time.monotonic() + 900
        while not (HOME / name).exists() and time.monotonic() < deadline:
            time.sleep(0.2)

    return wait


@task
def work():
    return GOOD


@task
def fail():
    raise RuntimeError("as the scenario says")


@task
def write(name, amount=1):
    path = HOME / name
    path.write_text(f"amount\n{amount}\n")
    return str(path)
