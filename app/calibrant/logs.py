"""Structured logs: one JSON object per line, on standard error."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_logger = logging.getLogger("calibrant")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps({key: value for key, value in entry.items() if value is not None})


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    for name in ("calibrant", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.INFO)
    for name in ("httpx2", "httpcore2"):  # Their lower levels would log webhook URLs.
        logging.getLogger(name).setLevel(logging.WARNING)


def log_info(message: str, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def log_warning(message: str, **fields: object) -> None:
    _logger.warning(message, extra={"fields": fields})


def log_exception(message: str, error: Exception | None = None) -> None:
    _logger.error(message, exc_info=error or True)
