"""Write exports of each method and of policies, with their decisions, as fixtures."""

import gzip
import json
from pathlib import Path

from msgspec import to_builtins

from calibrant import fit_calibrator
from calibrant.views.calibrator_export import FORMAT_VERSION
from tests.local.samples import build_samples
from tests.support.routing import POLICY_SETTINGS, simulate_routing_answers

EXPORT_DIRECTORY = Path(__file__).with_name("exports")
KIND_BY_METHOD = {
    "auto": "steps",
    "temperature": "logits",
    "isotonic": "score",
    "platt": "margin",
    "isotonic_per_option": "probabilities",
    "smooth": "response",
}


def write_fixture(name, answers, traffic, **keywords):
    calibrator = fit_calibrator(answers, **keywords)
    fixture = {
        "export": calibrator.to_json().decode(),
        "answers": traffic,
        "decisions": to_builtins(list(calibrator.decide_batch(traffic, detail=True))),
    }
    # Mode "x" protects a released fixture.
    with gzip.open(EXPORT_DIRECTORY / f"{FORMAT_VERSION}-{name}.json.gz", "xt") as file:
        json.dump(fixture, file)


if __name__ == "__main__":
    EXPORT_DIRECTORY.mkdir(exist_ok=True)
    for method, kind in KIND_BY_METHOD.items():
        answers, settings = build_samples(150)[kind]
        traffic = build_samples(20, seed=1)[kind][0]
        write_fixture(method, answers, traffic, method=method, target_accuracy=0.9, **settings)
    answers, traffic = simulate_routing_answers(500), simulate_routing_answers(20, seed=1)
    write_fixture("policies", answers, traffic, **POLICY_SETTINGS)
