"""The registry of calibration methods. Each module defines one `CalibrationModel`."""

from typing import Literal

from calibrant.core.answers import Answers
from calibrant.core.calibration.methods.auto import Auto
from calibrant.core.calibration.methods.base import (
    CalibrationModel,
    Parameters,
    UnsupportedMethodError,
)
from calibrant.core.calibration.methods.isotonic import Interpolation, Isotonic
from calibrant.core.calibration.methods.isotonic_per_option import IsotonicPerOption
from calibrant.core.calibration.methods.platt import Platt
from calibrant.core.calibration.methods.smooth import Smooth
from calibrant.core.calibration.methods.temperature import Temperature

__all__ = [
    "CalibrationModel",
    "Interpolation",
    "Method",
    "UnsupportedMethodError",
    "fit_model",
    "get_feature_names",
    "load_model",
]

# Not a `type` statement: `get_args` and the OpenAPI schema must see the literal values.
Method = Literal["auto", "temperature", "isotonic", "platt", "isotonic_per_option", "smooth"]

type _Model = Auto | Temperature | Isotonic | Platt | IsotonicPerOption | Smooth

_MODEL_CLASSES: dict[Method, type[_Model]] = {
    "auto": Auto,
    "temperature": Temperature,
    "isotonic": Isotonic,
    "platt": Platt,
    "isotonic_per_option": IsotonicPerOption,
    "smooth": Smooth,
}


def fit_model(
    answers: Answers, method: Method, interpolation: Interpolation = "linear"
) -> CalibrationModel:
    """Fit `method` to labelled answers. Only the isotonic methods use `interpolation`."""
    model_class = _MODEL_CLASSES[method]
    if issubclass(model_class, Isotonic | IsotonicPerOption):
        return model_class.fit(answers, interpolation)
    return model_class.fit(answers)


def get_feature_names(model: CalibrationModel | None) -> tuple[str, ...]:
    """Return the `feature_fields` that `model` was fitted with. An answer needs every one."""
    return model.feature_model.names if isinstance(model, Auto) and model.feature_model else ()


def load_model(method: Method, parameters: Parameters) -> CalibrationModel:
    return _MODEL_CLASSES[method].load(parameters)
