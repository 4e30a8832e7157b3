import re
from dataclasses import replace
from html import unescape
from typing import get_args

import pytest
from fastapi.testclient import TestClient

from calibrant.services.monitoring import status
from calibrant.views.monitoring import MonitorStatus
from calibrant.web import pages
from calibrant.web.filters import format_rough_count
from tests.conftest import create_test_client
from tests.support.http import DatasetClient, assert_success, simulate_two_option_answers
from tests.web.scenarios import (
    create_breached_dataset,
    create_pool,
    create_unmonitored_dataset,
    label_queue,
    simulate_answers,
)

DATASET_PAGE_PATHS = [
    "",
    "/options",
    "/label",
    "/plan",
    "/live",
    "/versions",
    "/comparison",
    "/settings",
]


@pytest.fixture(scope="module")
def html_client(tmp_path_factory):
    """A client that accepts HTML. The dataset `many-options` has two pages of options."""
    database_url = f"sqlite:///{tmp_path_factory.mktemp('pages')}/calibrant.db"
    with create_test_client(database_url) as test_client:
        test_client.headers["Accept"] = "text/html"
        dataset = DatasetClient(test_client, "many-options")
        dataset.fit(simulate_answers(1000, options=[f"option-{index}" for index in range(60)]))
        dataset.update_settings(target_accuracy=0.95)
        yield test_client


def fetch_page_text(html_client, url, expected_status=200):
    response = html_client.get(url)
    assert response.status_code == expected_status, response.text
    return " ".join(re.sub("<[^>]*>", "", response.text).split())


def test_headline_coverage_matches_api(html_client):
    coverage = html_client.get("/v1/datasets/many-options/threshold").json()["coverage"]
    expected_headline = (
        f"Automates {coverage:.0%} of answers, at least 95% of them right, with 90% assurance"
    )
    assert expected_headline in fetch_page_text(html_client, "/datasets/many-options")
    assert "Would automate" in fetch_page_text(html_client, "/datasets/many-options?assurance=0")


def test_overview_plan_and_live_show_the_same_range_of_labels(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    dataset.fit([row | {"correct": True} for row in simulate_answers(100)], method="temperature")
    label_range = dataset.get("/plan")["labels_needed"]
    low, high = (format_rough_count(label_range[key] - 100) for key in ("low", "high"))
    for path in ("", "/plan", "/live"):
        text = fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")
        assert f"{low} to {high} more" in text
    assert "mode=add" in html_client.get(f"/datasets/{dataset_name}").text
    assert "too few labels ■ Not acting" in fetch_page_text(html_client, f"/?search={dataset_name}")


def test_unreachable_target_suggests_reachable_accuracy(html_client, dataset_name):
    calibrator = DatasetClient(html_client, dataset_name).fit(simulate_answers(600, flip_rate=0.2))
    reachable_accuracy = calibrator["threshold"]["reachable_accuracy"]
    text = fetch_page_text(html_client, f"/datasets/{dataset_name}")
    assert "98% is out of reach" in text
    assert f"Try {100 * reachable_accuracy:g}%" in text
    plan_text = fetch_page_text(html_client, f"/datasets/{dataset_name}/plan")
    assert "2,400 labels are not expected to change" in plan_text
    assert "as now" in fetch_page_text(html_client, "/datasets/many-options/plan")


@pytest.mark.parametrize(
    "rows",
    [
        [{"confidence": 1, "correct": True}],
        [{"confidence": 0, "correct": False}] * 30,
        [{"score": index / 40, "label": index > 15} for index in range(40)],
    ],
    ids=["one answer", "all incorrect", "binary"],
)
def test_all_pages_render_for_edge_case_calibration_set(html_client, dataset_name, rows):
    DatasetClient(html_client, dataset_name).fit(rows)
    for path in DATASET_PAGE_PATHS:
        assert "None%" not in fetch_page_text(
            html_client, f"/datasets/{dataset_name}{path}?assurance=0"
        )
    DatasetClient(html_client, dataset_name).upload(rows, revision="v2")
    comparison_url = f"/datasets/{dataset_name}/comparison?before=default&after=v2"
    assert "Side by side" in fetch_page_text(html_client, comparison_url)


def test_all_pages_render_without_calibrator(html_client, dataset_name):
    DatasetClient(html_client, dataset_name).update_settings()
    assert "there are no labelled answers" in fetch_page_text(
        html_client, f"/datasets/{dataset_name}"
    )
    for path in DATASET_PAGE_PATHS:
        assert dataset_name in fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")
    DatasetClient(html_client, dataset_name).upload(simulate_answers(20), revision="v2")
    assert "Fit a calibrator" in fetch_page_text(html_client, f"/datasets/{dataset_name}")
    for path in DATASET_PAGE_PATHS:
        assert dataset_name in fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")


def test_pages_direct_pool_without_calibrator_to_labelling(html_client, dataset_name):
    create_pool(DatasetClient(html_client, dataset_name))
    texts = {
        path: fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")
        for path in DATASET_PAGE_PATHS
    }
    assert all("Label the pool" in texts[path] for path in ("", "/plan", "/live"))
    assert "Fit on the queue's labels" in unescape(texts["/versions"])
    assert "1,000 in the pool" in fetch_page_text(html_client, f"/?search={dataset_name}")


def test_pages_do_not_present_queue_labels_as_random_sample(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    # Without errors, the result does not depend on the pool's random order.
    label_queue(dataset, [answer | {"correct": True} for answer in create_pool(dataset)], 60)
    calibrator = dataset.fit()
    assert calibrator["source"] == "queue"
    texts = {
        path: fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")
        for path in DATASET_PAGE_PATHS
    }
    assert f"Automates {calibrator['threshold']['coverage']:.0%} of answers" in texts[""]
    assert "they are not a random sample" in texts[""]
    assert "if the pool is a random sample" in texts[""]
    assert "Accuracy without deferringUnknown" in texts[""]
    assert "weighted estimates" in texts["/options"]
    assert "for further labels from the queue" in texts["/plan"]
    assert "From the queue" in texts["/versions"]


def test_breach_is_shown_on_all_pages_and_changes_headline(html_client, dataset_name):
    create_breached_dataset(DatasetClient(html_client, dataset_name))
    for path in DATASET_PAGE_PATHS:
        text = fetch_page_text(html_client, f"/datasets/{dataset_name}{path}")
        assert "Every answer is now deferred" in text
    assert "Automates" not in fetch_page_text(html_client, f"/datasets/{dataset_name}")
    assert f"{dataset_name} · default" in fetch_page_text(html_client, "/?search=many")
    DatasetClient(html_client, dataset_name).update_settings(on_breach="warn")
    assert "It is still acting" in fetch_page_text(html_client, f"/datasets/{dataset_name}")


def test_breach_banner_quotes_its_target_on_its_revision_only(html_client, dataset_name):
    dataset, url = DatasetClient(html_client, dataset_name), f"/datasets/{dataset_name}"
    create_breached_dataset(dataset)
    dataset.update_settings(target_accuracy=0.99)
    dataset.upload(simulate_answers(5), revision="v2")
    assert "missed 95% accuracy" in fetch_page_text(html_client, url)
    assert "Target breached" not in fetch_page_text(html_client, f"{url}?revision=v2")


def test_live_page_separates_the_active_version_from_the_lifetime(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    create_unmonitored_dataset(dataset)
    dataset.fit(method="platt")
    dataset.decide_batch(simulate_answers(7, id_prefix="later-"))
    text = fetch_page_text(html_client, f"/datasets/{dataset_name}/live")
    assert re.search(r"Traffic of version 2 Since [^.]+\. Decisions7", text)
    assert re.search(r"Over all versions, since .+ UTC: 307 decisions", text)


def test_calibrators_breached_together_are_marked(html_client, dataset_name):
    create_breached_dataset(DatasetClient(html_client, dataset_name), version_count=2)
    text = fetch_page_text(html_client, f"/datasets/{dataset_name}/versions")
    assert text.partition("History")[2].count("Breached") == 2
    assert "breached together" in text
    assert "would not clear" in fetch_page_text(html_client, f"/datasets/{dataset_name}?version=1")


def test_unmonitored_status_is_shown(html_client, dataset_name):
    create_unmonitored_dataset(DatasetClient(html_client, dataset_name))
    for url in (f"/datasets/{dataset_name}/live", f"/?search={dataset_name}"):
        assert "? Unmonitored" in fetch_page_text(html_client, url)


def test_every_monitor_status_has_badge_and_headline(html_client, dataset_name, monkeypatch):
    dataset = DatasetClient(html_client, dataset_name)
    dataset.update_settings()
    get_monitor = status.get_monitor
    for name in get_args(MonitorStatus):
        monkeypatch.setattr(
            status, "get_monitor", lambda *args, name=name: replace(get_monitor(*args), status=name)
        )
        assert f'class="badge {name}"' in html_client.get(f"/datasets/{dataset_name}/live").text


def test_overview_explains_further_look_only(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    dataset.update_settings(target_accuracy=0.9)
    rows = simulate_answers(400)
    dataset.fit(rows[:300], method="temperature")
    dataset.fit(rows, method="temperature")
    url = f"/datasets/{dataset_name}?version="
    assert "This is look" not in fetch_page_text(html_client, f"{url}1")
    assert "This is look 2" in fetch_page_text(html_client, f"{url}2")


def test_comparison_marks_breached_and_uncalibrated_revisions(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    create_breached_dataset(dataset)
    dataset.upload(simulate_answers(100), revision="v2")
    url = f"/datasets/{dataset_name}/comparison?before=default&after=v2"
    text = fetch_page_text(html_client, url)
    assert "default is breached and defers every answer" in text
    assert "v2 has no calibrated figures: it has no active calibrator" in text

    dataset.fit(revision="v2", method="temperature")
    dataset.upload(simulate_two_option_answers(100), revision="v2")
    assert "cannot score these answers" in fetch_page_text(html_client, url)


def test_comparison_links_to_plan_for_required_label_count(html_client, dataset_name):
    dataset, url = DatasetClient(html_client, dataset_name), f"/datasets/{dataset_name}"
    rows = [row | {"correct": True} for row in simulate_answers(40)]
    dataset.upload(rows)
    threshold = dataset.fit(rows, "v2", method="temperature")["threshold"]
    assert threshold["answers_needed"]
    html = html_client.get(f"{url}/comparison?before=default&after=v2").text
    assert f'{url}/plan?revision=v2">See how many more' in html
    assert "it would take" not in html


def test_upload_list_is_paginated_newest_first(html_client, dataset_name):
    for seed in range(pages.UPLOADS_PER_PAGE + 1):
        DatasetClient(html_client, dataset_name).upload(simulate_answers(2, seed=seed))
    url = f"/datasets/{dataset_name}/versions"
    assert 'href="?upload_page=2"' in html_client.get(url).text
    text = fetch_page_text(html_client, f"{url}?upload_page=2")
    assert re.findall(r"Upload&nbsp;(\d+)", text) == ["1"]


@pytest.mark.parametrize(
    ("order", "get_key"),
    [("accuracy", lambda row: row["base_accuracy"]), ("wrong", lambda row: -row["errors"])],
)
def test_option_pages_sort_all_options_without_threshold(html_client, order, get_key):
    acting = html_client.get("/v1/datasets/many-options/calibrators/1").json()["acting"]
    key_by_option = {row["option"]: get_key(row) for row in acting["options"]}
    url = f"/datasets/many-options/options?target_accuracy=0.99999&order={order}"
    text = "".join(fetch_page_text(html_client, f"{url}&page={page}") for page in (1, 2))
    keys = [key_by_option[option] for option in re.findall(r"option-\d+", text)]
    assert keys == sorted(key_by_option.values())


def test_tabs_keep_the_previewed_target(html_client):
    html = html_client.get("/datasets/many-options/options?target_accuracy=0.9").text
    assert "/plan?revision=default&amp;target_accuracy=0.9" in html
    assert re.findall(r'aria-current="page">(\w+)', html) == ["Options"]


def test_overview_reports_unmatched_labels_and_then_outdated_fit(html_client, dataset_name):
    dataset, url = DatasetClient(html_client, dataset_name), f"/datasets/{dataset_name}"
    rows = [row | {"correct": None, "label": "unknown"} for row in simulate_answers(60)]
    dataset.fit(rows, method="platt")
    assert "many labels match no option" in fetch_page_text(html_client, url)
    assert "older than the answers" not in fetch_page_text(html_client, url)
    assert "unknown (20)" in fetch_page_text(html_client, f"{url}/options")
    dataset.upload(simulate_answers(60))
    assert "older than the answers" in fetch_page_text(html_client, url)
    assert ">Refit</button>" in html_client.get(url).text

    dataset.fit(method="platt", activate=False)
    assert "Version 2 is fitted on them, but is not active" in fetch_page_text(html_client, url)
    assert ">Refit</button>" not in html_client.get(url).text


def test_comparison_preselects_revisions_and_reports_lower_coverage(html_client, dataset_name):
    dataset, url = DatasetClient(html_client, dataset_name), f"/datasets/{dataset_name}/comparison"
    dataset.update_settings(target_accuracy=0.96)
    rows = simulate_answers(1000)
    dataset.fit(rows, method="platt")
    # The same outcomes, with no ranking among the less confident half.
    tied_rows = [row | {"confidence": 0.5} if row["confidence"] < 0.97 else row for row in rows]
    dataset.fit(tied_rows, "v2", method="platt")
    for revision in ("default", "v2"):
        html = html_client.get(url, params={"revision": revision}).text
        assert re.findall(r'value="(\w+)" selected', html) == ["default", "v2"]
    text = fetch_page_text(html_client, f"{url}?before=default&after=v2")
    assert re.search(r"v2 meets the target, but coverage falls from \d+% to \d+%", text)
    assert "default (in use)v2 (candidate)" in text

    assert_success(dataset.request("PUT", "/pool", {"answers": rows[:5]}, revision="v3"))
    for after, message in {"default": "two different", "v3": "has no labelled answers"}.items():
        text = fetch_page_text(html_client, f"{url}?before=default&after={after}")
        assert message in text
        assert "Candidate" in text


def test_pages_describe_each_policy(html_client, dataset_name):
    dataset = DatasetClient(html_client, dataset_name)
    dataset.update_settings(segment_field="language", target_accuracy=0.9, audit_rate=1.0)
    rows = simulate_answers(900, options=["fraud", "normal"])
    rows = [row | {"language": "de" if index < 10 else "en"} for index, row in enumerate(rows)]
    dataset.fit(rows, method="platt")
    texts_by_settings = [
        ({"groups": {"german": {"segments": ["de"]}}}, "german In de Defers all: needs", "'rest'"),
        ({"never_act": ["fraud"]}, "Always deferred: “fraud”", "Traffic of version 1"),
        ({"min_recall": 0.9, "positive_option": "fraud"}, "at 90% recall of “fraud”", "recall of"),
        ({"objective": "overall_accuracy"}, "keeping 90% of all answers", "90% overall accuracy"),
        ({"shortlist_coverage": 0.9}, "Shortlists", "Traffic of version 1"),
    ]
    dataset.decide_batch(simulate_answers(20, options=["fraud", "normal"], id_prefix="live-"))
    defaults = dataset.get()
    for settings, overview_text, live_text in texts_by_settings:
        dataset.update_settings(**settings)
        texts = {
            path: unescape(fetch_page_text(html_client, f"/datasets/{dataset_name}{path}"))
            for path in DATASET_PAGE_PATHS
        }
        assert overview_text in texts[""]
        assert live_text in texts["/live"]
        assert "Confusion matrix" in texts[""]
        assert "Segments, least accurate first" in texts[""]
        assert "`" not in "".join(texts.values())
        dataset.update_settings(**{name: defaults[name] for name in settings})


def test_every_link_starts_with_the_base_path(html_client):
    prefixed_client = TestClient(
        html_client.app, "http://localhost", root_path="/prefix", client=("127.0.0.1", 50000)
    )
    dataset_paths = [f"/datasets/many-options{path}" for path in DATASET_PAGE_PATHS]
    for path in ("/", "/upload", "/upload/pool", *dataset_paths):
        urls = re.findall(r'="(/[^"]*)"', prefixed_client.get(f"/prefix{path}").text)
        assert {url.split("/")[1] for url in urls} == {"prefix"}


def test_dataset_list_supports_pagination_and_search(html_client):
    for index in range(pages.DATASETS_PER_PAGE + 1):
        DatasetClient(html_client, f"listed-{index:02}").update_settings()
    first_page_text = fetch_page_text(html_client, "/?search=LISTED")
    assert first_page_text.count("listed-") == pages.DATASETS_PER_PAGE
    last_page_text = fetch_page_text(html_client, "/?search=listed&page=9")
    assert re.findall(r"listed-\d+", last_page_text) == ["listed-20"]


@pytest.mark.parametrize(
    ("url", "expected_status"),
    [
        ("/unknown", 404),
        ("/datasets/unknown", 404),
        ("/datasets/many-options?revision=unknown", 404),
        ("/datasets/many-options?version=9", 404),
        ("/datasets/many-options?version=99999999999", 422),
        ("/datasets/many-options?target_accuracy=98", 422),
        ("/datasets/many-options/plan?assurance=nan", 422),
        ("/datasets/many-options/comparison?before=default&after=%00", 422),
        ("/?page=0", 422),
    ],
)
def test_invalid_url_renders_error_page(html_client, url, expected_status):
    assert "Back to the datasets" in fetch_page_text(html_client, url, expected_status)


@pytest.mark.parametrize("url", ["/", "/datasets/many-options", "/unknown"])
def test_content_security_policy_allows_only_same_origin(html_client, url):
    policy = html_client.get(url).headers["content-security-policy"]
    directives = dict(directive.split(maxsplit=1) for directive in policy.split("; "))
    assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
    assert set(directives.values()) == {"'self'", "'none'"}


def test_pages_are_excluded_from_openapi_document(html_client):
    paths = html_client.get("/openapi.json").json()["paths"]
    assert not [path for path in paths if "sign" in path]
    assert "/datasets/{name}" not in paths
