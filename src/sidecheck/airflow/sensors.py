"""Sensors that wait for a contract's reports. Between pokes, they hold no worker slot."""

import os
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseSensorOperator

from sidecheck.errors import SidecheckError

if TYPE_CHECKING:
    from sidecheck.store import Store


class ContractSensor(BaseSensorOperator):
    def __init__(
        self,
        *,
        contract: str,
        project: str | os.PathLike[str],
        mode: str = "reschedule",
        **arguments: Any,
    ) -> None:
        super().__init__(mode=mode, **arguments)
        self.contract, self.project = contract, Path(project).absolute()

    def missing(self, store: "Store") -> str | None:
        """A sentence that says what is still awaited, or None if the wait is over."""
        raise NotImplementedError

    def poke(self, context: Any) -> bool:
        from sidecheck import DataContract, StoreError

        store = DataContract.load(self.project, self.contract).store  # a wrong name fails at once
        try:
            missing = self.missing(store)
        except StoreError as error:
            missing = str(error)
        if missing:
            self.log.info("Waiting. %s", missing)
        return not missing


class PassingBatchSensor(ContractSensor):
    """Waits until a contract's newest batch has passed, and did so at most `within` ago."""

    def __init__(self, *, within: timedelta, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.within = within

    def missing(self, store: "Store") -> str | None:
        from sidecheck.store import database, lineage, reports

        if not (found := reports.latest(store, self.contract)):
            return f"{self.contract} has no batch on record."
        [last] = lineage.delivered(store, self.contract, found.report.id)
        if last.status == "passed" and last.recorded_at >= database.now() - self.within:
            return None
        return f"{self.contract} {last.period}: {last.status}, at {last.recorded_at:%F %R} UTC."


class AncestorsSensor(ContractSensor):
    """Waits until every ancestor of a contract has a delivery newer than the contract's own."""

    def missing(self, store: "Store") -> str | None:
        from sidecheck.store import lineage

        if not (own := lineage.delivered(store, self.contract)):
            return None  # ancestors are known only after the first delivery
        if not (ancestors := lineage.graph(store).ancestors(self.contract)):
            raise SidecheckError(
                f"{self.contract} has no ancestors on record. Watch the stages above it, or name "
                "them with parents=[...]."
            )
        stale = []
        for name in ancestors:
            theirs = lineage.delivered(store, name)
            if not theirs or theirs[0].recorded_at <= own[0].recorded_at:
                stale.append(name)
        return f"Not newer than {self.contract}: {', '.join(stale)}." if stale else None
