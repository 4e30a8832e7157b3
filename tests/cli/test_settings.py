import csv
import io
import json

import pytest

from tests.support.http import CONFIDENT_ANSWER, UNCERTAIN_ANSWER, simulate_two_option_answers


def test_policy_is_set_reported_and_written_to_csv(run_cli, dataset):
    answers = simulate_two_option_answers(1_000)
    run_cli("fit", dataset.name, "-", "--method", "temperature", stdin=answers)
    assignments = 'groups={"risky": {"options": ["a"]}}', "shortlist-coverage=0.9"
    output = run_cli("settings", dataset.name, "target_accuracy=0.95", *assignments).output
    assert "Set target_accuracy to 0.95 (was 0.98)." in output
    assert "group 'risky'" in output

    output = run_cli("evaluate", dataset.name, "-", stdin=answers).output
    assert "precision is" in output and "Shortlists hold" in output
    output = run_cli("decide", dataset.name, "-", stdin=[CONFIDENT_ANSWER, UNCERTAIN_ANSWER]).stdout
    action, deferral = csv.DictReader(io.StringIO(output))
    assert (action["group"], action["candidates"]) == ("risky", "")
    assert json.loads(deferral["candidates"]) == ["a", "b"]


def test_text_needs_no_quotes_and_null_restores_the_default(run_cli, dataset):
    run_cli("settings", dataset.name, "objective=overall_accuracy")
    assert '"overall_accuracy"' in run_cli("settings", dataset.name).output
    run_cli("settings", dataset.name, "objective=null")
    assert dataset.get()["objective"] == "accuracy"


@pytest.mark.parametrize(
    ("assignment", "exit_code"),
    [("min_recal=0.9", 2), ("min_recall", 2), ("never_act=[a]", 2), ("min_recall=90", 3)],
)
def test_invalid_assignment_creates_nothing(run_cli, dataset, assignment, exit_code):
    run_cli("settings", dataset.name, assignment, exit_code=exit_code)
    assert dataset.request("GET").status_code == 404


def test_fit_and_pool_take_a_policy(run_cli, dataset):
    answers = simulate_two_option_answers(300)
    flags = "--method", "temperature", "--target-accuracy", "80%", "--set", 'never_act=["b"]'
    output = run_cli("fit", dataset.name, "-", *flags, "--no-activate", stdin=answers).output
    assert f"""calibrant settings {dataset.name} 'never_act=["b"]'""" in output
    assert dataset.get()["never_act"] is None
    run_cli("fit", dataset.name, "-", *flags, stdin=answers)
    assert dataset.get("/threshold")["never_act"] == ["b"]
    run_cli("pool", dataset.name, "-", "--set", "never_act=null", stdin=answers)
    assert dataset.get()["never_act"] is None
