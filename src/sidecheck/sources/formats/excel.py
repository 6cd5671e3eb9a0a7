"""Copy a sheet of a workbook as CSV, so that the CSV reader can read it.

Calamine allocates memory for every cell up to the furthest one, and aborts the process if that
fails. So it runs in a separate process with a memory limit.
"""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

from sidecheck.errors import SidecheckError, suggest
from sidecheck.sources import Guide, limits

_WORKER = Path(__file__).with_name("excel_worker.py")


def _unpacked_size(workbook: Path) -> int:
    if not zipfile.is_zipfile(workbook):
        return workbook.stat().st_size
    with zipfile.ZipFile(workbook) as archive:
        return sum(part.file_size for part in archive.infolist())


def export(workbook: Path, target: Path, guide: Guide) -> dict[str, str]:
    """Copies the sheet that is named, or else the visible one with the most cells."""
    size, wanted = _unpacked_size(workbook), guide.options.sheet
    if size > limits.SHEET_BYTES:
        raise SidecheckError(f"it unpacks to over {limits.SHEET_BYTES:,} bytes, the limit.")
    memory = limits.SHEET_MEMORY + limits.SHEET_MEMORY_RATIO * size
    ended = subprocess.run(
        [sys.executable, "-P", _WORKER],
        input=json.dumps([memory, str(workbook), str(target), wanted, guide.verbatim]).encode(),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        capture_output=True,
        check=False,
    )
    if ended.returncode and b"memory" in ended.stderr.lower():
        raise SidecheckError(
            f"a sheet needs more than the limit of {memory // 10**6:,} MB, since a cell lies far "
            "from the others. Delete that cell (Ctrl+End finds it), or set read: {sheet: NAME}."
        )
    if ended.returncode:
        raise SidecheckError("the workbook is damaged.")
    answer = json.loads(ended.stdout)
    if "error" in answer:
        raise SidecheckError(answer["error"])
    if wanted and "choices" in answer:
        raise SidecheckError(f'it has no sheet "{wanted}". {suggest(wanted, answer["choices"])}')
    return {"the sheet": f'"{answer["sheet"]}"'} if answer else {}
