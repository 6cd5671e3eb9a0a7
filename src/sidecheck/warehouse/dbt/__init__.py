"""A dbt project as the source of truth for contracts."""

from sidecheck.warehouse.dbt.manifest import Manifest, Model, load, read

__all__ = ["Manifest", "Model", "load", "read"]
