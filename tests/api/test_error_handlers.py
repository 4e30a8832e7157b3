import pytest

from tests.support.http import assert_problem_response


def test_unknown_path_returns_problem(client):
    assert_problem_response(client.get("/v1/nothing"), 404, "not_found")


@pytest.mark.parametrize(
    ("path", "expected_methods"),
    [
        ("/v1/datasets", "GET, HEAD"),
        ("/v1/datasets/a", "DELETE, GET, HEAD, PUT"),
        ("/v1/datasets/a/decisions", "GET, HEAD, POST"),
        ("/v1/datasets/a/decisions/batch", "POST"),
        ("/openapi.json", "GET, HEAD"),
    ],
)
def test_unsupported_method_returns_problem_with_all_allowed_methods(
    client, path, expected_methods
):
    response = client.patch(path)
    assert_problem_response(response, 405, "method_not_allowed")
    assert response.headers["allow"] == expected_methods


def test_unsupported_method_on_static_file_returns_problem(client):
    assert_problem_response(client.patch("/static/style.css"), 405, "method_not_allowed")
