"""The constants of detection that no fit gives. The manual's list is made from this file."""

from math import log
from typing import Literal

Sensitivity = Literal["low", "normal", "high"]


# fmt: off
## Bands
WIDTH: dict[Sensitivity, float] = {"low": 1.5, "normal": 1, "high": 0.6}  # Scales every band
SURPRISE = 5  # Deviations that do not come by chance
UNFITTED = (6.5, 0.2)  # The multiple and the floor of a kind that the score is not fitted on, such as a metric
FEW_READINGS = 3  # Fewer say nothing of a series' spread
METRIC = log(1.01)  # A user's own number may be an accuracy, in which 1% is much
SMALL_GROUP = log(10)  # A metric of a few rows is as noisy as they are
STAGE = log(1.08)  # The rows of a stage over those of its parent
KEPT_EXACTLY = 2e-6  # A ratio between stages that has always been 1 must stay so
ONLY_IF_GONE = 1.6  # Wider than any change of a share, so that it fails only if it vanishes
STEPS = 1.25  # Spreads by which the median of a few values may jump
ABSURD = log(50)  # Beyond the others, in a column that mostly rests on one value
FRACTIONS = 0.75  # Sources with other decimals come and go. Rounding leaves no fraction at all
DIGITS = 1.3  # A counter gains one digit at a time, and a new unit brings two
CLOCK_HOURS = 1.5  # Summer time moves a clock by an hour, and is no fault
FIRST_GROWTH = log(1.26)  # By which a snapshot may grow until its pace is known
ENTITY_KNEE = 0.02  # Entities that move by less than this share have as good as stood still
STRAY_ZEROS = 0.01  # A column with a smaller share of zeros has them only by accident
SURE_ROWS = 8  # So many expected rows do not all stay away by chance
BY_CHANCE = 1e-6  # A segment is not empty by chance if the odds are below this

## Memory
BATCHES_REMEMBERED = 120  # Shapes change with the business, so months are enough
HOURS_REMEMBERED = 336  # Two weeks of hourly shapes hold each hour of the week twice
LASTING_BATCHES = 1400  # Volumes, totals and metrics: nearly four years of days, or eight weeks of hours
ENOUGH_BATCHES = 8  # With fewer, later batches or slices stand in, and there is no backtest
RECENT = 28  # The batches that make a level: four of each weekday
LEAST_FOR_A_METRIC = 5  # A number of unknown nature gets no band from fewer readings
RECURRING = (5, 28)  # In a backtest, a fault that sets in 5 times in 28 batches is the table's way
LASTING_CHANGE = 4  # In a backtest, a change that holds this long is a new level
YOUNG_METRIC = 28  # Among a tracked metric's first values, an outlier is judged again by the others
FAR_OUT = 4  # Such an outlier lies this many times the others' range from their median
CLEAR_JUMP = 12  # Deviations by which an accepted change moves the old level. A smaller one joins it
CLEAR_CALENDAR = 2  # Those deviations allow for the weekday, if that makes them this many times smaller
NEW_UNIT = log(3)  # A level that has changed by more than this factor has changed its spread too

## Trends and calendars
HANDICAPS = (1, 1.1, 1.25, 1.5)  # The mean, its blend with the last value, that value, and a trend
READINGS_FOR_A_TREND = 4  # Fewer cannot tell a trend from chance
MOST_STRETCH = 3  # A wandering series strays further over a gap, but not without end
DAYS_FOR_A_SEASON = 700  # About two years, so that each season has a twin to be tested on
PRIOR_READINGS = 4  # A kind of day's own spread counts for half once it has this many readings
CALMEST_KIND = 0.8  # A kind of day may look calmer than the others by luck
UNKNOWN_KIND = log(10)  # A new series may differ by this factor on a weekday that it has not met
OUTAGES = 3  # So many runs of empty periods of an open kind are a habit,
SPORADIC = 0.1  # if they are also this share of all its periods
LONGEST_SILENCE = 2  # A run of empty periods fails once it is this many times the longest before it
LONG_WEEKEND = 3  # In a backtest, empty periods that fail for more days than this show no habit
WELL_ABOVE_ZERO = 2  # A band stops at 0 if the least reading is over half the span of all

## A log's past
CHANGE_IN_A_PERIOD = (0.1, 0.03)  # Of its rows or a total: at first, and once late changes are known
CHANGE_OVERALL = (0.02, 0.01)  # The same for all old periods together
CHECKS_OF_THE_PAST = 14  # So many checks have met a weekly correction twice
MOST_LATE_CHANGE = 0.25  # No larger change becomes usual by creeping
RECENT_CHANGE = 0.45  # A period that may still get late rows fails only if it nearly halves or doubles
LATE_ROWS = 2  # So many rows of a period may always change,
MOST_BY_CHANCE = 0.14  # up to this share of a very small one
FEW_STRAYS = 0.0004  # Of a batch's rows, which may belong to no period in a table that had none
PERIODS_EXPIRED = 31  # A retention that drops more at once is a notice
UNKNOWN_FRESHNESS = 8  # Days. A table that is rewritten whole may be so only once a week

## What is worth following
TAIL_ROWS = 40  # The 5th and 95th percentiles, and a total, need two rows in each tail
FAR_TAIL_ROWS = 1000  # The 1st and 99th need ten
QUANTILE_PLAY = 0.05  # The stretch around a quantile from which its sampling error is read
SPARSE_TAIL = 3  # A tail whose sampling error is this many spreads says nothing
FEW_VALUES = 20  # Among so few values a quantile jumps, and a segment's level means little
SKEW = 2  # A column varies by a factor if its upper half is this much wider than its lower,
GROWTH = 4  # or if its median has grown by this factor
HEAVY_TAIL = 3  # A tail is heavy if its 99.5th percentile lies this many times as far out as its 90th
GAP = 10  # Values are a hump of their own if they lie this many spans of the main one away from it
RANGE_ROOM = 2  # Spans of the values seen that lie between them and a fitted bound
LEAST_REACH = 0.5  # Spreads added to the outermost value's distance, so that a short one is no factor
SEGMENT_ROWS = 10  # Fewer rows give no level
SMALLEST_SEGMENT = 4  # A smaller one is not compared with the others
SEGMENT_SHARE = 0.05  # A segment, or an identifier, this large gets a series of its own,
SEGMENT_SERIES = 200  # up to this many in a contract, which keeps a baseline small
SURE_ERRORS = 3  # Standard errors by which a small segment's distance is cut
FEW_NEGATIVES = 0.1  # With more, a level may be crossing zero, where ratios mean nothing
PATCHY = 0.4  # A segment that lacks this share more of its values than the others has outages
LABEL_SHARE = 0.01  # A label this large gets a series of its own,
LABELS = 12  # up to this many in a column
METRIC_GROUPS = 50  # The groups of a metric that get a learned band
STUCK_ROWS = 8  # Fewer rows may all agree by chance
LENGTH_NOISE = 0.4  # The deviation of the logarithm of a text's length
STRAY_TIMES = 0.02  # A column with at most this share outside its period is what dates the rows
NEAR_PERIODS = 3  # A second date within so many periods moves along with them
BLIND_FACTOR = 10  # A fit names a column as barely watched if its level could grow so much,
BLIND_NULLS = 0.95  # or if this share of nulls would pass
SLOW_LOSS = 0.2  # Of a table's rows, since its best two weeks. More is a notice
LASTING_DRIFT = 3  # Batches in a row. One odd batch is a matter for the bands
DRIFT_NOTICE = {"linf": 0.25, "psi": 0.25, "js": 0.3, "wasserstein": 0.5}  # A quarter of rows have moved
