"""The stages of the air-quality pipeline, as plain functions of frames."""

from pathlib import Path

import pandas as pd

from air_quality_simulation import MONTHS, simulate

READINGS = {
    "bme280": {"temperature": "temperature", "pressure": "pressure", "humidity": "humidity"},
    "sds011": {"P1": "pm10", "P2": "pm25"},
}


def _files(archive, sensor, month=""):
    """Monthly files (2019-09_sds011.zip) or daily ones (2020-10-01_sds011_sensor_2700.csv)."""
    if not Path(archive).is_dir():
        raise FileNotFoundError(f"There is no folder at {archive}.")
    return sorted(Path(archive).rglob(f"{month or '[12]???-[01]?'}*_{sensor}[._]*"))


def months(archive):
    if archive is None:
        return MONTHS
    found = {file.name[:7] for sensor in READINGS for file in _files(archive, sensor)}
    if not found:
        raise FileNotFoundError(f"{archive} holds no file named like 2019-09_sds011.csv.")
    return sorted(found)


def _tidy(raw, sensor):
    frame = raw[["sensor_id", "location"]].astype("Int64").astype("int64")  # refuses fractions
    frame["timestamp"] = pd.to_datetime(raw["timestamp"], format="ISO8601")
    for theirs, ours in ({"lat": "lat", "lon": "lon"} | READINGS[sensor]).items():
        # A stray word is a lost reading. A column of them is a file in some other form.
        frame[ours] = pd.to_numeric(raw[theirs], errors="coerce").astype("float64")
        if frame[ours].count() < raw[theirs].count() / 2:
            raise ValueError(f"{theirs} does not hold numbers such as 12.5")
    return frame


def _read(file, sensor):
    try:
        return _tidy(pd.read_csv(file, sep=";", low_memory=False), sensor)
    except (KeyError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{file} is not as the archive writes it: {cause}") from None


def load(sensor, month, archive=None):
    """Stage 1: one kind of sensor's month, renamed and typed. None where it has no file."""
    if archive is None:
        return _tidy(simulate(sensor, month), sensor).reset_index(drop=True)
    frames = [_read(file, sensor) for file in _files(archive, sensor, month)]
    return pd.concat(frames, ignore_index=True) if frames else None


def join_hourly(frames):
    """Stage 2: hourly means at each location, of every kind of sensor that there is."""
    hourly = [
        frame.groupby([frame.timestamp.dt.floor("h").rename("hour"), "location"])[
            [name for names in READINGS.values() for name in names.values() if name in frame]
        ].mean()
        for frame in frames
    ]
    return pd.concat(hourly, axis="columns", join="inner").round(2).reset_index()
