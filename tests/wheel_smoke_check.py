"""Smoke-test the service's and the client's wheels, each in a new virtualenv outside the checkout.

Usage: python -m tests.wheel_smoke_check [SERVICE_REQUIREMENT CLIENT_REQUIREMENT]

Pip requirements, such as git+file:///..., are installed in place of newly built wheels.
"""

import json
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.support.http import (
    CONFIDENT_ANSWER,
    UNCERTAIN_ANSWER,
    DatasetClient,
    simulate_two_option_answers,
)
from tests.support.server import REPOSITORY_ROOT, ServerProcess, build_environment


def build_wheel(project_directory, output_directory):
    """Build the sdist, then the wheel from the sdist, and return the wheel's path."""
    command = [sys.executable, "-m", "build", "--outdir", output_directory, project_directory]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    (wheel_path,) = output_directory.glob("*.whl")
    return wheel_path


def install_package(virtualenv, requirement):
    """Create `virtualenv`, install `requirement`, and return the directory of its executables."""
    venv.create(virtualenv, with_pip=True)
    options = ["--quiet", "--constraint", REPOSITORY_ROOT / "constraints.txt"]
    subprocess.run([virtualenv / "bin/pip", "install", *options, requirement], check=True)
    return virtualenv / "bin"


def check_client(directory, python, server):
    rng = np.random.default_rng(0)
    answers = [
        {"probabilities": [confidence, 1 - confidence], "label": int(rng.random() > confidence)}
        for confidence in rng.beta(4, 0.5, size=2000).tolist()
    ]
    answers_path = directory / "answers.json"
    answers_path.write_text(json.dumps(answers))
    program = REPOSITORY_ROOT / "tests/client_wheel_program.py"
    command = [python, "-I", program, server.url, answers_path]
    subprocess.run(command, check=True, cwd=directory, env=build_environment())
    print("The installed client fits and decides, in process and through the service.")


def run_smoke_test(directory, executable, client_python):
    # A user's module of the same name in the working directory must not shadow the package.
    (directory / "calibrant.py").write_text(
        "raise SystemExit('calibrant.py in the working directory shadowed the installed package')"
    )
    with ServerProcess(directory, command=[executable], PYTHONPATH="") as server:
        dataset = DatasetClient(server.client, "tickets")
        dataset.fit(simulate_two_option_answers(2000))
        server.restart()
        assert dataset.decide(CONFIDENT_ANSWER)["decision"] == "act"
        assert dataset.decide(UNCERTAIN_ANSWER)["decision"] == "defer"
        for path in ("/", "/static/style.css", "/datasets/tickets", "/docs/swagger-ui.css"):
            assert server.client.get(path).is_success, path
        print("The installed service migrates, fits and decides.")
        check_client(directory, client_python, server)


def main():
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        service, client = sys.argv[1:] or (
            build_wheel(REPOSITORY_ROOT, directory / "service-dist"),
            build_wheel(REPOSITORY_ROOT / "packages/client", directory / "client-dist"),
        )
        executable = install_package(directory / "service-venv", service) / "calibrant"
        client_python = install_package(directory / "client-venv", client) / "python"
        run_smoke_test(directory, executable, client_python)


if __name__ == "__main__":
    main()
