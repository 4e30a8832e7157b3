"""Calibrant: calibrated confidence and act-or-defer decisions for any classifier."""

# Each name is imported on first use, so `import calibrant` loads no other library.
lazy from calibrant.client import AsyncClient, Client
lazy from calibrant.client.errors import (
    ConnectionFailedError,
    FitWarning,
    SplitBatchWarning,
    UnexpectedResponseError,
)
lazy from calibrant.errors import (
    CalibrantError,
    ConflictError,
    ForbiddenError,
    InvalidInputError,
    LimitExceededError,
    NotFoundError,
    QueueFullError,
    UnauthorizedError,
    UnavailableError,
    UnsupportedMediaTypeError,
)
lazy from calibrant.local.calibrator import LocalCalibrator, load_calibrator
lazy from calibrant.local.estimator import CalibrantClassifier as CalibrantClassifier
lazy from calibrant.local.fitting import fit_calibrator
lazy from calibrant.local.labelling import label_and_fit
lazy from calibrant.runtime.decision import Decision
lazy from calibrant.views.decision_sequence import Decisions

__version__ = "0.2.0"

# `CalibrantClassifier` is omitted, so that `import *` works without scikit-learn.
__all__ = [
    "AsyncClient",
    "CalibrantError",
    "Client",
    "ConflictError",
    "ConnectionFailedError",
    "Decision",
    "Decisions",
    "FitWarning",
    "ForbiddenError",
    "InvalidInputError",
    "LimitExceededError",
    "LocalCalibrator",
    "NotFoundError",
    "QueueFullError",
    "SplitBatchWarning",
    "UnauthorizedError",
    "UnavailableError",
    "UnexpectedResponseError",
    "UnsupportedMediaTypeError",
    "fit_calibrator",
    "label_and_fit",
    "load_calibrator",
]
