"""Rules that tie a flight's times together, as a plain function."""


def _minutes(clock):
    return clock // 100 * 60 + clock % 100  # 1345 is 13:45


def times_agree(flights):
    late = _minutes(flights.dep_time) - _minutes(flights.sched_dep_time)
    cancelled = flights.dep_time.isna()
    return {
        "the delay matches the clock": (
            cancelled | ((late - flights.dep_delay) % (24 * 60) == 0)
        ).rename("dep_delay"),
        "a cancelled flight never lands": (~cancelled | flights.arr_time.isna()).rename("arr_time"),
    }
