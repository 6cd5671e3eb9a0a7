"""Temporary folders, which may hold copies of rows and so must not outlive their process.

A folder is removed at the end of its block, and when a command is terminated. Its process holds a
lock in it, which the system frees however the process ends. So a folder whose lock is free was
left by a process that was killed, and `sweep` removes it.
"""

import atexit
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import BinaryIO

_PREFIX = ".sidecheck-scratch-"  # the dot makes readers of the parent folder skip it
_LOCK, _CONTENT = "lock", "content"
_TRIES = 5  # attempts to remove a folder in which another thread is still making files
_PATIENCE = 1  # seconds

_owners: dict[Path, int] = {}  # each folder's process id, since a forked child inherits this dict


def _lock(file: BinaryIO, wait: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


def _pointer(home: Path) -> Path:
    """The path of the symlink in the system's temporary folder by which `sweep` finds this folder."""
    return Path(tempfile.gettempdir(), home.name)


def _remove(home: Path) -> None:
    """Remove a folder. The lock and the link go last, so that an interrupted removal can resume."""
    for _ in range(_TRIES):
        shutil.rmtree(home / _CONTENT, ignore_errors=True)
        if not (home / _CONTENT).exists():
            shutil.rmtree(home, ignore_errors=True)
            with suppress(OSError):
                _pointer(home).unlink()
            return


def _remove_if_abandoned(entry: Path) -> None:
    """Remove a folder whose lock is free. Raises OSError if the folder is in use."""
    if entry.lstat().st_uid != os.getuid():
        return
    home = entry.readlink() if entry.is_symlink() else entry
    if not os.path.lexists(home):
        entry.unlink()
    elif home.name != entry.name or home.is_symlink() or home.stat().st_uid != os.getuid():
        return
    elif not (home / _LOCK).exists():
        home.rmdir()  # only if it is empty
    else:
        with (home / _LOCK).open("r+b") as lock:
            _lock(lock, wait=False)
            _remove(home)


def sweep(parent: Path | None = None) -> None:
    """Remove the folders that this user's killed processes have left."""
    if sys.platform == "win32":  # Windows has no flock
        return
    with suppress(OSError):
        parent = parent or Path(tempfile.gettempdir())
        for entry in parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):
                _remove_if_abandoned(entry)


def _claim(parent: Path) -> tuple[Path, BinaryIO]:
    """Create a folder and lock it. Try again if a sweep removes it before it is locked."""
    while True:
        home = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent.absolute()))
        try:
            lock = (home / _LOCK).open("wb")
        except FileNotFoundError:
            continue
        with suppress(OSError):  # on a file system without locks, no sweep gets one either
            _lock(lock, wait=True)
        if (home / _LOCK).exists():
            return home, lock
        lock.close()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """An empty folder that only this user can read. Give a `parent` to rename files out of it."""
    parent = parent or Path(tempfile.gettempdir())
    sweep(parent)
    home, lock = _claim(parent)
    _owners[home] = os.getpid()
    try:
        with suppress(OSError):  # the folder is already there, or symlinks are not allowed
            _pointer(home).symlink_to(home)
        (home / _CONTENT).mkdir()
        yield home / _CONTENT
    finally:
        lock.close()  # first, since Windows removes no open file
        _remove(home)
        del _owners[home]


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary path beside `path`, so that a finished file can be renamed into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as beside:
        yield beside / "draft"


@atexit.register
def _remove_all() -> None:
    """Remove this process's folders at exit.

    A thread may still be using one, or a second Ctrl-C may have interrupted its removal.
    """
    for home, owner in list(_owners.items()):
        if owner == os.getpid():
            _remove(home)


def _clean_up() -> None:
    """Kill the workers, so that they make no more copies, and then remove all folders."""
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            worker.kill()
            worker.join(_PATIENCE)
    _remove_all()
    sweep()


def _on_signal(number: int, frame: FrameType | None) -> None:
    """Clean up and exit.

    Raising instead would let a driver turn the signal into a recorded error.
    """
    _clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is immune to the signal


def _watch_for_signals(wakeups: int) -> None:
    """Clean up from a thread, since the signal handler cannot run while a driver blocks the main one."""
    with os.fdopen(wakeups, "rb", buffering=0) as numbers:
        while received := numbers.read(1):
            number = received[0]
            if signal.getsignal(number) is _on_signal:
                time.sleep(_PATIENCE)
                _clean_up()
                os._exit(128 + number)


def _after_fork() -> None:
    """Detach a forked child from the wake-up pipe, or a signal to the child would stop the parent."""
    if _on_signal in map(signal.getsignal, (signal.SIGTERM, signal.SIGHUP)):
        signal.set_wakeup_fd(-1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def removed_on_termination() -> Iterator[None]:
    """Remove the scratch folders on SIGTERM and SIGHUP.

    Only Sidecheck's own commands use this, since a library must leave its host's signals alone.
    Ctrl-C needs no handler, because it ends each block as any exception does.
    """
    with ExitStack() as undo:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            wakeups, alarm = os.pipe()
            os.set_blocking(alarm, False)
            undo.callback(os.close, alarm)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(alarm))
            threading.Thread(target=_watch_for_signals, args=[wakeups], daemon=True).start()
            for number in (signal.SIGTERM, signal.SIGHUP):
                # respect nohup, which ignores SIGHUP
                if signal.getsignal(number) is signal.SIG_DFL:
                    signal.signal(number, _on_signal)
                    undo.callback(signal.signal, number, signal.SIG_DFL)
        yield
