"""The dashboard on this project: python dashboard/app.py"""

from pathlib import Path

from sidecheck.dashboard import serve

serve(Path(__file__).resolve().parent.parent)
