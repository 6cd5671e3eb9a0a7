"""The command line. Each module adds its commands to `app`, and imports what they need lazily."""

import importlib

from sidecheck.cli.console import app
from sidecheck.cli.help import use_layout

__all__ = ["app"]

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
use_layout(app)
