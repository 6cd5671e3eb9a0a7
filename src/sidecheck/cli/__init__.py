"""The command line. Each module adds its commands to `app`, and imports its work late."""

import importlib
import pkgutil

from sidecheck.cli.console import app

__all__ = ["app"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
