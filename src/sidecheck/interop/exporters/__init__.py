"""Write a contract's rules for another tool."""

from typing import Literal

from sidecheck.contract import Contract
from sidecheck.contract.baseline import Baseline
from sidecheck.errors import SidecheckError
from sidecheck.interop.exporters import great_expectations, odcs, pandera
from sidecheck.interop.exporters.rules import fixed_rules


def export(
    contract: Contract,
    baseline: Baseline,
    to: Literal["gx", "pandera", "odcs"],
    data: str | None = None,
) -> tuple[str, list[str]]:
    """The exported text, and notes on the rules that have no equivalent."""
    source = fixed_rules(contract, baseline)
    if to == "odcs":
        return odcs.write(source, data), source.skipped
    if data:
        raise SidecheckError("--data is for --to odcs only.")
    write = great_expectations.write if to == "gx" else pandera.write
    return write(source), source.skipped
