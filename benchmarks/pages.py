"""The load time of each dashboard page in Chromium, with 1,000,000 decisions and 1,000 options."""

import argparse
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.support.tables import print_header, print_row
from tests.support.http import DatasetClient, extract_labels
from tests.support.server import ServerProcess
from tests.web.browser import LAPTOP_VIEWPORT, launch_chromium

OPTION_COUNT = 1_000
TOP_K = 5
PAGE_PATHS = {
    "Datasets": "/",
    "Overview": "/datasets/large",
    "Overview, another target": "/datasets/large?target_accuracy=0.95",
    "Options": "/datasets/large/options",
    "Plan": "/datasets/large/plan",
    "Live": "/datasets/large/live",
    "Versions": "/datasets/large/versions",
    "Compare": "/datasets/large/comparison",
    "Compare, the result": "/datasets/large/comparison?before=default&after=candidate",
    "Settings": "/datasets/large/settings",
    "Upload": "/upload",
}
# Returns [response ms, load ms]. The charts in the viewport are drawn before the load event.
TIMING_SCRIPT = """() => {
    const [navigation] = performance.getEntriesByType("navigation");
    return [navigation.responseEnd - navigation.requestStart, navigation.loadEventStart];
}"""


def simulate_top_k_answers(answer_count, seed):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.full(TOP_K, 0.06), answer_count)
    labels = (rng.random((answer_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1).tolist()
    answers = []
    for index, (row, label) in enumerate(zip(probabilities.tolist(), labels, strict=True)):
        options = [f"option-{(index + offset) % OPTION_COUNT}" for offset in range(TOP_K)]
        distribution = dict(zip(options, row, strict=True))
        answers.append({"id": index, "probabilities": distribution, "label": options[label]})
    return answers


def seed_datasets(client, answer_count, decision_count, dataset_count):
    """Create the dataset `large`, with two fitted revisions and audits; the others are empty."""
    dataset = DatasetClient(client, "large")
    for seed, revision in enumerate(["default", "candidate"]):
        dataset.fit(simulate_top_k_answers(answer_count, seed), revision)
    answers = simulate_top_k_answers(answer_count, seed=2)
    for first_id in range(0, decision_count, answer_count):
        batch = [answer | {"id": first_id + index} for index, answer in enumerate(answers)]
        pairs = zip(batch, dataset.decide_batch(batch), strict=True)
        dataset.submit_labels(extract_labels([row for row, result in pairs if result["audit"]]))
    for index in range(dataset_count - 1):
        DatasetClient(client, f"other-{index}").update_settings()


def measure_page_load(page, url):
    """Navigate to `url` and return [response ms, load ms]."""
    response = page.goto(url)
    if not response.ok:
        raise SystemExit(f"GET {url} returned {response.status}: {page.inner_text('main')}")
    return page.evaluate(TIMING_SCRIPT)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=100_000)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--datasets", type=int, default=1_000)
    parser.add_argument("--loads", type=int, default=9, help="warm-cache loads per page")
    arguments = parser.parse_args()

    with (
        TemporaryDirectory() as directory,
        ServerProcess(directory) as server,
        launch_chromium() as browser,
    ):
        seed_datasets(server.client, arguments.answers, arguments.decisions, arguments.datasets)
        print(f"Milliseconds: one cold-cache load, then the median of {arguments.loads} loads\n")
        print_header("Page", "Cold load", "Server response", "Warm load")
        for name, path in PAGE_PATHS.items():
            page, url = browser.new_page(viewport=LAPTOP_VIEWPORT), server.url + path
            _, cold_ms = measure_page_load(page, url)
            timings = [measure_page_load(page, url) for _ in range(arguments.loads)]
            page.close()
            response_ms, warm_ms = map(median, zip(*timings, strict=True))
            print_row(name, f"{cold_ms:.0f}", f"{response_ms:.0f}", f"{warm_ms:.0f}")


if __name__ == "__main__":
    main()
