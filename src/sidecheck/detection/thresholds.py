"""The constants of detection that are set by hand. The manual's table is made from this file."""

from math import log
from typing import Literal

Sensitivity = Literal["low", "normal", "high"]


# fmt: off
## Bands
WIDTH: dict[Sensitivity, float] = {"low": 1.5, "normal": 1, "high": 0.6}  # The factor on every band's width, for each `sensitivity`
SURPRISE = 5  # A change of this many standard deviations is not put down to chance
UNFITTED = (6.5, 0.2)  # The multiple and the floor for a kind of signal without fitted ones, such as a metric
FEW_READINGS = 3  # With fewer readings, a series' spread is unknown
METRIC = log(1.01)  # The smallest change that fails a metric. It may be an accuracy, where 1% is a lot
SMALL_GROUP = log(10)  # The smallest change that fails a metric in a group of only a few rows
STAGE = log(1.08)  # The smallest change that fails the ratio of a stage's rows to its parent's
KEPT_EXACTLY = 2e-6  # The tolerance for a ratio between stages that has always been 1
ONLY_IF_GONE = 1.6  # A floor wider than any change of a share, so that the share fails only if it vanishes
STEPS = 1.25  # The median of a column with few distinct values may jump by this many times its spread
ABSURD = log(50)  # In a column that is mostly one value, an outlier fails only this far beyond the usual ones
BEYOND_SLICES = 2  # While slices stand in for a history, an outlier fails only this many times as far out as any before
FRACTIONS = 0.75  # The smallest drop that fails the share of fractional values. Rounding leaves none at all
DIGITS = 1.3  # The smallest change in digits that fails. A counter gains one at a time, and a new unit two
CLOCK_HOURS = 1.5  # The smallest clock shift that fails, since daylight saving moves a clock by an hour
FIRST_GROWTH = log(1.26)  # A snapshot may grow by this factor until its pace is known
ENTITY_KNEE = 0.02  # Entities that move by less than this share count as unchanged
STRAY_ZEROS = 0.01  # In a column with a smaller share of zeros, a zero counts as a defect
SURE_ROWS = 8  # A period that usually has this many rows is not empty by chance
BY_CHANCE = 1e-6  # A segment is not empty by chance if the odds are below this

## Memory
BATCHES_REMEMBERED = 120  # Distributions change with the business, so a few months of batches are remembered
HOURS_REMEMBERED = 336  # Two weeks of hourly batches hold each hour of the week twice
LASTING_BATCHES = 1400  # Volumes, totals and metrics are remembered for nearly four years of days, or eight weeks of hours
ENOUGH_BATCHES = 8  # With fewer batches, later ones or slices stand in for a history, and there is no backtest
RECENT = 28  # The batches that set the current level: four of each weekday
LEAST_FOR_A_METRIC = 5  # A metric needs this many readings to get a band
RECURRING = (5, 28)  # In a backtest, a failure that starts 5 times in 28 batches counts as normal
EARLY_BATCHES = 16  # In a backtest, this many first batches are judged by later ones too
SCREEN = 0.6  # A backtest judges a batch only if a reading lies beyond this share of a calm day's band
SHORT = 3  # It also judges a batch whose rows are this many standard deviations too few
LASTING_CHANGE = 4  # In a backtest, a change that lasts this many batches is a new level
YOUNG_METRIC = 28  # Among this many first values of a tracked metric, an outlier is judged again by the others
FAR_OUT = 4  # Such an outlier lies this many times the others' range from their median
CLEAR_JUMP = 12  # An accepted change of this many deviations shifts the old readings. A smaller one just joins them
CLEAR_CALENDAR = 2  # Those deviations are adjusted for the weekday, if that makes them this many times smaller
NEW_UNIT = log(3)  # If an accepted level has changed by more than this factor, its spread is scaled too

## Trends and calendars
HANDICAPS = (1, 1.1, 1.25, 1.5)  # Penalties on the errors of four forecasts: the mean, its blend with the last value, that value, and a trend
READINGS_FOR_A_TREND = 4  # With fewer readings, a trend cannot be told from chance
MOST_STRETCH = 3  # A gap in the readings widens a drifting series' band by at most this factor
DAYS_FOR_A_SEASON = 700  # Yearly seasons need about two years of history, so that each has been seen twice
PRIOR_READINGS = 4  # A weekday's own spread gets half the weight once it has this many readings
CALMEST_KIND = 0.8  # A weekday's spread is at least this share of the overall one, since it may look calm by luck
FIXED_COUNT = -1  # A count is taken as fixed if the logarithm of its spread over its sampling error is below this
NEW_WEEKDAY = log(1.25)  # In a table's first two weeks, a volume may differ so much on a weekday that is new
UNKNOWN_KIND = log(10)  # A new series may differ by this factor on a weekday that it has not seen yet
OUTAGES = 3  # Empty periods are normal on days that usually have rows, once there were this many runs of them
SPORADIC = 0.1  # Those runs must also number at least this share of the periods
LONGEST_SILENCE = 2  # A run of empty periods fails once it is this many times as long as the longest before it
LONG_WEEKEND = 3  # In a backtest, empty periods that fail for more days than this are an outage, and are not learned
WELL_ABOVE_ZERO = 2  # A band stops at 0 if the lowest reading, times this, exceeds the range of all readings

## A log's past
CHANGE_IN_A_PERIOD = (0.1, 0.03)  # The share by which an old period's rows or totals may change: at first, and once late changes are known
CHANGE_OVERALL = (0.02, 0.01)  # The share by which all old periods together may change, at first and later
CHECKS_OF_THE_PAST = 14  # Late changes count as known after this many checks, which see a weekly correction twice
MOST_LATE_CHANGE = 0.25  # The allowance for late changes never grows beyond this share by itself
RECENT_CHANGE = 0.45  # A period that may still get late rows fails only if it nearly halves or doubles
LATE_ROWS = 2  # This many rows of an old period may always change
MOST_BY_CHANCE = 0.14  # In a very small period, those rows may be at most this share
FEW_STRAYS = 0.0004  # In a table that had none, this share of a batch's rows may belong to no period
PERIODS_EXPIRED = 31  # If a retention job drops more periods at once, that gives a notice
UNKNOWN_FRESHNESS = 8  # The days that a snapshot may go without updates if their rhythm is unknown, since it may be weekly

## What is worth following
TAIL_ROWS = 40  # The rows needed for the 5th and 95th percentiles and a total, which puts two in each tail
FAR_TAIL_ROWS = 1000  # The rows needed for the 1st and 99th percentiles, which puts ten in each tail
QUANTILE_PLAY = 0.05  # A quantile's sampling error is estimated from the quantiles this far to either side
SPARSE_TAIL = 3  # A percentile is not judged if its sampling error exceeds this many times the column's spread
FEW_VALUES = 20  # With so few distinct values, quantiles jump, and a segment's level means little
SKEW = 2  # A column is judged on a log scale if its upper half is this many times as wide as its lower
GROWTH = 4  # A column is also judged on a log scale if its median has grown by this factor
HEAVY_TAIL = 3  # A tail is heavy if its 99.5th percentile lies this many times as far out as its 90th
GAP = 10  # Values form a separate mode if they lie this many times the main mode's range away from it
RANGE_ROOM = 2  # A fitted bound lies this many times the range of the usual values beyond them
LEAST_REACH = 0.5  # Added to the outermost value's distance, in spreads, so that a short distance cannot grow by a large factor
SEGMENT_ROWS = 10  # A segment needs this many rows to have a level
SMALLEST_SEGMENT = 4  # A segment with fewer rows is not compared with the others
SEGMENT_SHARE = 0.05  # A segment or an identifier with this share of the rows gets a series of its own
SEGMENT_SERIES = 200  # The most segment series in a contract, which keeps a baseline small
SEGMENTED_COLUMNS = 40  # This many columns of amounts are followed by segment
SURE_ERRORS = 3  # A small segment's distance from the others is reduced by this many standard errors
FEW_NEGATIVES = 0.1  # With a larger share of negative values, a level may cross zero, where ratios mean nothing
PATCHY = 0.4  # A segment has outages if its share of nulls is this much above that of the others
LABEL_SHARE = 0.01  # A label with this share of the rows gets a series of its own
LABELS = 12  # The most labels in a column that get a series
METRIC_GROUPS = 50  # The most groups of a metric that get a learned band
STUCK_ROWS = 8  # A column counts as stuck only with this many rows, since fewer may agree by chance
LENGTH_NOISE = 0.4  # The assumed standard deviation of the logarithm of a text's length
STRAY_TIMES = 0.02  # A time column dates the rows if at most this share of its times lie outside the period
NEAR_PERIODS = 3  # A second date within this many periods of the batch is expected to move along with it
BLIND_FACTOR = 10  # A fit names a column as barely watched if its level could grow by this factor and pass
BLIND_NULLS = 0.95  # A fit also names a column as barely watched if this share of nulls would pass
SLOW_LOSS = 0.2  # Losing this share of the rows since a table's best two weeks gives a notice
LASTING_DRIFT = 3  # Drift is reported after this many batches in a row. One odd batch is left to the bands
DRIFT_NOTICE = {"linf": 0.25, "psi": 0.25, "js": 0.3, "wasserstein": 0.5}  # The distances that give a notice. Each means that about a quarter of the rows have moved
