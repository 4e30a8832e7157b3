import re

from tests.support.http import assert_problem_response, assert_success


def test_every_route_rejects_unknown_query_parameter(client):
    for path, methods in assert_success(client.get("/openapi.json"))["paths"].items():
        for method in methods if path.startswith("/v1") else ():
            response = client.request(method, re.sub("{.*?}", "1", path) + "?targte=1")
            assert "targte" in assert_problem_response(response, 422)["detail"], (method, path)


def test_parameter_repeated_with_equal_values_is_accepted(fitted_dataset):
    assert fitted_dataset.get("/threshold", assurance=[0, 0]) == fitted_dataset.get(
        "/threshold", assurance=0
    )
    assert fitted_dataset.decide_batch([], assurance=[0, 0]) == []
