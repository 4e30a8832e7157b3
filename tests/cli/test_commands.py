import csv
import io
import json

from calibrant import LocalCalibrator
from calibrant.formatting import format_percent
from tests.cli.samples import INACCURATE_ANSWERS, OTHER_ANSWERS, breach_calibrator
from tests.support.http import CONFIDENT_ANSWER, UNCERTAIN_ANSWER, simulate_two_option_answers


def test_decide_escapes_ids_in_csv_and_preserves_them_in_json(run_cli, fitted_dataset):
    answers = [CONFIDENT_ANSWER | {"id": "=1+1"}, UNCERTAIN_ANSWER | {"id": "\x1b[2J"}]
    command = ("decide", fitted_dataset.name, "-")
    result = run_cli(*command, stdin=answers)
    rows = [(row["id"], row["decision"]) for row in csv.DictReader(io.StringIO(result.stdout))]
    assert rows == [("'=1+1", "act"), ("\\x1b[2J", "defer")]
    assert result.stderr == "Act on 1 of 2 answers (50.0%). Defer: 1 below_threshold.\n"
    decisions = json.loads(run_cli(*command, "--json", stdin=answers).stdout)["decisions"]
    assert [decision["id"] for decision in decisions] == ["=1+1", "\x1b[2J"]


def test_dry_run_decides_a_file_without_counting_it(run_cli, fitted_dataset):
    table = "id,a,b\nt1,0.99,0.01\nt2,0.5,0.5\n"
    command = ("decide", fitted_dataset.name, "-", "--dry-run", "--option-columns", "a,b")
    result = run_cli(*command, stdin=table)
    assert [row["recorded"] for row in csv.DictReader(io.StringIO(result.stdout))] == ["false"] * 2
    assert result.stderr.startswith("Columns: id, a")
    assert fitted_dataset.get("/monitor")["decisions"] == 0


def test_json_output_equals_the_response(run_cli, fitted_dataset):
    def get_output(command, *arguments):
        return json.loads(run_cli(command, fitted_dataset.name, *arguments, "--json").stdout)

    assert get_output("activate", 1) == fitted_dataset.get("/calibrators/1")
    assert get_output("uploads") == fitted_dataset.get("/uploads")
    expected_status = fitted_dataset.get()
    expected_status["revisions"][0]["monitor"] = fitted_dataset.get("/monitor")
    assert get_output("status") == expected_status


def test_evaluate_fails_only_below_a_minimum(run_cli, fitted_dataset):
    evaluation = fitted_dataset.evaluate(INACCURATE_ANSWERS)
    coverage, accuracy = evaluation["coverage"], evaluation["accuracy"]
    command = ("evaluate", fitted_dataset.name, "-")
    output = run_cli(*command, "--min-coverage", coverage, stdin=INACCURATE_ANSWERS).stdout
    assert f"acts on {format_percent(coverage)} of them, and {format_percent(accuracy)}" in output
    result = run_cli(*command, "--min-accuracy", "90%", stdin=INACCURATE_ANSWERS, exit_code=1)
    assert "--min-accuracy requires 90%" in result.stderr


def test_compare_check_fails_for_less_accurate_revision(run_cli, fitted_dataset):
    fitted_dataset.fit(INACCURATE_ANSWERS, revision="v2", method="temperature")
    command = ("compare", fitted_dataset.name)
    assert "Accuracy is lower" in run_cli(*command, "default", "v2").stdout
    run_cli(*command, "default", "v2", "--check", exit_code=1)
    run_cli(*command, "v2", "default", "--check", "--min-coverage", 0.5)


def test_status_prints_traffic_and_check_fails_on_breach(run_cli, fitted_dataset):
    command = ("status", fitted_dataset.name)
    assert "revision default: no_data" in run_cli(*command, "--check").stdout
    breach_calibrator(fitted_dataset)
    result = run_cli(*command, "--check", exit_code=1)
    assert "50 decisions, 100.0% acted on" in result.stdout
    assert "breached (90% accuracy)" in result.stderr
    rows = [line.split() for line in run_cli("status").stdout.splitlines()]
    assert next(row for row in rows if row[0] == fitted_dataset.name)[-2:] == ["50", "breached"]
    run_cli(*command, "--revision", "default", "--check", exit_code=1)
    run_cli(*command, "--revision", "v9", exit_code=3)


def test_status_check_fails_when_calibrator_has_no_threshold(run_cli, dataset):
    dataset.fit(simulate_two_option_answers(50, error_rate=0), method="temperature")
    result = run_cli("status", dataset.name, "--check", exit_code=1)
    assert "not_acting" in result.stderr
    assert f"{dataset.get('/monitor')['labels_needed']} more" in result.stdout
    assert result.stdout.count(dataset.get("/threshold")["message"]) == 1


def test_status_check_fails_when_audits_are_unlabelled(run_cli, fitted_dataset):
    fitted_dataset.update_settings(audit_rate=1.0)
    fitted_dataset.decide_batch(OTHER_ANSWERS)
    assert "unmonitored" in run_cli("status", fitted_dataset.name, "--check", exit_code=1).stderr


def test_compare_marks_breached_revision_and_allows_switch(run_cli, fitted_dataset):
    breach_calibrator(fitted_dataset)
    fitted_dataset.fit(simulate_two_option_answers(400, 1), revision="v2", method="temperature")
    output = run_cli("compare", fitted_dataset.name, "default", "v2", "--check").stdout
    rows = [line.split() for line in output.splitlines()]
    assert ["calibrator", "1", "(breached)", "2"] in rows
    assert ["answers", "400", "400"] in rows
    assert ["coverage", "0.0%"] in [row[:2] for row in rows]


def test_exported_calibrator_has_the_requested_threshold(run_cli, fitted_dataset):
    command = ("export-calibrator", fitted_dataset.name)
    for arguments, target in [((), 0.9), ((1, "--target-accuracy", "95%"), 0.95)]:
        calibrator = LocalCalibrator.from_json(run_cli(*command, *arguments).stdout_bytes)
        expected = fitted_dataset.get("/threshold", target_accuracy=target)
        assert calibrator.threshold.message == expected["message"]
        assert calibrator.threshold.threshold == expected["threshold"]
    assert run_cli(*command, 2, exit_code=3).stdout == ""
