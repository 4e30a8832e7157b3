import io
import json
import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.support.http import DatasetClient
from tests.web.browser import select_file, upload_file, wait_for_next_page
from tests.web.scenarios import (
    create_breached_dataset,
    create_unmonitored_dataset,
    simulate_answers,
)


@pytest.fixture
def dataset(server, dataset_name):
    return DatasetClient(server.client, dataset_name)


def open_upload_form(page, server, dataset):
    page.goto(f"{server.url}/upload?dataset={dataset.name}")
    page.get_by_text("More choices").click()
    page.get_by_label("Method").select_option("temperature")


def upload_rows(page, rows):
    upload_file(page, "answers.jsonl", "\n".join(map(json.dumps, rows)).encode())


def get_revision_state(dataset):
    """Return the answer count and the active version of the dataset's only revision."""
    [revision] = dataset.get()["revisions"]
    return revision["answers"], revision["calibrator"]


def download_rows(page, link):
    with page.expect_download() as download:
        link.click()
    return [json.loads(line) for line in download.value.path().read_text().splitlines()]


def test_upload_requires_add_or_replace_and_reports_counts(page, server, dataset):
    create_unmonitored_dataset(dataset)
    dataset.submit_labels([{"id": f"live-{index}", "correct": True} for index in range(3)])
    open_upload_form(page, server, dataset)
    expect(page.get_by_text("already has 300 answers")).to_be_visible()
    upload_rows(page, simulate_answers(400)[290:])
    assert page.get_by_label("Add to them").evaluate("radio => radio.validity.valueMissing")

    page.get_by_label("Add to them").check()
    page.get_by_role("button", name="Upload and fit").click()
    banner = page.locator("#upload .banner")
    expect(banner).to_contain_text("active: 100 answers added, 10 replaced, 400 in total.")

    page.get_by_label("Replace them").check()
    upload_rows(page, simulate_answers(200, seed=5, id_prefix="new-"))
    expect(banner).to_contain_text("400 replaced, 200 in total, and 3 labelled audits replaced")
    expect(banner).to_contain_text("restore upload 2")
    assert get_revision_state(dataset) == (200, 3)


def test_failed_fit_changes_nothing_until_max_weight_is_given(
    page, server, dataset, expected_statuses
):
    expected_statuses.append(422)
    dataset.fit(simulate_answers(40), method="temperature")
    open_upload_form(page, server, dataset)
    expect(page.get_by_label("Largest weight")).to_be_hidden()
    page.get_by_label("Replace them").check()
    rows = simulate_answers(60, seed=1, id_prefix="new-")
    upload_rows(page, [row | {"weight": 1 + index % 2} for index, row in enumerate(rows)])
    expect(page.get_by_role("alert")).to_contain_text("have not changed")
    assert get_revision_state(dataset) == (40, 1)

    page.get_by_label("Largest weight").fill("2.5")
    page.get_by_role("button", name="Upload and fit").click()
    expect(page.get_by_text("Version 2 is active")).to_be_visible()
    assert get_revision_state(dataset) == (60, 2)
    assert dataset.get()["max_weight"] == 2.5


def test_upload_of_breached_sample_is_reported_as_not_activated(page, server, dataset):
    create_breached_dataset(dataset)
    open_upload_form(page, server, dataset)
    page.get_by_label("Replace them").check()
    upload_rows(page, simulate_answers(990))
    expect(page.get_by_role("alert")).to_contain_text("Version 2 was not activated")
    expect(page.get_by_role("alert")).to_contain_text("have not changed")
    assert get_revision_state(dataset) == (1000, 1)


def test_preview_selects_sheet_and_column_roles(page, server, dataset):
    workbook = io.BytesIO()
    rows = [{"guess": "a", "p": index / 40, "gold answer": "A!"} for index in range(1, 40)]
    with pd.ExcelWriter(workbook) as writer:
        for sheet_name in ("First", "Second"):
            pd.DataFrame(rows).to_excel(writer, sheet_name=sheet_name, index=False)
    page.goto(f"{server.url}/upload")
    select_file(page, "File of labelled answers", "other.csv", b"a,b\n1,2")
    errors = page.locator("[name=preview] .error")
    expect(errors).to_contain_text("in the column's menu")
    assert not re.search("`|parameter|_column", errors.inner_text())

    select_file(page, "File of labelled answers", f"{dataset.name}.xlsx", workbook.getvalue())
    expect(page.get_by_role("textbox", name="Dataset")).to_have_value(dataset.name)
    page.get_by_label("Sheet").select_option("Second")
    roles = {"guess": "Prediction", "p": "Confidence", "gold answer": "True label"}
    for header, role in roles.items():
        page.get_by_label(f"Role of column {header}", exact=True).select_option(label=role)
    expect(page.get_by_role("cell", name="0.025")).to_be_visible()
    page.get_by_role("button", name="Upload and fit").click()
    expect(page.locator("#upload .banner")).to_contain_text("Many labels match no option")
    assert get_revision_state(dataset) == (39, 1)

    page.get_by_role("link", name="Open the dataset").click()
    expect(page.get_by_role("link", name="Upload corrected answers")).to_be_visible()
    page.goto(f"{server.url}/upload?dataset={dataset.name}&mode=add")
    expect(page.get_by_label("Add to them")).to_be_checked()


def test_upload_without_activation_keeps_answers(page, server, dataset):
    dataset.fit(simulate_answers(40), method="temperature")
    open_upload_form(page, server, dataset)
    page.get_by_label("Replace them").check()
    page.get_by_label("Activate the answers").uncheck()
    upload_rows(page, simulate_answers(60, seed=1))
    expect(page.get_by_text("Version 2 is fitted, and nothing has changed")).to_be_visible()
    assert get_revision_state(dataset) == (40, 1)


def test_uploads_can_be_downloaded_restored_and_deleted(page, server, dataset):
    create_unmonitored_dataset(dataset)
    dataset.submit_labels([{"id": "live-0", "correct": True}])
    dataset.upload(simulate_answers(5, seed=1))
    page.goto(f"{server.url}/datasets/{dataset.name}/versions")
    first_row, second_row = (page.get_by_role("row", name=f"Upload {number}") for number in (1, 2))
    assert len(download_rows(page, first_row.get_by_role("link"))) == 300
    rows = download_rows(page, page.get_by_role("link", name="with audits"))
    assert [row["id"] for row in rows] == ["0", "1", "2", "3", "4", "live-0"]

    with wait_for_next_page(page):
        first_row.get_by_role("button", name="Restore").click()
    expect(first_row).to_contain_text("Active")
    assert get_revision_state(dataset) == (300, 1)

    page.once("dialog", lambda dialog: dialog.dismiss())
    second_row.get_by_role("button", name="Delete").click()
    assert len(dataset.get("/uploads")["uploads"]) == 2
    page.once("dialog", lambda dialog: dialog.accept())
    with wait_for_next_page(page):
        second_row.get_by_role("button", name="Delete").click()
    expect(second_row).to_have_count(0)
    assert [upload["number"] for upload in dataset.get("/uploads")["uploads"]] == [1]
