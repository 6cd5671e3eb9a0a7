"""Every sentence of a finding, as a user reads it, is in sentences.md. Run this file to write it anew.

Each signal is shown by a real fault in a real batch. The other phrases are filled with examples.
"""

import re
import tempfile
from datetime import datetime
from functools import cache
from pathlib import Path
from string import Formatter
from unittest import mock

import numpy as np
import pandas as pd

from shop import day, orders
from sidecheck import DataContract
from sidecheck.reports import guesses, say, wording

FILE = Path(__file__).with_name("sentences.md")
HOURS = pd.Timedelta(hours=1)
RULES = """
metrics:
  revenue: {sql: sum(amount), by: store}
"""


def shop(n):
    rows, random = orders(n), np.random.default_rng(n)
    return rows.assign(
        ticket=100_000 + 1000 * n + np.arange(len(rows)),
        till=[f"T{number:04}" for number in random.integers(0, 5, len(rows)) * 1111],
        height=random.normal(170, 8, len(rows)).round(1),
        note=[f"Parcel {number} of the day" for number in random.integers(0, 10**6, len(rows))],
    )


def meters(n):
    """A panel of running totals, read every three hours."""
    daily = np.random.default_rng(0).lognormal(3, 0.7, 40)
    noise = np.random.default_rng(n).normal(0, 0.2, 40)
    times = pd.Timestamp(day(n)) + np.arange(40) % 8 * 3 * HOURS
    names = [f"M{number:03}" for number in range(40)]
    return pd.DataFrame(
        {"meter": names, "read_at": times, "kwh": (daily * (50 + n + noise)).round(1)}
    )


def changed(column, change, share=1):
    def damage(rows):
        some = np.random.default_rng(1).permutation(len(rows)) < max(1, share * len(rows))
        return rows.assign(**{column: rows[column].mask(some, change(rows[column]))})

    return damage


def in_kiel(column, change):
    return lambda f: f.assign(**{column: f[column].mask(f.store == "Kiel", change(f[column]))})


def shuffled(column):
    return lambda f: f.assign(**{column: np.random.default_rng(2).permutation(f[column])})


OF_THE_SHOP = {
    "A third of the rows come": lambda f: f.sample(frac=0.33, random_state=0),
    "The load stops at noon": lambda f: f.head(len(f) // 3),
    "The load starts in the evening": lambda f: f.tail(len(f) // 3),
    "The batch is loaded twice": lambda f: pd.concat([f, f]),
    "Amounts come in cents": changed("amount", lambda v: (v * 100).round()),
    "One amount is absurd": changed("amount", lambda v: 48211.5, 0),
    "One height has lost its digits": changed("height", lambda v: 1.7, 0),
    "Some amounts are negative": changed("amount", lambda v: -v, 0.02),
    "Amounts are rounded": changed("amount", lambda v: v.round()),
    "Amounts are capped": changed("amount", lambda v: v.clip(upper=30)),
    "Weights have a minimum": changed("weight", lambda v: v.clip(lower=3.5)),
    "Some amounts are 0": changed("amount", lambda v: 0, 0.2),
    "Some weights are placeholders": changed("weight", lambda v: -9999, 0.02),
    "Some heights are nines": changed("height", lambda v: 9999, 0.02),
    "A scale is stuck": changed("weight", lambda v: 3.217),
    "More ratings are missing": changed("rating", lambda v: None, 0.4),
    "One store's amounts are a tenth": in_kiel("amount", lambda v: v / 10),
    "One store has no ratings": in_kiel("rating", lambda v: None),
    "Weights are joined to the wrong orders": shuffled("weight"),
    "Shelves are joined to the wrong products": shuffled("shelf"),
    "A store is missing": lambda f: f[f.store != "Hamburg"],
    "A till is missing": lambda f: f.assign(till=f.till.replace("T1111", "T2222")),
    "A store is renamed": changed("store", lambda v: v.replace("Munich", "München")),
    "Stores are in capitals": changed("store", lambda v: v.str.upper(), 0.1),
    "Stores are not known": changed("store", lambda v: "N/A", 0.1),
    "Some tickets gain a digit": changed("ticket", lambda v: v * 10, 0.05),
    "Order numbers repeat": changed("order_no", lambda v: v.iloc[0], 0.02),
    "Order numbers are in lower case": changed("order_no", lambda v: v.str.lower(), 0.3),
    "Notes are cut off": changed("note", lambda v: v.str[:10]),
    "Notes are padded": changed("note", lambda v: v + " ", 0.05),
    "Notes keep their quotes": changed("note", lambda v: '"' + v + '"'),
    "Notes are wrongly decoded": changed("note", lambda v: v + "Ã©", 0.1),
    "The clock is five hours behind": changed("ordered_at", lambda v: v - 5 * HOURS),
    "Times lose their hours": changed("shipped_at", lambda v: v.dt.normalize()),
    "Some parcels left long ago": changed("shipped_at", lambda v: v - 5000 * HOURS, 0.1),
    "Amounts come as text": lambda f: f.astype({"amount": str}),
    "A column is renamed": lambda f: f.rename(columns={"shelf": "shelf_no"}),
    "An earlier batch comes again": lambda f: shop(18),
}
OF_THE_METERS = {
    "All meters jump": changed("kwh", lambda v: v * 1.2),
    "A meter is reset": changed("kwh", lambda v: v / 50, 0),
    "One reading of the day is missing": lambda f: f[f.read_at.dt.hour != 12],
}
EXAMPLES = {
    **dict.fromkeys(["value", "usual", "bound"], "4.3%"),
    **{"limits": "at most 2%", "and_limit": ", and at most 2%"},
    **dict.fromkeys(["column", "key", "name"], "amount"),
    **dict.fromkeys(["contract", "parent", "other"], "payments"),
    **dict.fromkeys(["period", "first", "last", "periods"], "2024-01-22"),
    **dict.fromkeys(["check", "rule"], "range"),
    **dict.fromkeys(["error", "why", "text"], "(the reason)"),
    **{"seen": "4.3% of values are null", "by": "store", "portion": "All", "label": "Kiel"},
    **{"sql": "sum(amount)", "expect": "amount > 0", "regex": r"ORD-\d+", "within": "48h"},
    **{"kind": "text", "expected": "decimal", "unit": "seconds", "file": "validators/orders.py"},
    **{"which": "last", "side": "after", "usual_side": "before", "edge": "end", "signal": "median"},
    **{"aspect": "the separator", "change": "", "guess": "", "below": "", "line": 14},
}
BY_FORMAT = {
    **dict.fromkeys(["list", "few", "labels", "New", "Lost", "clauses"], ("Bonn", "Kiel")),
    **dict.fromkeys(["share", "brief", "exact"], 0.32),
    **dict.fromkeys(["time", "%Y-%m-%d %H:%M"], datetime(2024, 1, 22, 6)),
    **{"between": (1, 50), "bounds": {"min": 1}, "days": [datetime(2204, 1, 1)], "like": None},
    **dict.fromkeys(["quoted", "label"], "Kiel"),
}


OF_A_CHECK = {
    "batch": {"ran": 2, "name": "orders", "last": "2024-01-21"},
    "digits": {"value": "7"},
    "drift": {"limit": 0.25, "name": "psi", "before": 33},
    "form": {"now": '";"', "before": '","', "lines": ["line 14 has 9 fields"]},
    "freshness": {"value": "60 h", "column": "updated_at"},
    "history": {"then": 400},
    "key": {"key": "order_no"},
    "labels.distinct": {"value": "900"},
    "level": {"value": "3,300"},
    "lineage": {"names": ["payments"], "first": "(the first stage)", "below": "(and those below)"},
    "metric": {"value": "997"},
    "null_share": {"before": 0.02},
    "place": {"share": 0.94, "last": "2024-01-24"},
    "precision": {"value": "multiples of 100", "usual": "2 decimal places"},
    "query": {"name": "adds_up", "most": 5},
    "references": {"key": "order_no", "rule": "references"},
    "rows": {"most": 400},
    "rule": {"signals": ["the median", "the total"]},
    "segments": {"value": "99"},
    "stages": {"value": "0.5"},
    "stray_rows": {"column": "ordered_at"},
    "timing.missing times": {"missing": 1, "slots": 24},
    "timing.part": {"first": 6},
    "timing.reach back": {"value": "200 days"},
    "timing.shift": {"value": "5 h"},
}


def example(key):
    facts = {"seen": example(key.removesuffix(".usual"))} if key.count(".") > 1 else {}
    for _, name, form, _ in Formatter().parse(wording.PHRASES[key]):
        if name:
            facts.setdefault(name, BY_FORMAT.get(form, 12 if form else EXAMPLES.get(name, 12)))
    for start, own in OF_A_CHECK.items():
        facts |= own if key.startswith(start) else {}
    return str(say(key, **facts))


def faults(table, damages, rules=""):
    with tempfile.TemporaryDirectory() as folder:
        DataContract.fit("t", {day(n): table(n) for n in range(21)}).save(folder)
        path = Path(folder, "contracts/t.yaml")
        path.write_text(path.read_text() + rules)
        contract = DataContract.fit("t", {day(n): table(n) for n in range(21)}, project=folder)
        contract.save(folder)
        for title, damage in damages.items():
            report = contract.validate(damage(table(21)), day(21), record=False)
            yield f"\n### {title}\n"
            yield from dict.fromkeys(f"- {finding.message}" for finding in report.failures)


@cache
def sentences():
    spoken, spell = set(), wording.Phrase.__str__

    def noted(phrase):
        spoken.add((phrase.key, spell(phrase)))
        return spell(phrase)

    with mock.patch.object(wording.Phrase, "__str__", noted):
        real = "\n".join([*faults(shop, OF_THE_SHOP, RULES), *faults(meters, OF_THE_METERS)])
    shown = {key for key, text in spoken if text in real}
    others = [f"- `{key}`: {example(key)}" for key in wording.PHRASES if key not in shown]
    questions = [text for own in guesses.GUESSES.values() for _, text in own if text not in real]
    return "\n".join(
        [
            "# The sentences of findings\n\n## Faults in a shop's orders, and in meter readings",
            real,
            "\n## The other phrases, with examples for their facts\n",
            *others,
            *(f"- {text}" for text in questions),
            "",
        ]
    )


def test_the_file_holds_every_sentence():
    assert FILE.read_text(encoding="utf-8") == sentences()


def test_every_fault_has_a_finding():
    assert "\n\n\n" not in sentences()


def test_no_sentence_has_a_number_that_nobody_can_act_on():
    assert not re.search(r"spreads|\d\.\d+ rows|\b0% of rows|: only 0%", sentences())


def test_a_guess_belongs_to_a_phrase():
    assert guesses.GUESSES.keys() <= wording.PHRASES.keys()


if __name__ == "__main__":
    FILE.write_text(sentences(), encoding="utf-8")
