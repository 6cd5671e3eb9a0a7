"""The command line. Each module adds its commands to `app`, and imports its work late."""

import importlib

from sidecheck.cli.console import app

__all__ = ["app"]

# In the order of the help, which is that of a first use.
for _module in (
    "batches",
    "warehouse",
    "compare",
    "sql",
    "reports",
    "incidents",
    "feedback",
    "noisy_rules",
    "pipeline_state",
    "interop",
    "pipelines",
):
    importlib.import_module(f"{__name__}.{_module}")
