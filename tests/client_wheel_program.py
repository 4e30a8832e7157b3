"""The program that `wheel_smoke_check` runs where only calibrant-client is installed.

Usage: python -I client_wheel_program.py SERVER_URL LABELLED_ANSWERS_PATH
"""

import sys
from importlib.resources import files
from importlib.util import find_spec

import numpy as np

import calibrant

SERVER_PACKAGES = ["alembic", "fastapi", "psycopg", "sqlalchemy", "starlette", "uvicorn"]


def main(server_url, answers_path):
    assert not any(map(find_spec, [*SERVER_PACKAGES, "calibrant.api", "calibrant.storage"]))
    assert (files("calibrant") / "py.typed").is_file()

    answers = [{"probabilities": [0.9999, 0.0001]}, {"probabilities": [0.55, 0.45]}]
    matrix = np.array([answer["probabilities"] for answer in answers])
    local = calibrant.fit_calibrator(answers_path, target_accuracy=0.95)
    assert [local.decide(answer).decision for answer in answers] == ["act", "defer"]
    assert [decision.decision for decision in local.decide_batch(matrix)] == ["act", "defer"]

    with calibrant.Client(server_url) as client:
        client.fit("client-wheel", answers_path, target_accuracy=0.95)
        remote = client.decide("client-wheel", answers[0])
        client.export_calibrator("client-wheel", "export.json")
    exported = calibrant.load_calibrator("export.json").decide(answers[0])
    assert (exported.decision, exported.confidence) == ("act", remote.confidence)


if __name__ == "__main__":
    main(*sys.argv[1:])
