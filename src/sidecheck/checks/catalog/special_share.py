from sidecheck.checks.check import Case, Evidence, Examined, Limits
from sidecheck.checks.signals import TELLTALE, learned, share_of, trait_share
from sidecheck.detection import models, thresholds
from sidecheck.measures import Profile, measure
from sidecheck.measures.profile import NUMBERS

_INFINITE = 1e150


def _examine(case: Case[Limits], profile: Profile) -> Examined:
    name, column = case.column, profile.columns[case.column]
    summary, usual = column.summary, case.setup.reference.get(name)
    if summary:
        # "None" can be a real word and 1970-01-01 a birthday, so one of them is weaker evidence
        # than a -9999.
        is_old = column.kind == "timestamp" and usual and usual.quantiles and usual.ends[0] < 0
        rows_with_one = round(summary.traits.get("placeholder", 0) * (profile.rows - column.nulls))
        are_the_first_few = rows_with_one > 1 and not case.past("placeholder").any()
        may_be_meant = is_old or (column.kind == "text" and not are_the_first_few)
        model = models.defects("placeholder") if may_be_meant else TELLTALE
        signal = trait_share(name, summary, "placeholder", model, limits=case.settings.limits)
        # placeholders are counted on all rows
        yield signal._replace(size=profile.rows - column.nulls)
    if summary and column.kind in NUMBERS:
        yield trait_share(name, summary, "nines", models.defects("nines"))
        # Where 0 is a usual value, as in daily rainfall, its share varies naturally.
        kind = "zero" if case.usual("zero", 0) < thresholds.STRAY_ZEROS else "usual zero"
        yield trait_share(name, summary, "zero", models.defects(kind))
        if usual and usual.traits.get("negative"):  # a first negative value is left to `range`
            yield trait_share(
                name, summary, "negative", models.share("sign", "both"), cause="outliers"
            )
    if column.kind == "decimal":
        rows = measure.outside(name, -_INFINITE, _INFINITE)
        yield share_of("infinite", column.infinite, profile.rows, TELLTALE, rows)


def _why(evidence: Evidence) -> str | None:
    # 0 may be a real value, such as Monday
    is_calendar = evidence.role == "clock" and evidence.kind in NUMBERS
    return None if is_calendar or evidence.kind in (None, "boolean") else ""


CHECK = learned(
    "special_share",
    "completeness",
    'Placeholders such as -999 or "N/A", zeros, negatives and infinities are as rare as usual.',
    _examine,
    _why,
    cause="placeholder",
)
