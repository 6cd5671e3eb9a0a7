"""Installed elsewhere, from a wheel and from a git URL."""

import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from programs import ROOT, free_port, program
from shop import day, orders


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_install_fits_validates_and_serves(origin, tmp_path):
    uv = [program("uv", Path(sys.executable).parent), "--quiet", "--system-certs"]

    def run(*command, code=0):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == code, result.stderr
        return result.stdout + result.stderr

    def install(extra):
        lock = ROOT / "requirements.lock"
        run(*uv, "pip", "install", "-p", "env", "-c", lock, f"sidecheck{extra} @ {url}")

    if origin == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        url = next(tmp_path.glob("*.whl")).as_uri()
    elif (ROOT / ".git").exists():
        url = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(*uv, "venv", "--python", sys.executable, "env")
    install("")
    sidecheck = tmp_path / "env/bin/sidecheck"
    orders(0).to_csv(tmp_path / f"{day(0)}.csv", index=False)
    orders(1).assign(amount=None).to_parquet(tmp_path / "next.parquet")
    run(sidecheck, "fit", "orders", f"{day(0)}.csv")
    assert "amount" in run(
        sidecheck, "validate", "orders", "next.parquet", "--period", day(1), code=1
    )
    assert "sidecheck[dashboard]" in run(sidecheck, "dashboard", code=2)
    assert "sidecheck[airflow]" in run(
        "env/bin/python", "-c", "from sidecheck.airflow import watch", code=1
    )

    install("[dashboard]")
    port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([sidecheck, "dashboard", "--port", str(port)], cwd=tmp_path) as server:
        try:
            deadline, page = time.monotonic() + 180, b""
            while not page and time.monotonic() < deadline and server.poll() is None:
                try:
                    with opener.open(f"http://127.0.0.1:{port}/") as response:
                        page = response.read()
                except OSError:
                    time.sleep(0.2)
        finally:
            server.terminate()
    assert b"<html" in page
