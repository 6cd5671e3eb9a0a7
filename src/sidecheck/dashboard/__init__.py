"""The Streamlit dashboard."""

from sidecheck.errors import require

require("streamlit", "dashboard")

from sidecheck.dashboard.serving import serve  # noqa: E402

__all__ = ["serve"]
