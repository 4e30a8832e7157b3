import gzip
import json
import os
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.http import DatasetClient
from tests.support.server import OVERRIDDEN_CLI_COMMAND, ServerProcess, wait_until
from tests.web.browser import PHONE_VIEWPORT, upload_file, wait_for_next_page
from tests.web.scenarios import INJECTION_STRING, create_breached_dataset, simulate_answers


def get_chart_points(page, chart_type):
    """Wait until the chart is drawn, and return the points of each of its Chart.js datasets."""
    return page.locator(f"[data-chart={chart_type}][width]").evaluate(
        "canvas => Chart.getChart(canvas).data.datasets.map(series => series.data)"
    )


def type_into_fields(page, values):
    """Type each value, starting at the focused element, and press Tab between them."""
    for index, value in enumerate(values):
        if index:
            page.keyboard.press("Tab")
        page.keyboard.type(value)


def test_demo_draws_all_charts_without_overflow_on_phone(page, server):
    page.set_viewport_size(PHONE_VIEWPORT)
    comparison_path = "/comparison?before=default&after=with-examples"
    chart_counts = {"": 4, "/live": 2, comparison_path: 1}
    chart_counts |= dict.fromkeys(["/options", "/plan", "/versions", "/settings"], 0)
    for path, chart_count in chart_counts.items():
        page.goto(f"{server.url}/datasets/demo{path}")
        expect(page.get_by_text("Simulated data")).to_be_visible()
        expect(page.locator("canvas[width]")).to_have_count(chart_count)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
        expect(page.get_by_role("link", name="Compare")).to_be_in_viewport(ratio=1)
    page.goto(f"{server.url}/datasets/demo/options")
    expect(page.locator("[data-label='Acted on']").first).to_be_in_viewport(ratio=1)


def test_plan_and_versions_tables_fit_phone_width(page, server):
    page.set_viewport_size(PHONE_VIEWPORT)
    for path in ("plan", "versions"):
        page.goto(f"{server.url}/datasets/demo/{path}")
        overflow_widths = page.locator(".table-scroll").evaluate_all(
            "tables => tables.map(table => table.scrollWidth - table.clientWidth)"
        )
        assert set(overflow_widths) == {0}


def test_keyboard_previews_target_without_saving_until_confirmed(page, server, dataset_name):
    DatasetClient(server.client, dataset_name).fit(simulate_answers(1000))
    dataset_url = f"/v1/datasets/{dataset_name}"
    target = {"target_accuracy": 0.961, "assurance": 0.95}
    expected = server.client.get(f"{dataset_url}/threshold", params=target).json()
    page.goto(f"{server.url}/datasets/{dataset_name}")
    for text, message in {"0.95": "Did you mean 95%?", "100": "below 100"}.items():
        page.get_by_label("Target accuracy", exact=True).fill(text)
        expect(page.get_by_text(message)).to_be_visible()
        expect(page.locator("#operating-point")).to_be_hidden()
    page.get_by_label("Target accuracy", exact=True).fill("96")
    for key in ("Enter", "Tab", "ArrowRight", "Tab", "ArrowRight"):
        page.keyboard.press(key)

    expect(page.locator("#target-summary")).to_contain_text(
        "96.1% of them right, with 95% assurance"
    )
    expect(page.locator("#operating-point")).to_contain_text(f"{expected['coverage']:.1%}")
    expect(page.locator("#operating-point")).to_contain_text(f"{expected['threshold']:.3f}")
    [point] = get_chart_points(page, "coverage-curve")[0]
    assert (point["x"], point["y"]) == (expected["coverage"], expected["accuracy"])
    assert server.client.get(dataset_url).json()["target_accuracy"] == 0.98

    plan_link = page.get_by_role("link", name="Plan", exact=True)
    assert "target_accuracy=0.961" in plan_link.get_attribute("href")

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Saved")).to_be_disabled()
    assert target.items() <= server.client.get(dataset_url).json().items()


def test_hover_shows_tooltip_of_nearest_curve_point(page, server):
    page.goto(f"{server.url}/datasets/demo")
    canvas = page.locator("[data-chart=coverage-curve]")
    canvas.hover(position={"x": 120, "y": 200})
    title = wait_until(lambda: canvas.evaluate("canvas => Chart.getChart(canvas).tooltip.title"))
    assert title[0].startswith("Acting on")


def test_comparison_form_shows_loading_message(page, server):
    # A 204 response leaves the current page displayed.
    page.route("**/comparison?*before=*", lambda route: route.fulfill(status=204))
    page.goto(f"{server.url}/datasets/demo/comparison")
    expect(page.get_by_role("status")).to_have_text("")
    page.get_by_role("button", name="Compare").click(no_wait_after=True)
    expect(page.get_by_role("status")).to_contain_text("Comparing")


def test_keyboard_edits_policy_then_retires_and_deletes(
    page, server, dataset_name, expected_statuses
):
    expected_statuses.append(422)
    dataset = DatasetClient(server.client, dataset_name)
    dataset.upload(simulate_answers(3), revision="a/b")
    page.goto(f"{server.url}/datasets/{dataset_name}/settings")
    for values in (["2", "", "de\nat"], ["1", "lost", "", "99.5"]):
        page.get_by_role("button", name="Add a group").press("Enter")
        type_into_fields(page, values)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("“Segment column”")
    page.get_by_label("Segment column").fill("language")
    with wait_for_next_page(page):
        page.keyboard.press("Enter")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert list(dataset.get()["groups"].items()) == [
        ("2", {"options": None, "segments": ["de", "at"], "target_accuracy": None}),
        ("1", {"options": ["lost"], "segments": None, "target_accuracy": 0.995}),
    ]

    page.get_by_text("Retire revision a/b").press("Enter")
    with wait_for_next_page(page):
        type_into_fields(page, ["", "a/b\n"])
    page.get_by_role("link", name="Upload labelled answers").wait_for()
    assert dataset.get()["revisions"] == []
    with wait_for_next_page(page):
        page.get_by_role("link", name="Settings").press("Enter")
    page.get_by_text(f"Delete dataset {dataset_name}").press("Enter")
    type_into_fields(page, ["", f"{dataset_name[:-1]}\n"])
    assert dataset.get()["name"] == dataset_name
    page.keyboard.type(f"{dataset_name[-1]}\n")
    expect(page.get_by_role("heading", name="Datasets")).to_be_visible()
    assert dataset.request("GET", "").status_code == 404


def test_editing_response_codes_preserves_other_response_fields(page, server, dataset_name):
    dataset = DatasetClient(server.client, dataset_name)
    responses = {"tokens": {"A": "refund"}, "after": "\nAnswer: ", "separator": " "}
    stored_responses = dataset.update_settings(responses=responses)["responses"]
    page.goto(f"{server.url}/datasets/{dataset_name}/settings")
    codes = page.get_by_role("textbox", name="Codes")
    expect(codes).to_have_value("A = refund")
    for text, message in {"A refund": "code = option", "A = a\nA = b": "same code"}.items():
        codes.fill(text)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("alert")).to_contain_text(message)

    codes.fill("2 = late\n1=refund\n>= = other")
    with wait_for_next_page(page):
        page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    expected_tokens = {"2": "late", "1": "refund", ">=": "other"}
    assert dataset.get()["responses"] == stored_responses | {"tokens": expected_tokens}
    expect(codes).to_have_value("2 = late\n1 = refund\n>= = other")


def test_new_user_can_sign_in_upload_and_sign_out(page, tmp_path, expected_statuses):
    expected_statuses.append(401)
    admin_key = "admin-key-0123456789"
    with ServerProcess(tmp_path, CALIBRANT_ADMIN_KEYS=admin_key) as server:
        page.goto(f"{server.url}/?search=preserved")
        page.get_by_label("Key").fill(admin_key)
        with wait_for_next_page(page):
            page.keyboard.press("Enter")
        expect(page.get_by_text("How much can your classifier do alone?")).to_be_visible()
        assert page.url.endswith("/?search=preserved")
        assert page.evaluate("document.cookie") == ""

        lines = "\n".join(map(json.dumps, simulate_answers(1000)))
        upload_file(page, "my tickets.jsonl.gz", gzip.compress(lines.encode()))
        expect(page.get_by_text("1,000 answers added, 0 replaced, 1,000 in total")).to_be_visible()
        with wait_for_next_page(page):
            page.get_by_role("link", name="Open the dataset").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("my-tickets")
        expect(page.locator("#target-summary")).to_contain_text("Automates")
        page.set_viewport_size(PHONE_VIEWPORT)
        expect(page.get_by_role("link", name="Upload answers")).to_be_in_viewport(ratio=1)

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Key")).to_be_visible()


def test_upload_locates_invalid_cell_and_accepts_example_files(
    page, server, dataset_name, expected_statuses
):
    expected_statuses.append(422)
    page.goto(f"{server.url}/upload?dataset={dataset_name}")
    examples = page.locator("pre").all_inner_texts()
    upload_file(page, "a.csv", examples[0].replace("0.58", "<b>high").encode())
    expect(page.get_by_role("alert")).to_contain_text("Line 3, column “confidence”")
    assert server.client.get(f"/v1/datasets/{dataset_name}").status_code == 404

    for index, example in enumerate(examples):
        page.get_by_role("textbox", name="Revision").fill(f"example-{index}")
        upload_file(page, "a.csv", example.encode())
        expect(page.locator("#upload .banner")).to_contain_text(
            f"Version {index + 1} is active, but defers every answer"
        )
        expect(page.locator("#upload .banner")).to_contain_text("“label” as")


def test_file_modified_after_selection_must_be_reselected(page, server, dataset_name, tmp_path):
    file_path = tmp_path / "answers.csv"
    file_path.write_text("confidence,correct\n7,true\n")
    os.utime(file_path, (1e9, 1e9))  # Chromium detects a change by the modification time.
    page.goto(f"{server.url}/upload?dataset={dataset_name}")
    page.get_by_label("File of labelled answers").set_input_files(file_path)
    expect(page.get_by_label("Role of column confidence")).to_be_visible()
    file_path.write_text("confidence,correct\n0.7,true\n")
    page.get_by_role("button", name="Upload and fit").click()
    expect(page.get_by_role("alert")).to_contain_text("Choose it again")


def test_versions_page_fits_and_rolls_back(page, server, dataset_name):
    DatasetClient(server.client, dataset_name).fit(simulate_answers(300))
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{server.url}/datasets/{dataset_name}/versions")
    page.get_by_label("Method").select_option("isotonic")
    with wait_for_next_page(page):
        page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("row", name="Version 2 Active")).to_contain_text("isotonic")
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("row", name="Version 1 Active")).to_be_visible()
    assert server.client.get(f"/v1/datasets/{dataset_name}/threshold").json()["calibrator"] == 1


def test_refit_after_breach_keeps_method(page, server, dataset_name):
    dataset = DatasetClient(server.client, dataset_name)
    create_breached_dataset(dataset)
    page.goto(f"{server.url}/datasets/{dataset_name}/live")
    page.get_by_role("button", name="Refit on the later labels").click()
    expect(page.locator("#target-summary")).to_contain_text("Automates")
    calibrator = dataset.get("/calibrators/2")
    assert (calibrator["method"], calibrator["active"]) == ("platt", True)


def test_versions_page_shows_why_fit_was_not_activated(page, server, dataset_name):
    dataset = DatasetClient(server.client, dataset_name)
    create_breached_dataset(dataset)
    dataset.upload(simulate_answers(1000))
    page.goto(f"{server.url}/datasets/{dataset_name}/versions")
    expect(page.get_by_label("Method")).to_have_value("platt")
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".banner.warning")).to_contain_text("Version 2 was not activated")
    expect(page.locator(".banner.warning")).to_contain_text("breached")
    page.get_by_role("link", name="Open version 2").click()
    expect(page.get_by_text("version 2, which is not serving decisions")).to_be_visible()


def test_breach_banner_links_to_monitor_where_breach_is_cleared(page, tmp_path, dataset_name):
    # The banner lists 10 breaches, and other files' tests add some to the shared server.
    with ServerProcess(tmp_path, command=OVERRIDDEN_CLI_COMMAND) as server:
        create_breached_dataset(DatasetClient(server.client, dataset_name))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.url)
        with wait_for_next_page(page):
            page.get_by_role("alert").get_by_role("link", name=f"{dataset_name} · default").click()
        expect(page.get_by_role("alert")).to_contain_text("Target breached")
        assert max(point["y"] for point in get_chart_points(page, "audited-accuracy")[0]) < 0.95
        with wait_for_next_page(page):
            page.get_by_role("button", name="Clear the breach").click()
        expect(page.get_by_role("alert")).to_have_count(0)
        assert (
            server.client.get(f"/v1/datasets/{dataset_name}/monitor").json()["status"] != "breached"
        )


def test_revisions_options_and_ids_are_escaped(page, server, dataset_name):
    DatasetClient(server.client, dataset_name).update_settings(target_accuracy=0.9)
    for seed, revision in enumerate(["default", INJECTION_STRING]):
        rows = simulate_answers(
            300, options=[INJECTION_STRING, "plain"], seed=seed, id_prefix=INJECTION_STRING
        )
        DatasetClient(server.client, dataset_name).fit(rows, revision)
    comparison_path = "/comparison?" + urlencode({"before": "default", "after": INJECTION_STRING})

    def assert_rendered_as_text(selector):
        expect(page.locator(selector).filter(has_text=INJECTION_STRING).first).to_be_attached()
        assert page.locator("main img").count() == 0

    page.goto(f"{server.url}/?search={dataset_name}")
    with wait_for_next_page(page):
        page.get_by_role("link", name=INJECTION_STRING).click()
    page.get_by_label("Target accuracy", exact=True).fill("91")
    expect(page.locator("#options")).to_contain_text("The 91% target")
    assert_rendered_as_text("#options th")
    for tab_label in ("Plan", "Live", "Versions"):
        with wait_for_next_page(page):
            page.get_by_role("link", name=tab_label, exact=True).click()
        assert_rendered_as_text("summary")
    with wait_for_next_page(page):
        page.get_by_role("link", name="Upload answers").click()
    expect(page.get_by_role("textbox", name="Revision")).to_have_value(INJECTION_STRING)
    page.goto(f"{server.url}/datasets/{dataset_name}{comparison_path}")
    assert_rendered_as_text(".legend li")
    assert_rendered_as_text(".id-list code")
