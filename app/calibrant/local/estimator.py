"""A scikit-learn estimator that calibrates a fitted classifier."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from calibrant.core.arrays import FloatArray
from calibrant.core.calibration.methods import Interpolation, Method
from calibrant.errors import build_input_error
from calibrant.local.fitting import fit_calibrator
from calibrant.runtime.matrix import DecisionColumns
from calibrant.runtime.settings import Settings
from calibrant.views.decision_sequence import Decisions

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
except ImportError as error:
    raise ImportError(
        "CalibrantClassifier requires scikit-learn. Run `pip install scikit-learn`."
    ) from error

_DEFAULT_SETTINGS = Settings()
_FIT_PARAMETERS = ("target_accuracy", "assurance", "method", "interpolation", "max_weight")
_CONFIDENCE_ONLY_METHODS = ("isotonic", "platt")


def _has_class_probabilities(classifier: CalibrantClassifier) -> bool:
    is_binary = len(getattr(classifier.estimator, "classes_", ())) == 2
    return is_binary or classifier.method not in _CONFIDENCE_ONLY_METHODS


class CalibrantClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Calibrate a fitted classifier, and decide which of its predictions to act on.

    `estimator` needs `classes_`, and `predict_proba` or `decision_function`. It is never refitted
    or modified, and clones share it. The other parameters are those of `fit_calibrator`, whose
    limits apply: there are no audits, and refits do not track looks. `policy` has further settings,
    such as `{"min_recall": 0.95}`. With two classes, it names them "0" and "1".

    After `fit`, `calibrator_` is the `LocalCalibrator`, with the threshold and the report.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        target_accuracy: float = _DEFAULT_SETTINGS.target_accuracy,
        assurance: float = _DEFAULT_SETTINGS.assurance,
        method: Method = "auto",
        interpolation: Interpolation = "linear",
        max_weight: float | None = None,
        policy: Mapping[str, Any] | None = None,
    ) -> None:
        self.estimator, self.policy = estimator, policy
        self.target_accuracy, self.assurance = target_accuracy, assurance
        self.method, self.interpolation, self.max_weight = method, interpolation, max_weight

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit on a random sample of the traffic that `estimator` was not trained on.

        Unequal weights require `max_weight`. Rows of weight 0 are ignored.
        """
        if not hasattr(self.estimator, "classes_"):
            check_is_fitted(self.estimator, "classes_")
        classes, labels = np.asarray(self.estimator.classes_), column_or_1d(y, warn=True)
        check_classification_targets(labels)
        field, outputs = self._compute_outputs(X)
        weights = np.ones(len(labels)) if sample_weight is None else column_or_1d(sample_weight)
        check_consistent_length(outputs, labels, weights)

        is_binary = outputs.ndim == 1
        options = ["0", "1"] if is_binary else _get_class_names(classes)
        option_by_class = dict(zip(classes.tolist(), options, strict=True))
        unknown_labels = set(labels.tolist()) - option_by_class.keys()
        if unknown_labels and (is_binary or option_by_class.keys().isdisjoint(labels.tolist())):
            example = min(map(repr, unknown_labels))
            message = f"`y` contains {example}, which is not in the classifier's `classes_`."
            raise build_input_error(message, field="y")
        rows = zip(outputs.tolist(), labels.tolist(), weights.astype(float).tolist(), strict=True)
        self.calibrator_ = fit_calibrator(
            (
                {field: output, "label": option_by_class.get(label, str(label)), "weight": weight}
                for output, label, weight in rows
                if weight != 0
            ),
            options=None if is_binary else options,
            **{name: getattr(self, name) for name in _FIT_PARAMETERS},
            **self.policy or {},
        )
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a class for every row, including those that `decide` defers."""
        prediction_indices = self._decide_rows(X).prediction_indices
        return self.classes_[prediction_indices]

    @available_if(_has_class_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> FloatArray:
        """Return calibrated probabilities, of shape (n, classes), in the order of `classes_`."""
        probabilities = self._decide_rows(X, detail=True).probabilities
        assert probabilities is not None
        return probabilities

    def decide(self, X: Any, *, detail: bool = False) -> Decisions:
        """Return a decision for each row. Its `prediction` is `str` of the predicted class."""
        return Decisions(self._decide_rows(X, detail=detail))

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator.n_features_in_)

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        return np.asarray(self.estimator.feature_names_in_)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Omit the parameters of `estimator`, which have no effect once it is fitted."""
        return dict(super().get_params(deep=False))

    def set_params(self, **parameters: Any) -> Self:
        if nested_names := [name for name in parameters if "__" in name]:
            raise ValueError(f"Cannot set {nested_names[0]!r}: `estimator` is never refitted.")
        super().set_params(**parameters)
        return self

    def __sklearn_clone__(self) -> Self:
        template = copy(self)
        template.estimator = None  # The default would clone it, which discards its fit.
        cloned: Self = BaseEstimator.__sklearn_clone__(template)
        return cloned.set_params(estimator=self.estimator)

    def _decide_rows(self, X: Any, *, detail: bool = False) -> DecisionColumns:
        check_is_fitted(self, "calibrator_")
        columns = self.calibrator_.decide_matrix(self._compute_outputs(X)[1], detail=detail)
        columns.options = _get_class_names(self.classes_)  # Binary options are "0" and "1".
        return columns

    def _compute_outputs(self, X: Any) -> tuple[str, FloatArray]:
        """Return the answers' output field and its values: (n,) if binary, or else (n, classes)."""
        estimator, class_count = self.estimator, len(self.estimator.classes_)
        has_probabilities = hasattr(estimator, "predict_proba")
        if not has_probabilities and not hasattr(estimator, "decision_function"):
            raise TypeError("`estimator` must have `predict_proba` or `decision_function`.")
        predict = estimator.predict_proba if has_probabilities else estimator.decision_function
        values = np.asarray(predict(X), dtype=np.float64)
        if not has_probabilities and values.ndim == 1 and class_count == 2:
            return "margin", values
        # With 3 classes, one-versus-one output also has 3 columns, but they are pairs of classes.
        if values.shape[1:] != (class_count,) or (
            not has_probabilities and _is_pairwise(estimator)
        ):
            raise ValueError(
                f"`estimator` must give one value for each of its {class_count} classes; got shape "
                f"{values.shape}. Multi-output and one-versus-one outputs are not supported."
            )
        probabilities = values if has_probabilities else softmax(values, axis=1)
        return (
            ("score", probabilities[:, 1]) if class_count == 2 else ("probabilities", probabilities)
        )


def _is_pairwise(estimator: Any) -> bool:
    """Return whether `estimator`, or an estimator nested in it, has one-versus-one output."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in parameters.items()
    )


def _get_class_names(classes: NDArray[Any]) -> list[str]:
    return list(map(str, classes.tolist()))
