import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import Phase, settings

from programs import free_port, program

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_store(monkeypatch):
    monkeypatch.delenv("SIDECHECK_STORE", raising=False)


@pytest.fixture(scope="session")
def postgres_server():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, pg_ctl = program("initdb", *folders), program("pg_ctl", *folders)
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run([*command, "-D", "data"], cwd=folder, user=user, check=True)

        run(initdb, "--no-sync", "-A", "trust", "-U", "sidecheck", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        run(pg_ctl, "start", "-l", "log", "-o", options)
        yield f"postgresql+psycopg://sidecheck@127.0.0.1:{port}"
        run(pg_ctl, "stop", "-m", "immediate")


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    admin = postgres_server.replace("+psycopg", "") + "/postgres"
    with psycopg.connect(admin, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
