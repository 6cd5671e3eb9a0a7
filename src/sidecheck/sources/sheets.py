"""Copy a sheet of a workbook as CSV, one line a row, so that both are read alike."""

import csv
import zipfile
from pathlib import Path

from python_calamine import CalamineWorkbook, CellError, SheetVisibleEnum

from sidecheck.errors import SidecheckError, suggest
from sidecheck.sources import limits


def _text(value: object, verbatim: bool) -> str:
    if isinstance(value, CellError):
        return value.value
    if not isinstance(value, float):
        return str(value)
    if value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    doubtful = repr(value)[-4:-3] == "." and not verbatim  # 1.234 might be 1,234
    return f"{value!r}0" if doubtful else repr(value)


def export(
    workbook: Path, target: Path, wanted: str | None, verbatim: bool = False
) -> dict[str, str]:
    """Copies the sheet that is named, or else the visible one with the most cells."""
    if zipfile.is_zipfile(workbook):
        with zipfile.ZipFile(workbook) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.SHEET_BYTES:
                raise SidecheckError(f"it unpacks to over {limits.SHEET_BYTES:,} bytes, the limit.")
    with (
        workbook.open("rb") as stream,
        CalamineWorkbook.from_filelike(stream) as book,
    ):
        if wanted and wanted not in book.sheet_names:
            raise SidecheckError(f'it has no sheet "{wanted}". {suggest(wanted, book.sheet_names)}')
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = [wanted] if wanted else visible
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
        with target.open("w", encoding="utf-8", newline="") as copy:
            if sheet is None or not sheet.height:
                return {}
            limits.check_width(sheet.width)
            rows = (
                [_text(v, verbatim) for v in row] for row in sheet.iter_rows(preserve_errors=True)
            )
            csv.writer(copy, lineterminator="\n").writerows(rows)
    return {"the sheet": f'"{sheet.name}"'}
