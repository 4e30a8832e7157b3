"""`fit` and `refit`."""

import json
import random
import shlex
from dataclasses import replace
from functools import partial

import pytest

from calibrant.client import Client
from calibrant.core.fit_warnings import Notice
from tests.cli.samples import (
    ACCURATE_ANSWERS,
    FAST_METHOD,
    INACCURATE_ANSWERS,
    OTHER_ANSWERS,
    breach_calibrator,
    record_audits,
)
from tests.support.http import simulate_two_option_answers

NEW_SETTINGS = ("--target-accuracy", 0.95, "--options", "a,b", "--responses", '{"after": "So"}')


@pytest.fixture
def run_fit(run_cli, dataset):
    def fit_answers(answers, *arguments, exit_code=0):
        command = ("fit", dataset.name, "-", *FAST_METHOD, *arguments)
        return run_cli(*command, stdin=answers, exit_code=exit_code)

    return fit_answers


@pytest.fixture
def run_before_fit_request(monkeypatch):
    """Schedule a function to run once, between the next command's upload and its fit request."""
    pending_actions, refit = [], Client.refit

    def intercept_refit(*arguments, **keywords):
        if pending_actions:
            pending_actions.pop()()
        return refit(*arguments, **keywords)

    monkeypatch.setattr(Client, "refit", intercept_refit)
    return pending_actions.append


def read_state(dataset, revision="default"):
    """Return the settings, each revision's active calibrator, and one revision's answers."""
    return dataset.get(), dataset.request("GET", "/answers", revision=revision).text


def run_printed_commands(run_cli, result):
    commands = [line for line in result.stdout.splitlines() if line.startswith("  calibrant ")]
    for command in commands:
        run_cli(*shlex.split(command)[1:])
    return commands


def test_first_fit_saves_target_and_prints_threshold(run_fit, dataset):
    result = run_fit(ACCURATE_ANSWERS, "--target-accuracy", "90%")
    threshold = dataset.get("/threshold")
    assert threshold["message"] in result.stdout.splitlines()
    assert threshold.items() >= {"status": "ok", "target_accuracy": 0.9, "assurance": 0.9}.items()
    assert "undo" not in result.stdout
    assert result.stderr == ""


def test_fit_prints_column_mapping_and_saves_parsing_settings(run_fit, dataset):
    result = run_fit("human,A,B,note\na,0.7,0.3,x\n", "--label-column", "human", *NEW_SETTINGS)
    assert "human as label, A as probabilities[a]" in result.stdout
    assert "Ignored: note." in result.stdout
    assert dataset.get()["responses"]["after"] == "So"


def test_json_output_is_the_calibrator_with_its_upload(run_fit):
    output = json.loads(run_fit(ACCURATE_ANSWERS, "--json").stdout)
    assert output.items() >= {"version": 1, "active": True, "answers": 400}.items()
    assert output["upload"].items() >= {"stored": 400, "replaced": 0, "active": True}.items()


def test_rejected_file_changes_nothing(run_fit, fitted_dataset):
    expected_state = read_state(fitted_dataset)
    run_fit([*OTHER_ANSWERS, {"confidence": 7}], *NEW_SETTINGS, exit_code=3)
    assert read_state(fitted_dataset) == expected_state


@pytest.mark.parametrize("flags", [(), ("--add",), ("--no-activate",)], ids=str)
def test_missed_min_coverage_changes_nothing(run_fit, fitted_dataset, flags):
    expected_state = read_state(fitted_dataset)
    result = run_fit(INACCURATE_ANSWERS, "--min-coverage", 0.5, *NEW_SETTINGS, *flags, exit_code=1)
    assert "Nothing changed.\nThe file is kept as upload 2.\n" in result.stdout
    assert "50%" in result.stderr
    assert read_state(fitted_dataset) == expected_state


def test_unequal_weights_require_max_weight(run_fit, fitted_dataset):
    answers = [row | {"weight": 1 + index % 2} for index, row in enumerate(OTHER_ANSWERS)]
    expected_state = read_state(fitted_dataset)
    result = run_fit(answers, *NEW_SETTINGS, exit_code=3)
    assert "--max-weight" in result.stderr
    assert "kept as upload 2" in result.stderr
    assert read_state(fitted_dataset) == expected_state
    run_fit(answers, "--max-weight", 2)
    assert fitted_dataset.get()["max_weight"] == 2


def test_no_activate_saves_only_parsing_settings(run_cli, run_fit, fitted_dataset):
    _, expected_answers = read_state(fitted_dataset)
    result = run_fit(OTHER_ANSWERS, "--no-activate", *NEW_SETTINGS)
    view, answers = read_state(fitted_dataset)
    assert (view["options"], view["responses"]["after"]) == (["a", "b"], "So")
    assert (view["target_accuracy"], view["revisions"][0]["calibrator"]) == (0.9, 1)
    assert answers == expected_answers

    run_printed_commands(run_cli, result)
    view = fitted_dataset.get()
    assert view["target_accuracy"] == 0.95
    assert view["revisions"][0].items() >= {"calibrator": 2, "answers": 300}.items()


@pytest.mark.parametrize("flags", [(), ("--add",)], ids=str)
@pytest.mark.parametrize("revision", ["default", "Ann's $prompt 2"])
def test_printed_commands_undo_the_fit(run_cli, run_fit, dataset, revision, flags):
    run_fit(ACCURATE_ANSWERS, "--revision", revision, "--target-accuracy", 0.9)
    expected_state = read_state(dataset, revision)
    result = run_fit(OTHER_ANSWERS, "--revision", revision, "--target-accuracy", 0.8, *flags)
    assert read_state(dataset, revision) != expected_state
    assert len(run_printed_commands(run_cli, result)) == 2
    assert read_state(dataset, revision) == expected_state


def test_printed_commands_repeat_url_without_credentials(run_fit, fitted_dataset, server):
    result = run_fit(OTHER_ANSWERS, "--url", server.url.replace("//", "//user:secret@"))
    assert f"calibrant activate {fitted_dataset.name} 1 --url {server.url}\n" in result.stdout


def test_replaced_audits_are_reported_and_restored(run_cli, run_fit, fitted_dataset):
    record_audits(fitted_dataset, 5, label="a")
    result = run_fit(OTHER_ANSWERS)
    assert "Added 300 answers, and replaced 400 answers and 5 labelled audits." in result.stdout
    run_printed_commands(run_cli, result)
    output = json.loads(run_cli("refit", fitted_dataset.name, "--json", *FAST_METHOD).stdout)
    assert (output["answers"], output["audits"]) == (405, 5)


def test_add_reports_counts_and_needs_no_ids(run_fit, fitted_dataset):
    anonymous_answers = [row | {"id": None} for row in OTHER_ANSWERS[:10]]
    answers = ACCURATE_ANSWERS[:3] + anonymous_answers
    assert "Added 10 answers, and replaced 3 answers." in run_fit(answers, "--add").stdout
    assert "The answers are unchanged" in run_fit(answers, "--add").stdout
    assert fitted_dataset.get()["revisions"][0]["answers"] == 410


def test_better_active_calibrator_stays_in_use(run_cli, run_fit, dataset):
    # These labels suffice for the default target on a first look, but not on a second.
    answers = simulate_two_option_answers(151, error_rate=0)
    run_fit(answers[:150])
    result = run_fit(answers[150:], "--add", "--min-coverage", 0.5)
    assert "Calibrator 1 stays in use" in result.stdout
    assert dataset.get()["revisions"][0].items() >= {"calibrator": 1, "answers": 151}.items()
    assert run_printed_commands(run_cli, result) == [
        f"  calibrant uploads {dataset.name} --restore 1"
    ]


def test_interleaved_fits_each_use_their_own_file(run_fit, fitted_dataset, run_before_fit_request):
    run_before_fit_request(partial(run_fit, simulate_two_option_answers(200, seed=2)))
    run_fit(OTHER_ANSWERS)
    calibrators = fitted_dataset.get("/calibrators")["calibrators"]
    assert [calibrator["answers"] for calibrator in calibrators] == [400, 200, 300]
    assert fitted_dataset.get()["revisions"][0].items() >= {"calibrator": 3, "answers": 300}.items()


def test_colliding_addition_fails_and_can_be_repeated(
    run_fit, fitted_dataset, run_before_fit_request
):
    run_before_fit_request(partial(run_fit, OTHER_ANSWERS[:10], "--add"))
    assert "were not added" in run_fit(OTHER_ANSWERS[10:30], "--add", exit_code=3).stderr
    assert fitted_dataset.get()["revisions"][0]["answers"] == 410
    run_fit(OTHER_ANSWERS[10:30], "--add")
    assert fitted_dataset.get()["revisions"][0]["answers"] == 430


def test_superseded_fit_exits_with_1(run_fit, fitted_dataset, monkeypatch):
    # The service's tests cover the race. With `activate` off, it returns an inactive calibrator.
    refit, reason = Client.refit, Notice("superseded", "Rolled back.")

    def supersede_fit(*arguments, **keywords):
        return replace(refit(*arguments, **keywords | {"activate": False}), not_activated=reason)

    monkeypatch.setattr(Client, "refit", supersede_fit)
    result = run_fit(OTHER_ANSWERS, exit_code=1)
    assert "Nothing changed." in result.stdout
    assert result.stderr == "Error: Rolled back.\n"


def test_same_or_shuffled_file_does_not_lift_breach(run_fit, fitted_dataset):
    breach_calibrator(fitted_dataset)
    expected_state = read_state(fitted_dataset)
    for answers in (ACCURATE_ANSWERS, random.Random(0).sample(ACCURATE_ANSWERS, 400)):
        output = json.loads(run_fit(answers, "--json", exit_code=1).stdout)
        assert output["not_activated"]["code"] == "sample_breached"
        assert fitted_dataset.get("/monitor")["status"] == "breached"
        assert read_state(fitted_dataset) == expected_state


def test_refit_since_includes_audits_before_the_upload(run_cli, run_fit, fitted_dataset):
    record_audits(fitted_dataset, 5, label="a")
    run_fit(OTHER_ANSWERS)
    result = run_cli("refit", fitted_dataset.name, "--since", "2000-01-01", *FAST_METHOD)
    assert "on 305 answers, including 5 audits" in result.stdout


def test_refit_activates_kept_upload_only_on_success(run_cli, fitted_dataset):
    fitted_dataset.upload(INACCURATE_ANSWERS[:200], activate=False)
    expected_state = read_state(fitted_dataset)
    command = ("refit", fitted_dataset.name, "--upload", 2, *FAST_METHOD)
    run_cli(*command, "--min-coverage", 0.5, exit_code=1)
    assert read_state(fitted_dataset) == expected_state
    result = run_cli(*command, "--target-accuracy", 0.5)
    assert fitted_dataset.get()["revisions"][0].items() >= {"calibrator": 3, "answers": 200}.items()
    run_printed_commands(run_cli, result)
    assert read_state(fitted_dataset) == expected_state
