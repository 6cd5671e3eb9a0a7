"""The public holidays of a place: a country such as GB, or a region such as GB-SCT."""

from collections import Counter
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from holidays import HolidayBase

# A bare majority is too few: nine of Germany's regions keep Reformation Day, but most Germans work.
_MOST_REGIONS = 0.6


def _listed(country: "HolidayBase") -> str:
    return ", ".join(f"{country.country}-{region}" for region in country.subdivisions)


@cache
def look_up(place: str) -> "HolidayBase":
    """The holidays of a place, in upper or lower case. A region's name works too: GB-Scotland."""
    from holidays import country_holidays

    code, _, region = place.upper().partition("-")
    try:
        country = country_holidays(code)
    except NotImplementedError:
        raise ValueError("not a country's code, such as US, or a region's, such as US-NY") from None
    if not region:
        return country
    spellings = {
        name.upper(): name for name in (*country.subdivisions_aliases, *country.subdivisions)
    }
    try:
        return country_holidays(code, subdiv=spellings.get(region, region))
    except NotImplementedError:
        regions = _listed(country) or "none"
        raise ValueError(f"not a region of {code}, which has {regions}") from None


def _by_region(place: str, year: int) -> list[Mapping[date, str]]:
    """The holidays in each region of a country, or nothing if the place is itself a region."""
    from holidays import country_holidays

    found = look_up(place)
    if found.subdiv:
        return []
    return [country_holidays(found.country, region, year) for region in found.subdivisions]


@cache
def public_holidays(place: str, year: int) -> Mapping[date, str]:
    """A place's holidays. For a country, these include the ones that most of its regions keep."""
    from holidays import country_holidays

    code = place.upper().partition("-")[0]
    days = dict(country_holidays(code, look_up(place).subdiv, year))
    regions = _by_region(place, year)
    kept_by = Counter(day for region in regions for day in region)
    for region in regions:
        for day, name in region.items():
            if kept_by[day] > _MOST_REGIONS * len(regions):
                days.setdefault(day, name)
    return days


def advice_on_regions(place: str | None) -> str | None:
    """A hint to name a region, if the place is a country whose holidays differ by region."""
    if not place:
        return None
    year = date.today().year
    common = public_holidays(place, year).keys()
    if all(region.keys() == common for region in _by_region(place, year)):
        return None
    return (
        f"Holidays in {place} differ by region, and only those that most regions keep are excused. "
        f"If the data is from one region, set holidays to it: {_listed(look_up(place))}."
    )
