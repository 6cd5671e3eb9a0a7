"""Tell people and secrets from true categories, by a value's form and by a column's heading."""

import re
from collections.abc import Collection

_LONGEST_LABEL = 60
_MOST_WORDS = 6
_MOST = 0.6  # of a column's labels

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
_PARTICLES = {"van", "von", "de", "der", "da", "del", "di", "la", "le", "bin", "al"}

# The last word of a heading says what it holds, unless it is one that only says how.
_HOW = {"no", "nr", "num", "number", "code", "ref", "name", "hash", "value"}
_SECRETS = set(
    "password passwd pwd pin cvv token secret credential apikey card pan iban ssn passport".split()  # noqa: SIM905
)
_PEOPLE = set(
    """id uid uuid guid key name firstname lastname surname username fullname nickname email mail phone
    telephone tel fax mobile msisdn address street ip login user account acct customer client patient
    employee staff member person contact author owner manager agent doctor physician nurse teacher
    student driver rider passenger guest buyer seller sender recipient assignee reporter reviewer
    approver cashier clerk officer rep salesperson technician by comment note""".split()  # noqa: SIM905
)
_CODES = {"zip", "zipcode", "postal", "postcode", "plz", "code", "sku"}
_THINGS = set(
    """country nation state province region county district borough city town market station airport
    store shop branch hotel product item brand model category class type kind status stage channel
    department currency language colour color method reason plan""".split()  # noqa: SIM905
)


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+|\d+", " ", heading).lower()
    return [
        word if word in _THINGS | _PEOPLE else word.removesuffix("s") for word in spaced.split()
    ]


def _subject(heading: str) -> str:
    words = _words(heading) or [""]
    if words[-1] in _HOW and len(words) > 1 and words[-2] in _THINGS | _PEOPLE | _SECRETS:
        return words[-2]
    return words[-1]


def heads_secrets(heading: str) -> bool:
    return _subject(heading) in _SECRETS or _words(heading)[-2:] in (
        ["api", "key"],
        ["access", "key"],
    )


def heads_people(heading: str) -> bool:
    """Thirty first names look exactly like thirty product lines, and only a heading tells."""
    return _subject(heading) in _PEOPLE | _SECRETS


def heads_things(heading: str) -> bool:
    return _subject(heading) in _THINGS


def heads_codes(heading: str) -> bool:
    return not _CODES.isdisjoint(_words(heading)[-1:])


def is_secret(text: str) -> bool:
    return _SECRET_FORM.search(text) is not None


def is_personal(label: str) -> bool:
    """No true category has this form."""
    if len(label) > _LONGEST_LABEL or len(label.split()) > _MOST_WORDS or is_secret(label):
        return True
    return _PERSONAL_FORM.search(label) is not None and not _DATE.fullmatch(label)


def is_like_a_name(label: str) -> bool:
    """Such as "Ana Silva", "SILVA, Ana", "A. Silva" or "ana.silva". So is "New York"."""
    if re.fullmatch(r"[^\W\d_]+\.[^\W\d_]{2,}", label):
        return True
    parts = [part for part in label.replace(",", " ").split() if part not in _PARTICLES]
    are_words = all(re.fullmatch(r"[^\W\d_]+([.'’-][^\W\d_]*)*", part) for part in parts)  # noqa: RUF001
    is_model = bool(parts) and len(parts[-1]) == 1
    return (
        2 <= len(parts) <= 4 and are_words and all(p[0].isupper() for p in parts) and not is_model
    )


def are_personal(heading: str, labels: Collection[str]) -> bool:
    """In doubt they are, which costs only their names: they are still watched by their marks."""
    if heads_people(heading) or sum(map(is_personal, labels)) > (1 - _MOST) * len(labels):
        return True
    return not heads_things(heading) and sum(map(is_like_a_name, labels)) > _MOST * len(labels)
