"""What a fit says of a level whose range is too wide to be useful."""

import pytest

from sidecheck.checks import CHECKS
from sidecheck.reports import Finding, Reading


@pytest.mark.parametrize(
    ("high", "said"),
    [
        (3, None),
        (300, "its level varies so much that 150 times as much would pass"),
        (1e38, "its level varies so much that even 1,000 times as much would pass"),
    ],
)
def test_a_wide_range_is_told_with_a_number_that_can_be_read(high, said):
    finding = Finding("level", "pay", "passed", "", readings=(Reading("median", 2, 1, high),))
    assert CHECKS["level"].blind_spot(finding) == said
