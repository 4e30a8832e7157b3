"""PostgreSQL connections that time out on an unresponsive server, but not on a slow query."""

import time
from typing import Any

import psycopg
from psycopg.abc import PQGen
from sqlalchemy import URL, Engine, ExceptionContext, create_engine, event

_IDLE_TIMEOUT_SECONDS = 1.0
_DEFAULT_CONNECTION_PARAMETERS = {
    "connect_timeout": "2",  # libpq's minimum
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "10000",
    "client_encoding": "utf8",
}


def open_engine(url: URL, **options: Any) -> Engine:
    query = {**_DEFAULT_CONNECTION_PARAMETERS, **url.query}
    if "," in ",".join(url.normalized_query.get("host", ())):
        query.setdefault("target_session_attrs", "read-write")  # libpq would accept a standby.
    # A prepared statement belongs to a session, which a transaction pooler does not preserve.
    engine = create_engine(
        url.set(query=query), connect_args={"prepare_threshold": None}, **options
    )

    @event.listens_for(engine, "do_connect")
    def open_connection(_dialect: Any, _record: Any, args: Any, kwargs: Any) -> _ProbingConnection:
        connection = _ProbingConnection.connect(*args, **kwargs)
        info = connection.info  # Of several hosts, probe the one that accepted the connection.
        address = {"host": info.host, "hostaddr": info.hostaddr or None, "port": info.port}
        connection.connect_arguments = args, kwargs | address
        return connection

    @event.listens_for(engine, "handle_error")
    def reconnect_if_read_only(context: ExceptionContext) -> None:
        """After a failover, the pooled connections still lead to the former primary."""
        if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
            context.is_disconnect = True

    return engine


class _ProbingConnection(psycopg.Connection[Any]):
    """Probes the server with a new connection whenever a query receives no data for a while.

    The kernel of a frozen server still acknowledges packets, so no TCP timeout fires, and the
    server cannot enforce its own statement timeout.
    """

    connect_arguments: tuple[Any, Any]

    def wait[T](self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._probe_while_waiting(gen), *args, **kwargs)

    def _probe_while_waiting[T](self, operation: PQGen[T]) -> PQGen[T]:
        last_activity_at = time.monotonic()
        try:
            awaited_events = next(operation)
            while True:
                ready_events = yield awaited_events
                if ready_events:
                    last_activity_at = time.monotonic()
                elif time.monotonic() - last_activity_at > _IDLE_TIMEOUT_SECONDS:
                    self._close_if_unresponsive()
                    last_activity_at = time.monotonic()
                awaited_events = operation.send(ready_events)
        except StopIteration as stop:
            result: T = stop.value
            return result

    def _close_if_unresponsive(self) -> None:
        args, kwargs = self.connect_arguments
        try:
            psycopg.connect(*args, **kwargs).close()
        except psycopg.errors.ConnectionTimeout:
            self.close()
            raise
        except psycopg.OperationalError:
            pass  # Any other error, such as "too many connections", shows that the server responds.
