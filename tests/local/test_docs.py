import re

import pytest

from tests.support.http import simulate_two_option_answers
from tests.support.server import REPOSITORY_ROOT


@pytest.mark.parametrize(
    ("page", "expected_output"),
    [("README.md", "\nact\n"), ("docs/local.md", "This threshold acts")],
)
def test_python_examples_run(page, expected_output, tmp_path, monkeypatch, capsys):
    lines = ["confidence,correct"]
    for answer in simulate_two_option_answers(1000):
        probabilities = answer["probabilities"]
        lines.append(f"{max(probabilities.values())},{probabilities[answer['label']] > 0.5}")
    (tmp_path / "answers.csv").write_text("\n".join(lines))
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY_ROOT / page).read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert expected_output in capsys.readouterr().out
