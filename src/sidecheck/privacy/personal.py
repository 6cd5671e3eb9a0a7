"""Tell personal data and secrets from ordinary categories, by values' forms and columns' names."""

import re
from collections.abc import Collection
from functools import cache
from itertools import pairwise

from sidecheck.measures.marks import folded
from sidecheck.measures.measure import PLACEHOLDER_WORDS

_LONGEST_LABEL = 60
_MOST_WORDS = 6
_MOST = 0.6  # the share of a column's labels that counts as most of them

_SECRET_FORM = re.compile(
    r"""
      \b\d{4}([ -])\d{4,6}\1\d{4,5}\b               # a card
    | \b[A-Z]{2}\d\d(\ ?[A-Z0-9]{4}){3,}            # a bank account
    | \b\d{3}-\d\d-\d{4}\b                          # a social security number
    | (?i:\b(sk|pk|rk|key|api|tok|token|secret|ghp|xox[abp]|bearer)[-_ ]\S{8,}) | \beyJ\S{10,}
    """,
    re.VERBOSE,
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}|\d+ ?- ?\d+000")
_PERSONAL_FORM = re.compile(
    r"""
      \S@\S | ://                                   # a mail address or a link
    | (\d[ ()./+-]{0,2}){7}                         # a phone or account number
    | \b\d{1,3}(\.\d{1,3}){3}\b | ([0-9a-fA-F]{1,4}:){3}   # a network address
    | (?=[A-Za-z+/]*\d[A-Za-z+/]+\d)[A-Za-z0-9+/]{10,}     # a token of mixed letters and digits
    | ([a-z]{1,2}[A-Z]+){4}                         # or of mixed case
    | [*xX•]{3,}[ -]?\d{4}                          # a card's last digits
    | ^(?i:dr|mr|mrs|ms|miss|prof|herr|frau|mme|sr|sra)\b\.?\ \w
    | ^\d+\w?\ .*\b(?i:street|st|road|rd|avenue|ave|lane|drive)\b
    """,
    re.VERBOSE,
)
_ANSWER = re.compile(r"(?i)(yes|no|true|false)\b.*|[yn]|([<>]=? ?\d+|\d+ ?- ?\d+|\d+\+) ?[a-z%]*")
_PARTICLES = {"van", "von", "de", "der", "da", "del", "di", "la", "le", "bin", "al"}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PASSWORD = re.compile("pass(word|wd|phrase|code|wort)")  # no other word has these inside it
_SECRETS = _set(
    "password pwd pin cvv cvc token secret credential apikey card pan iban ssn passport"
)
# these mean a secret when "key" follows
_KEYS = _set("api access private secret ssh license licence")
_CONTACTS = _set("id uid uuid guid email phone telephone tel fax msisdn ip")
_PEOPLE = _CONTACTS | _set(
    """name firstname lastname surname username fullname nickname mail mobile address street login
    user account acct customer client patient employee staff member person contact author owner
    manager agent doctor physician surgeon nurse teacher student driver rider passenger guest buyer
    seller sender recipient assignee reporter reviewer approver cashier clerk officer rep salesperson
    technician comment note"""
)
# these count only as the last word: approved_by, but not sold_by_weight
_ONLY_LAST = _set("by key")
# suffixes that leave the subject unchanged
_HOW = _set("no nr num number code ref name hash value")
_CODES = _set("zip zipcode postal postcode plz code sku")
_THINGS = _set(
    """country nation state province region county district borough city town market station airport
    store shop branch hotel product item brand model category class type kind status stage channel
    department currency language colour color method reason plan"""
)
# After a person or a secret, these show that the column only describes it, as customer_segment does.
_TRAITS = _THINGS | _set(
    """segment group tier level role gender sex age source origin format platform os network symbol
    strength priority severity flag verified count total amount length attempt rate score rating"""
)
_PAY = _set("salary wage compensation remuneration pension gehalt lohn salaire salario sueldo")
_EARNINGS = _set("income earning pay bonus")  # a firm has these too
_STATISTICS = _set("avg average mean median sum count")
_BIRTH = _set("dob birth birthdate birthday born")
_KNOWN = _SECRETS | _KEYS | _PEOPLE | _ONLY_LAST | _HOW | _TRAITS | _PAY | _EARNINGS | _BIRTH
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_\d]+")
_SHORTEST_PART = 4  # in letters; with shorter parts, "panel" and "valid" would be split


def _singular(word: str) -> str:
    for form in (word, word.removesuffix("es"), re.sub("ies$", "y", word)):
        if form in _KNOWN:
            return form
    return word.removesuffix("s")


def _parts(word: str) -> list[str]:
    """Split two known words that are run together, as in DOCTORNAME."""
    if _singular(word) not in _KNOWN:
        for cut in range(_SHORTEST_PART, len(word) - 1):
            first, second = word[:cut], _singular(word[cut:])
            if first in _KNOWN and second in _KNOWN:
                return [first, second]
    return ["password" if _PASSWORD.search(word) else _singular(word)]


@cache
def _words(heading: str) -> tuple[str, ...]:
    """The words of a column's name, in lower case and in the singular."""
    words: list[str] = []
    for word in _BETWEEN_WORDS.sub(" ", heading).lower().split():
        words += _parts(word)
    return tuple(words)


def _subject(heading: str) -> str:
    """The word that says what a column holds: the last one, unless that is a suffix such as "no"."""
    words = _words(heading) or ("",)
    if words[-1] in _HOW and len(words) > 1 and words[-2] in _THINGS | _PEOPLE | _SECRETS | {"key"}:
        return words[-2]
    return words[-1]


def _mentions(heading: str, wanted: Collection[str]) -> bool:
    """Whether the name has a wanted word, and no later word that makes it a mere attribute."""
    words = _words(heading)
    for place, word in enumerate(words):
        is_a_things_name = word == "name" and not _THINGS.isdisjoint(words[:place])
        if word in wanted and not is_a_things_name and _TRAITS.isdisjoint(words[place + 1 :]):
            return True
    return False


def heads_secrets(heading: str) -> bool:
    has_key = any(first in _KEYS and second == "key" for first, second in pairwise(_words(heading)))
    return _mentions(heading, _SECRETS) or (has_key and _mentions(heading, {"key"}))


def _ends_in_a_person(heading: str) -> bool:
    return _subject(heading) in _PEOPLE | _SECRETS | _ONLY_LAST


def heads_peoples_numbers(heading: str) -> bool:
    """Whether a column of whole numbers has a name that suggests they identify people.

    Most names that only start with a person, such as account_balance, are amounts.
    """
    numbers = (_CONTACTS | _SECRETS) - {"card", "token"}  # card_spend and token_price are amounts
    return _ends_in_a_person(heading) or _mentions(heading, numbers)


def heads_pay(heading: str, rows_are_named: bool) -> bool:
    words = _words(heading)
    wanted = _PAY | _EARNINGS if rows_are_named else _PAY
    return not wanted.isdisjoint(words) and _STATISTICS.isdisjoint(words)


def heads_births(heading: str) -> bool:
    return not _BIRTH.isdisjoint(_words(heading))


def heads_things(heading: str) -> bool:
    return _subject(heading) in _THINGS


def heads_codes(heading: str) -> bool:
    return not _CODES.isdisjoint(_words(heading)[-1:])


def is_secret(text: str) -> bool:
    return _SECRET_FORM.search(text) is not None


def is_personal(label: str) -> bool:
    """Whether a label looks like personal data or free text, and not like a category."""
    if len(label) > _LONGEST_LABEL or len(label.split()) > _MOST_WORDS or is_secret(label):
        return True
    return _PERSONAL_FORM.search(label) is not None and not _DATE.fullmatch(label)


def is_like_a_name(label: str) -> bool:
    """Whether a label looks like "Ana Silva", "SILVA, Ana" or "ana.silva". "New York" does too."""
    if re.fullmatch(r"[^\W\d_]+\.[^\W\d_]{2,}", label):
        return True
    parts = [part for part in label.replace(",", " ").split() if part not in _PARTICLES]
    are_words = all(re.fullmatch(r"[^\W\d_]+([.'’-][^\W\d_]*)*", part) for part in parts)  # noqa: RUF001
    is_model = bool(parts) and len(parts[-1]) == 1
    return (
        2 <= len(parts) <= 4 and are_words and all(p[0].isupper() for p in parts) and not is_model
    )


def _is_an_answer(label: str) -> bool:
    """Whether a label is like "Yes" or "31-35 mph", and so cannot be a person's name."""
    return folded(label) in PLACEHOLDER_WORDS or _ANSWER.fullmatch(label.strip()) is not None


def are_personal(heading: str, labels: Collection[str]) -> bool:
    """Whether a column's labels should be withheld as personal.

    If in doubt, they are. That costs little, since they are still monitored by their marks. Thirty
    first names look exactly like thirty product lines, so often only the column's name can tell.
    """
    if _ends_in_a_person(heading) or heads_secrets(heading):
        return True
    if _mentions(heading, _PEOPLE) and sum(map(_is_an_answer, labels)) <= _MOST * len(labels):
        return True
    if sum(map(is_personal, labels)) > (1 - _MOST) * len(labels):
        return True
    return not heads_things(heading) and sum(map(is_like_a_name, labels)) > _MOST * len(labels)
