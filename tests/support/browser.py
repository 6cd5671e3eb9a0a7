"""The dashboard's server on loopback, and Chromium to visit it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from programs import free_port, program

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]
TIMEOUT = 60_000


@contextmanager
def listening(command, port, **settings):
    """Runs a server until the block ends, and gives its address once it answers."""
    inherited = {k: v for k, v in os.environ.items() if k != "SIDECHECK_STORE"}
    with subprocess.Popen(command, env=inherited | settings) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                assert server.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def serving(project, *options, port=None, **settings):
    port = port or free_port()
    command = [sys.executable, "-m", "sidecheck", "dashboard", "--project", project, *options]
    return listening([*command, "--port", str(port)], port, **settings)


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=TIMEOUT)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        context.set_default_timeout(TIMEOUT)
        yield context
        browser.close()
