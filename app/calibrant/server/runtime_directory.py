"""The directory of a server's forkserver sockets and shared metrics.

These files are opened by name for as long as the server runs, so they are kept out of TMPDIR,
which operators clean. The server holds a lock on its directory, which the kernel releases on exit.
"""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from multiprocessing import util
from pathlib import Path

_SHARED_MEMORY_DIRECTORY = "/dev/shm"
_PREFIX = "calibrant-runtime-"
_MARKER_NAME = "locked"  # Created under the lock, so that a new directory is never taken as stale.
_EXIT_PRIORITY = -101  # after `multiprocessing` removes its subdirectory, at -100


def create_runtime_directory(*, share_metrics: bool) -> None:
    """Create the directory for this process and its children. It is removed on exit."""
    has_shared_memory = os.access(_SHARED_MEMORY_DIRECTORY, os.W_OK)  # false on macOS
    parent = Path(_SHARED_MEMORY_DIRECTORY if has_shared_memory else tempfile.gettempdir())
    for path in parent.glob(f"{_PREFIX}*"):
        _remove_if_stale(path)

    directory = tempfile.mkdtemp(prefix=_PREFIX, dir=parent)
    fcntl.flock(os.open(directory, os.O_RDONLY), fcntl.LOCK_EX)
    Path(directory, _MARKER_NAME).touch()
    util.Finalize(None, shutil.rmtree, (directory, True), exitpriority=_EXIT_PRIORITY)

    # `multiprocessing` creates its socket directory once, and child processes inherit the path.
    default_directory, tempfile.tempdir = tempfile.tempdir, directory
    util.get_temp_dir()
    tempfile.tempdir = default_directory
    if share_metrics:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = directory


def _remove_if_stale(directory: Path) -> None:
    """Remove `directory` if it belongs to this user and its server has exited."""
    with suppress(OSError):  # It is locked, inaccessible or already removed.
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_uid == os.geteuid() and (directory / _MARKER_NAME).exists():
                shutil.rmtree(directory)
        finally:
            os.close(descriptor)
