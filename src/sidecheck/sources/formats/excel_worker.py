"""The process that copies a sheet as CSV. It imports nothing of Sidecheck, to start quickly."""

import csv
import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum


def _limit_memory(size: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limits, or a lower one is set
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def _text(value: object, verbatim: bool) -> str:
    if isinstance(value, CellError):
        return value.value
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    doubtful = repr(value)[-4:-3] == "." and not verbatim  # pad 1.234, or it could be read as 1,234
    return f"{value!r}0" if doubtful else repr(value)


def _export(workbook: str, target: str, wanted: str | None, verbatim: bool) -> dict[str, Any]:
    with Path(workbook).open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        if wanted and wanted not in book.sheet_names:
            return {"choices": book.sheet_names}
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [wanted] if wanted else visible
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
    with Path(target).open("w", encoding="utf-8", newline="") as copy:
        if sheet is None or not sheet.height:
            return {}
        writer = csv.writer(copy, lineterminator="\n")
        for row in sheet.iter_rows(preserve_errors=True):
            is_blank = len(row) > 1 and row.count("") == len(row)
            writer.writerow([] if is_blank else [_text(value, verbatim) for value in row])
    return {"sheet": sheet.name}


if __name__ == "__main__":
    memory, *arguments = json.load(sys.stdin)
    _limit_memory(memory)
    try:
        answer = _export(*arguments)
    except CalamineError as error:
        answer = {"error": str(error)}
    json.dump(answer, sys.stdout)
