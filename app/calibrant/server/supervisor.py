"""Run uvicorn in this process, or in supervised worker processes."""

import multiprocessing
import resource
import signal
import time
from contextlib import suppress
from socket import socket
from typing import override

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from calibrant.logs import log_warning
from calibrant.server.runtime_directory import create_runtime_directory

_SHUTDOWN_TIMEOUT_SECONDS = 120
# Exceeds the idle timeout of load balancers, which would otherwise reuse a closed connection.
_KEEP_ALIVE_TIMEOUT_SECONDS = 75
_MIN_RESTART_DELAY_SECONDS = 1.0
_MAX_RESTART_DELAY_SECONDS = 15.0
_OPEN_FILE_LIMIT = 65_536
_CLEAN_EXIT_CODES = (0, -signal.SIGTERM, -signal.SIGINT)


def run_workers(host: str, port: int, worker_count: int, root_path: str) -> bool:
    """Serve until SIGTERM, SIGINT or a failure. Return whether the shutdown was clean."""
    # uvicorn re-raises SIGTERM after its shutdown. The default action would skip exit handlers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _raise_open_file_limit()
    create_runtime_directory(share_metrics=worker_count > 1)
    config = uvicorn.Config(
        "calibrant.main:app",
        http="calibrant.server.protocol:TimeoutProtocol",
        host=host,
        port=port,
        workers=worker_count,
        root_path=root_path,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_TIMEOUT_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        callback_notify=_stop_if_orphaned,
        timeout_notify=0,  # every second
    )
    if worker_count > 1:
        supervisor = _Supervisor(config, [config.bind_socket()])
        supervisor.run()
        return not supervisor.has_failed
    server = uvicorn.Server(config)
    with suppress(KeyboardInterrupt):
        server.run()
    return not (server.started and server.lifespan.shutdown_failed)


class _Supervisor(Multiprocess):
    """Retries a worker that fails to start, for as long as another worker is alive.

    uvicorn stops all workers instead, but a running worker can decide during a database outage.
    """

    def __init__(self, config: uvicorn.Config, sockets: list[socket]) -> None:
        super().__init__(config, sockets)
        self.has_failed = False
        self._restart_time = 0.0
        self._restart_delay_seconds = _MIN_RESTART_DELAY_SECONDS

    @override
    def keep_subprocess_alive(self) -> None:
        if self.should_exit.is_set():
            return
        for process in [*self.processes]:
            if not process.is_alive(self.config.timeout_worker_healthcheck):
                self._remove_worker(process)
        if self.signal_queue or self.has_failed or time.monotonic() < self._restart_time:
            return
        while len(self.processes) < self.processes_num:
            self.processes.append(Process(self.config, self.sockets))
            self.processes[-1].start()

    @override
    def join_all(self) -> None:
        super().join_all()
        self.has_failed |= any(item.exitcode not in _CLEAN_EXIT_CODES for item in self.processes)

    def _remove_worker(self, process: Process) -> None:
        process.kill()  # It may be unresponsive rather than dead.
        process.join()
        self.processes.remove(process)
        log_warning("worker exited", pid=process.pid, exit_code=process.exitcode)
        if process.exitcode not in (STARTUP_FAILURE, 1):  # 1 is an exception, such as in an import
            self._restart_delay_seconds = _MIN_RESTART_DELAY_SECONDS
        elif self.processes:
            self._restart_time = time.monotonic() + self._restart_delay_seconds
            self._restart_delay_seconds = min(
                2 * self._restart_delay_seconds, _MAX_RESTART_DELAY_SECONDS
            )
        else:
            self.has_failed = True
            self.should_exit.set()


async def _stop_if_orphaned() -> None:
    """Shut down a worker whose supervisor was killed, so that a new one can bind the port."""
    if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


def _raise_open_file_limit() -> None:
    """Each connection takes a file descriptor, and the usual soft limit is 1,024."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = max(soft_limit, min(hard_limit, _OPEN_FILE_LIMIT))
    with suppress(ValueError):  # macOS has a maximum that is lower than the hard limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
