"""The command compare."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sidecheck.cli.console import FAILED, NOT_CHECKED, Project, app, existing, show_outline
from sidecheck.errors import SidecheckError
from sidecheck.reports.outline import OutlineItem

if TYPE_CHECKING:
    from sidecheck.warehouse.compare.comparison import Comparison

Format = Literal["text", "markdown", "json"]
_CODES = {"differs": FAILED, "not compared": NOT_CHECKED}
_MOST_SUGGESTED = 12


def _expectations(names: Sequence[str], file: Path | None) -> list[str]:
    from sidecheck.warehouse.compare.comparison import expectations_in
    from sidecheck.yaml_files import read_text

    return [*names, *(expectations_in(read_text(file)) if file else ())]


def _is_a_contract(name: str, project: Path) -> bool:
    """Whether an argument names a contract.

    A mistyped name counts, so that the error suggests the right one.
    """
    if not re.fullmatch(r"\w[\w.-]*", name):
        return False
    if (project / "contracts" / f"{name}.yaml").exists():
        return True
    return "." not in name and not Path(name).exists()


def _print(found: Sequence["Comparison"], unused: Sequence[str], form: Format) -> None:
    from sidecheck.warehouse.compare import markdown, wording

    if form == "json":
        typer.echo(json.dumps([own.to_dict() for own in found], allow_nan=False))
    elif form == "markdown":
        typer.echo(markdown.comment(found, unused).encode())  # in UTF-8, whatever the locale
    else:
        for comparison in found:
            show_outline(wording.outline(comparison))
        if unused:
            show_outline([OutlineItem(0, "yellow", wording.unused(unused))])
        if 0 < len(names := wording.to_expect(found)) <= _MOST_SUGGESTED:
            options = " ".join(f"--expect {shlex.quote(name)}" for name in names)
            show_outline([OutlineItem(0, "dim", f"If this is meant, add: {options}")])


@app.command()
def compare(
    base: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A contract, or else a source. With --dbt, the connection."
        ),
    ],
    candidate: Annotated[
        str | None,
        typer.Argument(help="A table of the same database, CONNECTION#table, or any source."),
    ] = None,
    dbt: Annotated[
        Path | None, typer.Option(help="A dbt project, to compare all that is built in --schema.")
    ] = None,
    schema: Annotated[
        str | None, typer.Option(help="The schema in which the pull request was built.")
    ] = None,
    form: Annotated[
        Format, typer.Option("--format", help="Use markdown for a pull request's comment.")
    ] = "text",
    expect: Annotated[
        list[str] | None,
        typer.Option(
            help="A column that is meant to differ, added-rows, lost-rows or repeated-rows."
        ),
    ] = None,
    expect_from: Annotated[
        Path | None, typer.Option(help='A file with lines such as "sidecheck expect sales:total".')
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A column to leave out, such as the time of a load.")
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(help="A column to match rows by. By default, the contract's."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(help="A source in place of the contract's own.")
    ] = None,
    time_column: Annotated[str | None, typer.Option(help="The column that dates a row.")] = None,
    period: Annotated[
        str | None, typer.Option(help="Only these rows, such as 2024-02-01..2024-02-07.")
    ] = None,
    overlap: Annotated[
        bool, typer.Option("--overlap", help="Only the time that both sides cover.")
    ] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="By what share decimals may differ. By default, 1e-12."),
    ] = None,
    project: Project = Path(),
) -> None:
    """Show how a changed version of a table differs from it.

    Exits with 1 if they differ, and 2 if they could not be compared. Nothing is recorded.
    """
    from sidecheck.engines.matching import TOLERANCE
    from sidecheck.project import Project as Home
    from sidecheck.warehouse.compare import builds, tables
    from sidecheck.warehouse.compare.comparison import Names
    from sidecheck.warehouse.compare.sides import Options

    home, expected = Home(existing(project)), Names(_expectations(expect or [], expect_from))
    tolerance = TOLERANCE if tolerance is None else tolerance
    options = Options(
        key or [], time_column, period, overlap, tolerance, expected, Names(ignore or [])
    )
    if dbt or schema:
        if not (dbt and schema) or candidate or against or key or time_column:
            raise SidecheckError(
                "Write it as: sidecheck compare --dbt DIR CONNECTION --schema SCHEMA. "
                "Each model's base, key and time column come from its contract."
            )
        found = builds.compare_all(home, dbt, base, schema, options)
    elif candidate is None:
        raise SidecheckError("Name a candidate too, as in: sidecheck compare orders pr_42.orders")
    elif against or _is_a_contract(base, project):
        found = [tables.with_contract(home, base, candidate, options, against)]
    else:
        found = [tables.without_contract(home, base, candidate, options)]
    _print(found, expected.unused(found), form)
    raise typer.Exit(max(_CODES.get(comparison.status, 0) for comparison in found))
