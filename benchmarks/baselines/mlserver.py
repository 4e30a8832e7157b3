"""MLServer with a scikit-learn isotonic model. It pins older libraries, so needs a virtualenv."""

import json
import subprocess
from pathlib import Path

from benchmarks.support.workloads import simulate_classifier
from tests.support.server import REPOSITORY_ROOT, find_free_port

INFERENCE_PATH = "/v2/models/isotonic/infer"
READINESS_PATH = "/v2/models/isotonic/ready"
# MLServer receives only the top probability, so it does less work than the other servers.
BODIES = [
    json.dumps(
        {"inputs": [{"name": "x", "shape": [1], "datatype": "FP64", "data": [confidence]}]}
    ).encode()
    for confidence in simulate_classifier(1000, 10, seed=1)[0].max(axis=1).tolist()
]
_SAVE_MODEL_SCRIPT = (
    "import sys, joblib; from benchmarks.baselines.model import fit_isotonic; "
    "joblib.dump(fit_isotonic(), sys.argv[1])"
)


def prepare_server(virtualenv, directory, port):
    """Write the model and settings to `directory`, and return the command that serves them."""
    model_path = Path(directory, "model.joblib")
    save_command = [Path(virtualenv, "bin/python"), "-c", _SAVE_MODEL_SCRIPT, model_path]
    subprocess.run(save_command, cwd=REPOSITORY_ROOT, check=True)
    server_settings = {
        "host": "127.0.0.1",
        "http_port": port,
        "grpc_port": find_free_port(),
        "debug": False,
        "parallel_workers": 0,
        "metrics_endpoint": None,
    }
    model_settings = {
        "name": "isotonic",
        "implementation": "mlserver_sklearn.SKLearnModel",
        "parameters": {"uri": str(model_path)},
    }
    Path(directory, "settings.json").write_text(json.dumps(server_settings))
    Path(directory, "model-settings.json").write_text(json.dumps(model_settings))
    return [Path(virtualenv, "bin/mlserver"), "start", directory]
