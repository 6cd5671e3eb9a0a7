import pytest

from sidecheck.checks.signals import main_mode

BODY = list(range(1000, 1020))


@pytest.mark.parametrize(
    ("values", "hump"),
    [
        (BODY, (1000, 1019)),
        ([10, 10.1, *BODY], (1000, 1019)),
        ([*BODY, 99_999], (1000, 1019)),
        ([-9999, *BODY, 99_999], (1000, 1019)),
        ([10 + n / 100 for n in range(15)] + BODY, (1000, 1019)),
        # Places on a map cluster, and no cluster is the main one.
        ([1] * 6 + [50, 50.1, 50.1, 50.2, 50.2, 50.3, 50.3] + [70] * 4 + [90] * 4, (1, 90)),
        ([0] * 20 + [5, 5000], (0, 5000)),
    ],
)
def test_the_main_mode_holds_most_values(values, hump):
    assert main_mode(values) == hump
