import re

from calibrant.api.openapi import examples
from tests.support.http import DatasetClient, assert_success


def test_swagger_ui_loads_only_local_assets(server):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", server.client.get("/docs").text)
    assert len(links) == 4
    for link in links:
        assert re.match("/[a-z]", link)
        assert server.client.get(link).is_success


def test_every_schema_reference_resolves(server):
    response = server.client.get("/openapi.json")
    referenced = set(re.findall(r'#/components/schemas/([^"]+)', response.text))
    defined = response.json()["components"]["schemas"].keys()
    assert {"Answer", "Decision", "Problem"} < referenced <= defined


def test_every_example_is_accepted(server, dataset_name):
    dataset = DatasetClient(server.client, dataset_name)
    for settings in examples.BODIES_BY_COMPONENT["Settings"].values():
        dataset.update_settings(**settings)
    for answer in examples.ANSWERS.values():
        dataset.decide(answer)
    for labels in examples.BODIES_BY_COMPONENT["LabelList"].values():
        assert assert_success(dataset.request("POST", "/labels", labels))["matched"] == 1
    for answers in examples.LABELLED_ANSWERS.values():
        for request in examples.BODIES_BY_COMPONENT["FitRequest"].values():
            dataset.fit(answers, **request)
    assert DatasetClient(server.client, "demo").decide(examples.DEMO_TICKET)["confidence"] > 0
