"""Where the examples keep their contracts and their data."""

import os
from pathlib import Path

PROJECT = Path(os.environ.get("SIDECHECK_PROJECT") or Path(__file__).parent.parent).resolve()
DATA = PROJECT / ".sidecheck" / "data"

# A folder of real files from archive.sensor.community. Without one, the readings are simulated.
ARCHIVE = os.environ.get("AIR_QUALITY_DIR") or None
AIR_QUALITY = DATA / ("air_quality" if ARCHIVE else "simulated_air_quality")
FLIGHTS = DATA / "flights"


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_parquet(path, index=False)
    return str(path)
