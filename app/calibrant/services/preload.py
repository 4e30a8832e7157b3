"""Imported once by the forkserver, and only there. Every job inherits this state."""

import gc
import signal

import sqlalchemy.dialects.sqlite  # noqa: F401

from calibrant.services import eager_imports  # noqa: F401
from calibrant.services.calibrators import comparison, evaluations  # noqa: F401
from calibrant.services.decisions import batches  # noqa: F401
from calibrant.services.fitting import pipeline  # noqa: F401
from calibrant.services.labels import files  # noqa: F401
from calibrant.services.queue import ingestion as pool_ingestion  # noqa: F401
from calibrant.services.queue import requests  # noqa: F401
from calibrant.services.refitting import label_counts  # noqa: F401
from calibrant.services.uploads import export, ingestion, preview  # noqa: F401

# The worker handles a signal sent to the process group, and waits for its jobs. Ignoring it here
# also protects a job that has just been forked. Jobs and the forkserver exit with the worker.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)

gc.freeze()  # A collection in a job would write to, and so copy, every shared page.
