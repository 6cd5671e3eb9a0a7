"""Test whether converting a text column loses anything, so that a value could not be written back.

The queries see each row as `n`, its number, `t`, its text, and `v`, the converted value.
"""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection as Connection

from sidecheck.engines.text_formats import keeps_digits
from sidecheck.measures import Kind

_CODE = r"^\s*(\+|-?0\d|\d+[eE]\d+\s*$)"  # +4930, 01067 and 12E3
_FULL_YEAR = r"^\s*(\d{4}|\w+\W+\w+\W+\d{4})"


@dataclass(frozen=True)
class Conversion:
    """One way to read a column."""

    db: Connection
    relation: str
    kind: Kind
    text: str  # SQL, as are the next two
    value: str
    missing: str = "false"  # true where the text only means "no value"

    @property
    def _rows(self) -> str:
        outputs = f"n, {self.text} AS t, {self.value} AS v, {self.missing} AS missing"
        return f"(SELECT {outputs} FROM {self.relation} WHERE {self.text} IS NOT NULL)"

    def _holds(self, test: str, among: str = "true") -> bool:
        ((answer,),) = self.db.execute(f"SELECT {test} FROM {self._rows} WHERE {among}").fetchall()
        return bool(answer)

    def first_row(self, condition: str) -> int | None:
        found = self.db.execute(f"SELECT n FROM {self._rows} WHERE {condition} LIMIT 1").fetchall()
        return int(found[0][0]) if found else None

    def first_unread(self) -> int | None:
        return self.first_row("v IS NULL AND NOT missing")

    def first_changed(self, declared: bool, year: int) -> int | None:
        """The first row that converting would change. A declared type may drop a + or leading zeros."""
        if self.kind == "timestamp":
            # A two-digit year is parsed as 1969 to 2068, so one that lands in the future is suspect.
            wrong_century = f"NOT regexp_matches(t, '{_FULL_YEAR}') AND year(v) > {year + 1}"
            changed = rf"regexp_matches(t, ':\d\d\.\d{{6}}0*[1-9]') OR {wrong_century}"
        elif self.kind == "boolean":
            return None
        else:
            as_c_writes = "printf('%.17g', CAST(v AS DOUBLE)) = t"
            changed = f"NOT ({keeps_digits('t', 'v')} OR {as_c_writes})"
            if not declared:
                changed += f" OR regexp_matches(t, '{_CODE}')"
        return self.first_row(f"v IS NOT NULL AND ({changed})")

    def merges_values(self, among: str = "true") -> bool:
        """Whether two texts, such as 1.1 and 1.10, would become one value."""
        merges = "count(DISTINCT trim(t)) > count(DISTINCT v)"
        return self._holds(merges, f"v IS NOT NULL AND {among}")

    def has_one_format(self) -> bool:
        """Whether all texts are formatted alike. 1.10 and 1.2 are not, and may be version numbers."""
        if self.kind == "integer":
            return True
        if self.kind == "decimal":
            padded = r"bool_or(regexp_matches(t, '\.\d+0$'))"
            uneven = r"count(DISTINCT length(t) - strpos(t, '.')) > 1"
            has_fractions = self.first_row("regexp_matches(t, '[.eE]')")
            has_places = r"regexp_matches(t, '\.\d+$')"
            if not has_fractions or self._holds(f"{padded} AND {uneven}", has_places):
                return False
        return not self.merges_values()

    def has_one_odd_fraction(self) -> bool:
        return self._holds("count(*) FILTER (v <> floor(v)) = 1 AND count(v) > 1")
