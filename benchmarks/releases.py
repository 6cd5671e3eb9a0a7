"""The last release's code, to time beside today's in the same run."""

import compileall
import shutil
import subprocess
from pathlib import Path

RELEASE, COMMIT = "0.2.0", "fc6ad3e"


def released(folder):
    """Unpack the release into `folder`, and return the start of a command that runs with its code."""
    source = Path(folder, COMMIT)
    if not source.exists():
        packed = Path(folder, "release.tar")
        root = Path(__file__).parents[1]
        subprocess.run(
            ["git", "-C", root, "archive", "--output", packed, COMMIT, "src"], check=True
        )
        shutil.unpack_archive(packed, source)
    for code in (source / "src", Path(__file__).parents[1] / "src"):
        compileall.compile_dir(code, quiet=1)  # otherwise each command would compile it again
    return ["env", f"PYTHONPATH={source}/src"]
