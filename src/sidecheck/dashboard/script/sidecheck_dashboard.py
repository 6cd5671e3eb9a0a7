"""What Streamlit runs for each page. `serve` gives the arguments."""

import sys
from pathlib import Path

from sidecheck.dashboard.app import draw

draw(Path(sys.argv[1]), proxy_authenticates="--proxy-authenticates" in sys.argv[2:])
