"""Simulated sensor.community readings, for September to December 2019. None of them is real.

One fault is planted: from 20 November, one sensor sends its pressure in hPa and not in Pa.
"""

import numpy as np
import pandas as pd

MONTHS = ["2019-09", "2019-10", "2019-11", "2019-12"]
STATIONS = 12
FAULTY_SENSOR = 1014


def simulate(sensor, month):
    """A month of one kind of sensor, with the archive's columns."""
    if month not in MONTHS:
        raise ValueError(f"The simulation covers {', '.join(MONTHS)}, not {month}.")
    random = np.random.default_rng([MONTHS.index(month), sensor == "sds011"])
    span = pd.Period(month)
    times = pd.date_range(span.start_time, span.end_time, freq="20min").repeat(STATIONS)
    size = len(times)
    station = np.arange(size) % STATIONS
    day = (times - pd.Timestamp(MONTHS[0])) / pd.Timedelta(days=1)
    daylight, weather = -np.cos(2 * np.pi * day), np.sin(day / 1.3) + np.sin(day / 0.7)
    frame = pd.DataFrame(
        {
            "sensor_id": 1000 + 2 * station + (sensor == "sds011"),
            "sensor_type": sensor.upper(),
            "location": 500 + station,
            "lat": (48.7 + station / 100).round(2),
            "lon": (9.1 + station * 5 % STATIONS / 100).round(2),
            "timestamp": times + pd.to_timedelta(random.integers(0, 1200, size), unit="s"),
        }
    )
    if sensor == "bme280":
        pressure = 98_500 + 500 * weather + random.normal(0, 120, size)
        faulty = (frame.sensor_id == FAULTY_SENSOR) & (frame.timestamp >= "2019-11-20")
        frame["pressure"] = np.where(faulty, pressure / 100, pressure).round(2)
        temperature = 15 - day / 30 + 4 * daylight + 2 * weather + random.normal(0, 1, size)
        frame["temperature"] = np.round(temperature, 2)
        humidity = 65 - 12 * daylight - 4 * weather + random.normal(0, 4, size)
        frame["humidity"] = np.clip(humidity, 0, 100).round(2)
    else:
        frame["P1"] = np.exp(2.4 + weather / 4 + random.normal(0, 0.4, size)).round(2)
        frame["P2"] = (frame.P1 * random.uniform(0.4, 0.8, size)).round(2)
    return frame[random.random(size) > 0.02]  # a few readings are lost on the way
