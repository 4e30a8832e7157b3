"""Runs each CPU-heavy job in its own child process.

A thread would compete with decisions for the interpreter lock. A process also releases its memory
on exit, and can crash without stopping the worker.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection as Pipe
from multiprocessing.connection import wait
from typing import Any, Concatenate, NamedTuple

from calibrant import logs
from calibrant.errors import CalibrantError, LimitExceededError, UnavailableError
from calibrant.services.background.job_queue import JobQueue
from calibrant.storage.database import Database

_JOB_NICENESS = 10  # On a saturated core, decisions get about 90% of the time.

# Jobs fork from a process that has the libraries loaded and no threads running.
_process_context = multiprocessing.get_context("forkserver")
_process_context.set_forkserver_preload(["calibrant.services.preload"], on_error="fail")


class _JobRequest(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    database_url: str
    is_database_down: bool
    request_id: str | None


class ProcessRunner:
    """Runs the jobs of one queue. `description` names them in the error for a full queue."""

    def __init__(self, database: Database, description: str = "fits and uploads") -> None:
        self.database = database
        self._queue = JobQueue(description)

    def run[**P, T](
        self, job: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Return `job(database, *args, **kwargs)` from a child process, or raise its error."""
        with self._queue.acquire_slot():
            url, is_down = self.database.url, self.database.is_down
            request = _JobRequest(job, args, kwargs, url, is_down, logs.request_id.get())
            outcome = _run_in_child(request)
        if isinstance(outcome, Exception):
            raise outcome
        result: T = outcome
        return result


def start_forkserver() -> None:
    """Load the libraries now, so that the first job does not wait for them."""
    # Otherwise the working directory leads its `sys.path`, and users' modules shadow ours.
    os.environ["PYTHONSAFEPATH"] = "1"
    # Unlike a job, this process has normal priority, so CPU load does not starve the startup.
    child = _process_context.Process()
    child.start()
    child.join()


def _run_in_child(request: _JobRequest) -> Any:
    receiver, sender = _process_context.Pipe(duplex=False)
    child = _process_context.Process(target=_execute_job, args=(request, sender))
    with receiver:
        with sender:
            child.start()
        try:
            return receiver.recv()
        except EOFError, OSError:
            logs.log_warning("job died", job=request.function.__name__)
            return UnavailableError(
                "job_died",
                "The job's process died, most likely from lack of memory. Its result was stored "
                "completely or not at all. Retry, with fewer answers if it fails again.",
            )
        finally:
            threading.Thread(target=child.join, daemon=True).start()


def _execute_job(request: _JobRequest, sender: Pipe) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(_JOB_NICENESS)
    logs.configure_logging()
    logs.request_id.set(request.request_id)
    database = Database(request.database_url)
    database.is_down = request.is_database_down
    try:
        sender.send(request.function(database, *request.args, **request.kwargs))
    except CalibrantError as error:
        sender.send(error)
    except MemoryError:
        sender.send(LimitExceededError("out_of_memory", "The job exceeds the server's memory."))
    except Exception:
        logs.log_exception("job failed")
        sender.send(RuntimeError(f"{request.function.__name__} failed in its process"))
    finally:
        database.close()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)
