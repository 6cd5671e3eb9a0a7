"""A real Airflow on loopback: an API server, and a scheduler that runs tasks in processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

from programs import free_port

ENDED = ("success", "failed")


def until(condition, what, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.5)
    return found


class Cluster:
    def __init__(self, home, url):
        self.home, self.url, self.token = home, url, None

    def call(self, path, body=None, method=None):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self.token}"}
        data = None if body is None else json.dumps(body).encode()
        url = self.url + (path if path.startswith("/") else f"/api/v2/{path}")
        request = Request(url, data, headers, method=method)
        try:
            with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
                return json.load(answer)
        except HTTPError as error:
            with error:
                raise AssertionError(f"{path}: {error.code} {error.read()}") from None

    def sign_in(self):
        with suppress(OSError):
            self.token = self.call("/auth/token")["access_token"]
        return self.token

    def trigger(self, dag, run="r", date="2024-02-08T00:00:00Z", **more):
        self.call(f"dags/{dag}/dagRuns", {"dag_run_id": run, "logical_date": date} | more)

    def runs(self, dag):
        return self.call(f"dags/{dag}/dagRuns")["dag_runs"]

    def ended(self, dag, run="r"):
        def state():
            found = self.call(f"dags/{dag}/dagRuns/{quote(run)}")["state"]
            return found in ENDED and found

        return until(state, f"{dag} {run} to end")

    def tasks(self, dag, run="r"):
        found = self.call(f"dags/{dag}/dagRuns/{quote(run)}/taskInstances")["task_instances"]
        return {task["task_id"]: task["state"] for task in found}

    def reached(self, dag, task, state, run="r"):
        until(lambda: self.tasks(dag, run)[task] == state, f"{dag}.{task} to be {state}")

    def of_task(self, dag, task, what, run="r"):
        return self.call(f"dags/{dag}/dagRuns/{quote(run)}/taskInstances/{task}/{what}")

    def log(self, dag, task):
        files = (self.home / "logs" / f"dag_id={dag}").glob(f"*/task_id={task}/**/*.log")
        lines = [line for file in files for line in file.read_text().splitlines()]
        return "\n".join(str(json.loads(line)["event"]) for line in lines)


def _stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(home, database, **variables):
    """Runs the DAG files in home/dags. SIDECHECK_TEST_AIRFLOW names another Airflow's Python."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AIRFLOW", "SIDECHECK"))}
    settings = inherited | variables
    settings |= {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__API_AUTH__JWT_SECRET": os.urandom(64).hex(),
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "0",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "10",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database,
        "AIRFLOW__SCHEDULER__MAX_DAGRUNS_PER_LOOP_TO_SCHEDULE": "100",
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
        "no_proxy": "127.0.0.1",
    }
    airflow = [os.environ.get("SIDECHECK_TEST_AIRFLOW", sys.executable), "-m", "airflow"]
    with ExitStack() as stack:

        def start(*command):
            log = stack.enter_context((home / f"{command[0]}.log").open("w"))
            process = subprocess.Popen(
                [*airflow, *command], env=settings, stdout=log, stderr=log, start_new_session=True
            )
            stack.callback(_stop, process)
            return process

        assert start("db", "migrate").wait() == 0, (home / "db.log").read_text()
        start("api-server", "--host", "127.0.0.1", "--port", str(port))
        assert start("dags", "reserialize").wait() == 0, (home / "dags.log").read_text()
        cluster = Cluster(home, url)
        until(cluster.sign_in, "the API server")
        start("scheduler", "--skip-serve-logs")
        yield cluster
