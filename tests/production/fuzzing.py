"""Fuzz the service with Schemathesis, using its OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.http import DatasetClient, extract_labels, simulate_two_option_answers
from tests.support.server import build_environment

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
# Without these overrides, nearly every request names an unknown dataset and stops at the 404.
FITTED_DATASET_CONFIG = """
[parameters]
"path.name" = "fitted"
"query.before" = "default"
"query.after" = "default"
"""


def fuzz_api(server, *, examples, seed, fitted):
    """Return the `CompletedProcess`. With `fitted`, all requests use a dataset with traffic."""
    arguments = [f"{server.url}/openapi.json"]
    arguments += ["--checks", CHECKS, "--max-examples", str(examples), "--seed", str(seed)]
    arguments += ["--phases", "examples,fuzzing", "--suppress-health-check", "all"]
    config_path = server.directory / "schemathesis.toml"
    config_path.write_text(FITTED_DATASET_CONFIG if fitted else "")
    if fitted:
        dataset = DatasetClient(server.client, "fitted")
        dataset.fit(simulate_two_option_answers(500))
        live_answers = simulate_two_option_answers(100, seed=1)
        dataset.decide_batch(live_answers)
        dataset.submit_labels(extract_labels(live_answers))
        arguments += ["--exclude-operation-id", "delete_dataset"]
    executable = Path(sys.executable).with_name("schemathesis")
    return subprocess.run(
        [executable, "--config-file", config_path, "run", *arguments],
        cwd=server.directory,
        env=build_environment(),
        capture_output=True,
        text=True,
    )
