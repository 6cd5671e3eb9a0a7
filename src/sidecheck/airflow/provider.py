"""What Airflow reads to list Sidecheck among its providers."""

from typing import Any


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": "sidecheck",
        "name": "Sidecheck",
        "description": "Data contracts that watch a pipeline from the side.",
    }
