import json

import pytest
from playwright.sync_api import expect

from tests.support.http import DatasetClient
from tests.support.server import wait_until
from tests.web.browser import PHONE_VIEWPORT, select_file, wait_for_next_page
from tests.web.scenarios import INJECTION_STRING, create_pool, label_queue, simulate_answers


@pytest.fixture
def dataset(server, dataset_name):
    return DatasetClient(server.client, dataset_name)


def open_label_page(page, server, dataset):
    page.goto(f"{server.url}/datasets/{dataset.name}/label")
    expect(page.locator("#item-id")).to_be_visible()


def press_shortcut(page, key):
    """Wait for an item, press `key`, and return the item's id."""
    expect(page.locator("#item-id")).to_be_visible()
    item_id = page.locator("#item-id").text_content()
    page.keyboard.press(key)
    return item_id


def test_keyboard_labels_audits_newest_first_and_undoes(page, server, dataset):
    options = ["refund", "late_delivery", "password", INJECTION_STRING]
    dataset.update_settings(audit_rate=1.0, item_url="https://helpdesk.example/{id}")
    dataset.fit(simulate_answers(100, options=options), method="platt")
    dataset.decide_batch(simulate_answers(4, options=["refund"], id_prefix="a/"))
    open_label_page(page, server, dataset)
    expect(page.locator("#item-link")).to_have_attribute("href", "https://helpdesk.example/a%2F3")

    assert [press_shortcut(page, key) for key in "rcw"] == ["a/3", "a/2", "a/1"]
    expect(page.get_by_role("option", name=INJECTION_STRING)).to_be_visible()
    page.keyboard.type("delivery lat\n")
    press_shortcut(page, "r")
    expect(page.get_by_text("No audit awaits a label")).to_be_visible()
    assert dataset.get_record("a/3")["correct"] is True
    assert dataset.get_record("a/2")["undecidable"]
    assert dataset.get_record("a/1")["label"] == "late_delivery"

    page.keyboard.press("u")
    wait_until(lambda: dataset.get_record("a/0")["correct"] is None)
    assert press_shortcut(page, "w") == "a/0"
    page.keyboard.press("Enter")
    wait_until(lambda: dataset.get_record("a/0")["correct"] is False)


def test_labels_survive_failed_requests_and_reload(page, server, dataset, expected_statuses):
    expected_statuses.extend([404, 503])
    create_pool(dataset)
    open_label_page(page, server, dataset)
    page.route("**/labels?*", lambda route: route.fulfill(status=503))
    for key in "rrcru":  # The undo of the unsent label is the fourth entry.
        press_shortcut(page, key)
    expect(page.get_by_text("Retrying 4 labels")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Retrying 4 labels")).to_be_visible()
    page.unroute("**/labels?*")
    expect(page.locator("#queue-progress .value").nth(1)).to_have_text("3")
    expect(page.locator("#send-error")).to_be_empty()
    expect(page.locator("#rejection")).to_be_empty()
    assert dataset.get("/pool")["labelled"] == 3


def test_rejected_label_returns_its_item(page, server, dataset, expected_statuses):
    expected_statuses.append(413)
    create_pool(dataset)
    open_label_page(page, server, dataset)
    item_id = press_shortcut(page, "w")
    page.keyboard.insert_text("x" * 5000)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"The change to {item_id} was rejected")).to_be_visible()
    press_shortcut(page, "r")
    assert press_shortcut(page, "r") == item_id


def test_text_file_is_parsed_locally(page, server, dataset):
    create_pool(dataset, id_prefix="900719925474099")  # Beyond the exact integers of JavaScript.
    open_label_page(page, server, dataset)
    item_id = page.locator("#item-id").text_content()
    text = f"Café; one,\r\n{INJECTION_STRING}"
    quoted_text = text.replace('"', '""')
    contents_by_filename = {
        "a.csv": f'\ufeffnote,ID,text\r\n\r\n5" disk,1,\r\n,{item_id},"{quoted_text}"',
        "b.csv": f'"a,b,c";text;id\n;"{quoted_text}";{item_id}\n',
        "c.jsonl": f'{{"id": 1}}\n\n{{"id": {item_id}, "body": {json.dumps(text)}}}\n',
    }
    errors_by_content = {
        b'id,text\n1,"a': "Row 2 has a quoted field with no closing quote",
        b"id,text\n1,a,b": "Row 2 has 3 fields",
        b"id,text\n1,a\n1,b": "more than one text",
        b"id,text\n1,caf\xe9": "not UTF-8",
        b"": "The file is empty",
    }
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    for filename, content in contents_by_filename.items():
        select_file(page, "File of texts", filename, content.encode())
        expect(page.locator("#item-text")).to_have_js_property("textContent", text)
        select_file(page, "File of texts", "other.csv", b"id,text\n1,a")
        expect(page.get_by_text("no row with this id")).to_be_visible()
    for content, message in errors_by_content.items():
        select_file(page, "File of texts", "invalid.csv", content)
        expect(page.get_by_text(message)).to_be_visible()
    assert requests == []


def test_new_user_uploads_pool_edits_settings_and_fits(page, server, dataset):
    answers = [answer | {"correct": True} for answer in simulate_answers(400)]
    page.goto(f"{server.url}/upload/pool")
    rows = [f"{row['id']},{row['prediction']},{row['confidence']}" for row in answers]
    content = "\n".join(["id,prediction,confidence", *rows]).encode()
    select_file(page, "File of unlabelled answers", f"{dataset.name}.csv", content)
    page.get_by_role("button", name="Upload the pool").press("Enter")
    expect(page.get_by_role("link", name="Start labelling")).to_be_focused()
    with wait_for_next_page(page):
        page.keyboard.press("Enter")

    with wait_for_next_page(page):
        page.get_by_role("link", name="Settings").press("Enter")
    page.get_by_label("Target accuracy").first.fill("80")
    page.get_by_label("Item URL").fill("https://helpdesk.example/{id}")
    with wait_for_next_page(page):
        page.keyboard.press("Enter")
    expect(page.get_by_text("Saved.")).to_be_visible()
    expected_settings = {"target_accuracy": 0.8, "item_url": "https://helpdesk.example/{id}"}
    assert expected_settings.items() <= dataset.get().items()

    label_queue(dataset, answers, len(answers))
    with wait_for_next_page(page):
        page.get_by_role("link", name="Label", exact=True).press("Enter")
    expect(page.get_by_text("Labelling is done")).to_be_visible()
    with wait_for_next_page(page):
        page.get_by_role("button", name="Fit and activate").press("Enter")
    expect(page.locator("#target-summary")).to_contain_text("The labelling queue certified this")

    with wait_for_next_page(page):
        page.get_by_role("link", name="Settings").press("Enter")
    page.get_by_label("Item URL").clear()
    page.keyboard.press("Tab")
    with wait_for_next_page(page):
        page.keyboard.type(" \n")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert {"item_url": None, "auto_refit": True}.items() <= dataset.get().items()


def test_recorded_decisions_extend_pool(page, server, dataset):
    create_pool(dataset)
    dataset.decide_batch(simulate_answers(30, seed=1, id_prefix="live-"))
    page.goto(f"{server.url}/upload/pool?dataset={dataset.name}")
    page.get_by_label("latest recorded decisions").press("Space")
    expect(page.get_by_label("Add to them")).to_be_visible()  # `press` does not wait for this.
    page.get_by_label("Add to them").press("Space")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The pool has 1,030 answers")).to_be_visible()


def test_demo_pool_is_labelled_with_buttons_on_phone(page, server):
    page.set_viewport_size(PHONE_VIEWPORT)
    open_label_page(page, server, DatasetClient(server.client, "demo-unlabelled"))
    expect(page.locator("#item-text")).not_to_be_empty()
    expect(page.get_by_role("button", name="Cannot tell")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Wrong").click()
    page.get_by_role("option").last.click()
    expect(page.locator("#queue-progress .value").nth(1)).to_have_text("1")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
