"""The 28 row rules that every tool checks."""

NOT_NULL = [
    *("id", "year", "month", "day", "sched_dep_time", "sched_arr_time", "carrier", "flight"),
    *("origin", "dest", "distance", "time_hour", "price", "booking"),
]
RANGES = {
    "month": (1, 12),
    "day": (1, 31),
    "dep_time": (0, 2400),
    "arr_time": (0, 2400),
    "dep_delay": (-100, 1500),
    "arr_delay": (-100, 1500),
    "air_time": (0, 800),
    "distance": (0, 6000),
    "price": (0, 100_000),
    "load": (0, 1),
}
VALUES = {
    "origin": ["EWR", "JFK", "LGA"],
    "carrier": [
        *("9E", "AA", "AS", "B6", "DL", "EV", "F9", "FL"),
        *("HA", "MQ", "OO", "UA", "US", "VX", "WN", "YV"),
    ],
}
PATTERNS = {"dest": "[A-Z]{3}"}
UNIQUE = "id"
