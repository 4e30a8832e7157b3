import json

import httpx2
import pytest
from playwright.sync_api import expect

from calibrant import Client
from tests.support.http import CONFIDENT_ANSWER, DatasetClient, simulate_two_option_answers
from tests.support.proxy import run_prefix_proxy
from tests.support.server import ServerProcess
from tests.support.timeouts import TIMEOUT_SECONDS
from tests.web.browser import upload_file, wait_for_next_page

PREFIX = "/v1/tools"  # Its first segment is also that of the API's routes.
KEYS = {"CALIBRANT_ADMIN_KEYS": "admin", "CALIBRANT_CLIENT_KEYS": "client"}


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    directory = tmp_path_factory.mktemp("root-path")
    with (
        ServerProcess(directory, CALIBRANT_ROOT_PATH=f"{PREFIX}/", **KEYS) as server,
        run_prefix_proxy(server.port, PREFIX) as origin,
    ):
        dataset = DatasetClient(server.client, "tickets")
        dataset.fit(simulate_two_option_answers(2000), method="temperature")
        yield origin + PREFIX
        # The fast path logs no successful decision, unlike the fallback.
        assert '/decisions", "status": 200' not in server.log_path.read_text()


def test_api_and_key_roles_work_behind_prefix(base_url):
    with Client(base_url, "client") as client:
        assert client.decide("tickets", CONFIDENT_ANSWER).decision == "act"
    with httpx2.Client(base_url=base_url, timeout=TIMEOUT_SECONDS, trust_env=False) as http:
        assert http.get("/healthz").is_success
        assert http.get("/v1/datasets", headers={"Accept": "text/html"}).json()["status"] == 401
        assert (
            http.get("/v1/datasets", headers={"Authorization": "Bearer client"}).status_code == 403
        )
        http.headers["Authorization"] = "Bearer admin"
        assert http.get("/openapi.json").json()["servers"] == [{"url": PREFIX}]
        assert f"{PREFIX}/docs" in http.get("/unknown").json()["detail"]


def test_dashboard_and_swagger_ui_work_behind_prefix(base_url, page, expected_statuses):
    expected_statuses.append(401)
    page.goto(f"{base_url}/datasets/tickets")
    page.get_by_label("Key").fill("admin")
    with wait_for_next_page(page):
        page.keyboard.press("Enter")
    expect(page.locator("#target-summary")).to_contain_text("Automates")
    assert [cookie["path"] for cookie in page.context.cookies()] == [PREFIX]

    read_urls = "elements => elements.map(element => element.href ?? element.action)"
    for url in page.locator("nav a").evaluate_all(read_urls):
        page.goto(url)
        for linked_url in page.locator("a[href], form").evaluate_all(read_urls):
            assert linked_url.startswith(f"{base_url}/"), url

    page.goto(f"{base_url}/docs")
    expect(page.get_by_role("heading", name="Labelling")).to_be_visible()
    page.goto(f"{base_url}/upload")
    upload_file(page, "answers.json", json.dumps(simulate_two_option_answers(300)).encode())
    with wait_for_next_page(page):
        page.get_by_role("link", name="Open the dataset").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Key")).to_be_visible()
    assert page.url == f"{base_url}/"
    assert not page.context.cookies()
