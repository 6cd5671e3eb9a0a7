"""Addresses on the dashboard."""

import os
from urllib.parse import urlencode


def dashboard(**query: str) -> str:
    base = os.environ.get("SIDECHECK_DASHBOARD_URL") or "http://127.0.0.1:8501"
    return f"{base.rstrip('/')}/?{urlencode(query)}".removesuffix("?")
