"""`uploads`, `activate` and `export`."""

import json

from tests.cli.samples import ACCURATE_ANSWERS, FAST_METHOD, OTHER_ANSWERS, record_audits


def parse_ids(result):
    return [json.loads(line)["id"] for line in result.stdout.splitlines()]


def test_uploads_lists_restores_and_deletes(run_cli, fitted_dataset):
    fitted_dataset.upload(OTHER_ANSWERS)
    command = ("uploads", fitted_dataset.name)
    rows = [line.split() for line in run_cli(*command).stdout.splitlines()[1:]]
    assert [(*row[:2], row[-1]) for row in rows] == [
        ("1", "400", "inactive"),
        ("2", "300", "active"),
    ]
    run_cli(*command, "--delete", 2, exit_code=3)
    run_cli(*command, "--restore", 1)
    run_cli(*command, "--delete", 2)
    (upload,) = json.loads(run_cli(*command, "--json").stdout)["uploads"]
    assert (upload["number"], upload["active"]) == (1, True)
    run_cli(*command, "--restore", 2, exit_code=3)


def test_activate_adopts_upload_of_trial_fit(run_cli, fitted_dataset):
    run_cli("fit", fitted_dataset.name, "-", "--no-activate", *FAST_METHOD, stdin=OTHER_ANSWERS)
    assert "Upload 2 is active." in run_cli("activate", fitted_dataset.name, 2).stdout
    (revision,) = fitted_dataset.get()["revisions"]
    assert (revision["calibrator"], revision["answers"]) == (2, 300)


def test_activate_saves_no_setting_for_unknown_calibrator(run_cli, fitted_dataset):
    command = ("activate", fitted_dataset.name, "--target-accuracy", 0.8)
    run_cli(*command, 9, exit_code=3)
    run_cli(*command, 1, "--revision", "v2", exit_code=3)
    assert fitted_dataset.get()["target_accuracy"] == 0.9


def test_export_writes_selected_upload_and_audits(run_cli, fitted_dataset):
    record_audits(fitted_dataset, 2, label="a")
    fitted_dataset.upload(OTHER_ANSWERS[:1])
    command = ("export", fitted_dataset.name)
    assert parse_ids(run_cli(*command)) == ["1-0"]
    assert parse_ids(run_cli(*command, "--include-audits")) == ["1-0", "audit-0", "audit-1"]
    assert parse_ids(run_cli(*command, "--upload", 1)) == [row["id"] for row in ACCURATE_ANSWERS]
    assert run_cli(*command, "--upload", 9, exit_code=3).stdout == ""


def test_export_with_audits_can_be_fitted(run_cli, fitted_dataset):
    record_audits(fitted_dataset, 2, label="a")
    exported = run_cli("export", fitted_dataset.name, "--include-audits").stdout
    arguments = ("--revision", "copy", "--json", *FAST_METHOD)
    result = run_cli("fit", fitted_dataset.name, "-", *arguments, stdin=exported)
    assert json.loads(result.stdout)["answers"] == 402
