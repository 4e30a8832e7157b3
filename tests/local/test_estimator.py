import pickle
from typing import get_args

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from calibrant import CalibrantClassifier, InvalidInputError
from calibrant.core.calibration.methods import Method


def build_data(classes=("z", "y", "x")):
    X, y = make_classification(
        200, n_informative=5, n_classes=len(classes), class_sep=2, random_state=0
    )
    return X, np.array(classes)[y]


def fit_classifier(X, y, classifier_type=LogisticRegression):
    return classifier_type().fit(X[:100], y[:100])


@pytest.mark.parametrize("classifier_type", [LogisticRegression, RidgeClassifier])
@pytest.mark.parametrize(
    "classes", [(True, False), (5, -1), ("no", "yes"), (9, 10, 2), ("z", "y", "x")]
)
def test_predictions_probabilities_and_decisions_agree(classifier_type, classes):
    X, y = build_data(classes)
    model = CalibrantClassifier(fit_classifier(X, y, classifier_type), target_accuracy=0.7)
    predictions = model.fit(X[100:], y[100:]).predict(X)
    decisions, probabilities = model.decide(X), model.predict_proba(X)
    assert predictions.dtype == y.dtype
    assert model.score(X, y) > 0.75
    assert [decision.prediction for decision in decisions] == list(map(str, predictions))
    assert any(decision.decision == "act" for decision in decisions)
    predicted_probability = probabilities[predictions[:, None] == model.classes_]
    assert predicted_probability == pytest.approx([row.confidence for row in decisions])


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
@pytest.mark.parametrize("method", get_args(Method))
def test_predict_proba_exists_where_the_method_gives_it(method, classes):
    X, y = build_data(classes)
    model = CalibrantClassifier(fit_classifier(X, y), method=method).fit(X[100:], y[100:])
    if len(classes) > 2 and method in ("isotonic", "platt"):
        assert not hasattr(model, "predict_proba")
    else:
        assert model.predict_proba(X).sum(axis=1) == pytest.approx(1, abs=1e-9)


def test_clone_keeps_the_classifier_fitted_and_discards_the_calibrator():
    X, y = build_data()
    model = CalibrantClassifier(fit_classifier(X, y), method="temperature").fit(X[100:], y[100:])
    cloned = clone(model)
    with pytest.raises(NotFittedError):
        cloned.predict(X)
    assert cloned.fit(X[100:], y[100:]).decide(X) == model.decide(X)
    assert pickle.loads(pickle.dumps(model)).decide(X) == model.decide(X)
    with pytest.raises(ValueError, match="never refitted"):
        cloned.set_params(estimator__C=2)


def test_pipeline_in_a_grid_search():
    X, y = build_data()
    scaler = StandardScaler().fit(X[:100])
    classifier = fit_classifier(scaler.transform(X), y)
    pipeline = make_pipeline(FrozenEstimator(scaler), CalibrantClassifier(classifier))
    grid = {"calibrantclassifier__method": ["temperature", "smooth"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    search.fit(X[100:], y[100:])
    assert (search.predict(X) == classifier.predict(scaler.transform(X))).all()


def test_sample_weight():
    X, y = build_data()
    model = CalibrantClassifier(fit_classifier(X, y), method="temperature")
    expected = model.fit(X[100:], y[100:]).decide(X)
    assert model.fit(X, y, sample_weight=np.arange(200) >= 100).decide(X) == expected
    weights = 1 + np.arange(100) % 2
    with pytest.raises(InvalidInputError, match="max_weight"):
        model.fit(X[100:], y[100:], sample_weight=weights)
    assert model.set_params(max_weight=2).fit(X[100:], y[100:], weights).decide(X) != expected


def test_class_that_the_classifier_lacks_counts_as_an_error():
    X, y = build_data()
    model = CalibrantClassifier(fit_classifier(X, y), method="temperature")
    labels = model.estimator.predict(X)
    labels[:7] = "w"
    assert model.fit(X, labels).calibrator_.report.raw.errors == 7
    with pytest.raises(InvalidInputError, match="not in the classifier's `classes_`"):
        model.fit(X, np.arange(200) % 3)


def test_unfitted_and_one_versus_one_classifiers_are_rejected():
    X, y = build_data()
    with pytest.raises(NotFittedError):
        CalibrantClassifier(LogisticRegression()).fit(X, y)
    classifier = make_pipeline(SVC(decision_function_shape="ovo")).fit(X, y)
    with pytest.raises(ValueError, match="one-versus-one"):
        CalibrantClassifier(classifier).fit(X, y)
