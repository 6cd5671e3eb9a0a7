"""Take out of a profile the values that must not be kept."""

from dataclasses import replace

from sidecheck.baselines.roles import role_of
from sidecheck.checks import Observation, Setup
from sidecheck.measures import Column, Profile


def conceal(profile: Profile, setup: Setup) -> Profile:
    """Only categories keep labels, and only measures and clocks keep numbers."""

    def concealed(name: str, column: Column) -> Column:
        if column.summary is None:
            return column
        role = setup.roles.get(name, "empty")
        if role == "empty":
            role = role_of([Observation(None, profile)], name)
        if column.kind in ("text", "boolean"):
            # Text that is nearly all different has come from another column, whatever this one was.
            flooded = column.summary.distinct > max(25, column.summary.size / 1.2)
            public = role == "category" and column.summary.complete and not flooded
            public = public and not column.summary.traits["address"]
        else:
            public = role in ("measure", "clock", "category")
        if public and name not in setup.sensitive | setup.excluded:
            return column
        return replace(column, summary=column.summary.without_values())

    values = {
        key: {part: found for part, found in value.items() if part != "labels"}
        if isinstance(value, dict)
        else value
        for key, value in profile.values.items()
    }
    columns = {name: concealed(name, column) for name, column in profile.columns.items()}
    return replace(
        profile, columns=columns, values=values, errors=dict.fromkeys(profile.errors, "it failed")
    )
