import pytest

from tests.client.mock_service import reserve_closed_port, serve_response
from tests.support.server import ServerProcess


def test_ambiguous_label_column_error_names_the_flag(run_cli, dataset_name):
    result = run_cli("fit", dataset_name, "-", stdin="label,gold,conf\na,a,0.5\n", exit_code=3)
    assert "`label_column`" in result.stderr
    assert result.stderr.endswith(" Related option: --label-column.\n")


@pytest.mark.parametrize(
    ("command", "parameters", "expected_hint"),
    [
        (
            ("fit", "tickets", "answers.csv"),
            ["label_column", "correct_column"],
            " Related options: --label-column, --correct-column.",
        ),
        (("status", "tickets"), ["label_column", "revision"], " Related option: --revision."),
        (("compare", "tickets", "v1", "v2"), ["before", "revision"], ""),
        (("status",), [], ""),
    ],
    ids=["all_accepted", "one_accepted", "none_accepted", "no_parameters"],
)
def test_problem_detail_is_printed_unchanged_with_flags_of_the_command(
    run_cli, tmp_path, monkeypatch, command, parameters, expected_hint
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "answers.csv").write_text("confidence\n0.5\n")
    detail = "Column '?revision=v2' is ambiguous. Set the `label_column` parameter."
    problem = {"code": "invalid_input", "detail": detail, "parameters": parameters}
    with serve_response(422, problem) as service:
        result = run_cli(*command, "--url", service.url, exit_code=3)
    assert result.stderr == f"Error: {detail}{expected_hint}\n"


@pytest.mark.parametrize(
    ("status", "exit_code"), [(403, 3), (404, 3), (413, 3), (429, 4), (500, 4), (503, 4), (507, 4)]
)
def test_exit_code_distinguishes_retryable_problems(run_cli, status, exit_code):
    with serve_response(status, {"code": "error", "detail": "Failed."}) as service:
        run_cli("status", "--url", service.url, exit_code=exit_code)


def test_response_from_another_server_exits_with_4(run_cli):
    with serve_response(404, b"<html>") as service:
        assert "Check --url" in run_cli("status", "--url", service.url, exit_code=4).stderr


def test_connection_failure_exits_with_4_and_omits_the_password(run_cli):
    with reserve_closed_port() as port:
        result = run_cli("status", "--url", f"http://user:secret@127.0.0.1:{port}", exit_code=4)
    assert "calibrant serve" in result.stderr
    assert "secret" not in result.stderr


def test_url_without_scheme_exits_with_2(run_cli, server):
    assert "Usage:" in run_cli("status", "--url", f"localhost:{server.port}", exit_code=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("status", ".."),
        ("status", "--revision", "v1"),
        ("decide", "a", "-", "--revision", "\udcff"),
        ("fit", "a", "no-such-file.csv"),
        ("fit", "a", "-", "--min-coverage", "60"),
        ("fit", "a", "-", "--min-coverage", "nan"),
        ("fit", "a", "-", "--target-accuracy", "100%"),
        ("fit", "a", "-", "--target-accuracy", "0"),
        ("fit", "a", "-", "--assurance", "1"),
        ("fit", "a", "-", "--method", "isotnic"),
        ("fit", "a", "-", "--responses", "{"),
        ("fit", "a", "-", "--responses", "[]"),
        ("fit", "a", "-", "--options", "a,a"),
        ("fit", "a", "-", "--options", "a,,b"),
        ("fit", "a", "-", "--max-weight", "0"),
        ("fit", "a", "-", "--max-weight", "nan"),
        ("refit", "a", "--since", "yesterday"),
        ("refit", "a", "--upload", "0"),
        ("uploads", "a", "--restore", "1", "--delete", "2"),
        ("activate", "a", "latest"),
    ],
)
def test_usage_error_exits_with_2(run_cli, arguments):
    assert "Usage:" in run_cli(*arguments, exit_code=2).stderr


def test_key_is_read_from_environment_and_never_printed(run_cli, tmp_path):
    key = "k" * 32
    with ServerProcess(tmp_path, CALIBRANT_ADMIN_KEYS=key) as server:
        command = ("status", "--url", server.url)
        assert "no datasets" in run_cli(*command, CALIBRANT_KEY=key).stdout
        assert "CALIBRANT_KEY" in run_cli(*command, exit_code=3).stderr
        assert key not in run_cli(*command, CALIBRANT_KEY=f"{key}\nx", exit_code=2).stderr
