"""Write a contract's rules for another tool."""

from typing import Literal

from sidecheck.baselines import Baseline
from sidecheck.contracts import Contract
from sidecheck.errors import SidecheckError
from sidecheck.interop.exporting import expectations, odcs, schemas
from sidecheck.interop.exporting.portable import portable


def export(
    contract: Contract,
    baseline: Baseline,
    to: Literal["gx", "pandera", "odcs"],
    data: str | None = None,
) -> tuple[str, list[str]]:
    """The text, and the rules that have no equivalent."""
    source = portable(contract, baseline)
    if to == "odcs":
        return odcs.write(source, data), source.left
    if data:
        raise SidecheckError("--data is for --to odcs only.")
    return (expectations if to == "gx" else schemas).write(source), source.left
