"""Write continuously, send SIGKILL to the server, and verify that acknowledged writes survive."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx2

from tests.support.http import CONFIDENT_ANSWER, DatasetClient, simulate_two_option_answers
from tests.support.server import wait_until

REPLACEMENT_SIZE = 6000  # answers; more than one chunk, so an upload spans several transactions
ADDITION_SIZE = 20


class Workload:
    """Writes to three datasets, and a record of the writes that the server acknowledged.

    Each upload has a sequence number, which prefixes the ids of its answers.
    """

    def __init__(self, client):
        self.replaced_dataset = DatasetClient(client, "replaced")
        self.appended_dataset = DatasetClient(client, "appended")
        self.live_dataset = DatasetClient(client, "live")
        self.answers = simulate_two_option_answers(REPLACEMENT_SIZE)
        self.sequence_numbers = count(1)
        self.last_replacement_number, self.addition_numbers = 0, set()
        self.creation_time_by_version = {}
        self.recorded_ids, self.labelled_ids = set(), set()
        self.acknowledged_counts = Counter()
        self.replaced_dataset.fit(self._build_upload(0, REPLACEMENT_SIZE), method="temperature")
        self.appended_dataset.upload(self._build_upload(0, ADDITION_SIZE))
        self.live_dataset.fit(self.answers[:2000], method="temperature")

    def replace_answers(self):
        number = next(self.sequence_numbers)
        self.replaced_dataset.upload(self._build_upload(number, REPLACEMENT_SIZE))
        self.last_replacement_number = number

    def add_answers(self):
        number = next(self.sequence_numbers)
        self.appended_dataset.upload(self._build_upload(number, ADDITION_SIZE), "POST")
        self.addition_numbers.add(number)

    def fit_calibrator(self):
        calibrator = self.replaced_dataset.fit(method="temperature")
        self.creation_time_by_version[calibrator["version"]] = calibrator["created_at"]

    def decide_and_label(self):
        answer_id = str(next(self.sequence_numbers))
        if self.live_dataset.decide({"id": answer_id, **CONFIDENT_ANSWER})["recorded"]:
            self.recorded_ids.add(answer_id)
            self.live_dataset.submit_labels([{"id": answer_id, "label": "a"}])
            self.labelled_ids.add(answer_id)

    def repeat_operation(self, operation, stop_event):
        while not stop_event.is_set():
            with suppress(httpx2.TransportError):
                operation()
                self.acknowledged_counts[operation.__name__] += 1

    def verify_uploads(self):
        ((number, size),) = _count_answers_by_upload(self.replaced_dataset).items()
        assert number >= self.last_replacement_number
        assert size == REPLACEMENT_SIZE

        sizes = _count_answers_by_upload(self.appended_dataset)
        assert sizes.keys() >= self.addition_numbers
        assert set(sizes.values()) == {ADDITION_SIZE}
        assert self.appended_dataset.get()["revisions"][0]["answers"] == sizes.total()

    def verify_calibrators(self):
        calibrators = self.replaced_dataset.get("/calibrators")["calibrators"]
        creation_times = {row["version"]: row["created_at"] for row in calibrators}
        assert creation_times.items() >= self.creation_time_by_version.items()
        assert [row["version"] for row in calibrators] == list(range(1, len(calibrators) + 1))
        assert {row["answers"] for row in calibrators} == {REPLACEMENT_SIZE}
        assert self.replaced_dataset.decide(CONFIDENT_ANSWER)["calibrator"] == len(calibrators)

    def verify_decisions(self):
        records, cursor = [], 0
        while cursor is not None:
            page = self.live_dataset.get("/decisions", after=cursor, limit=10_000)
            records, cursor = records + page["decisions"], page["next"]
        assert {record["id"] for record in records} >= self.recorded_ids
        assert {record["id"] for record in records if record["label"]} >= self.labelled_ids
        assert self.live_dataset.get("/monitor")["decisions"] == len(records)

    def _build_upload(self, number, size):
        answers = self.answers[:size]
        return [answer | {"id": f"{number}/{index}"} for index, answer in enumerate(answers)]


def run_crash_rounds(server, rounds, seed=0):
    """Kill and restart `server` `rounds` times. Return the acknowledged writes by operation."""
    rng, workload = random.Random(seed), Workload(server.client)
    operations = [
        workload.replace_answers,
        workload.add_answers,
        workload.fit_calibrator,
        workload.decide_and_label,
    ]
    for _ in range(rounds):
        stop_event = threading.Event()
        with ThreadPoolExecutor(len(operations)) as pool:
            futures = [
                pool.submit(workload.repeat_operation, operation, stop_event)
                for operation in operations
            ]
            try:
                wait_until(lambda: workload.labelled_ids)  # Otherwise there is nothing to verify.
                time.sleep(rng.uniform(0.1, 1.5))
            finally:
                stop_event.set()
            server.kill()
        for future in futures:
            future.result()
        server.start()
        workload.verify_uploads()
        workload.verify_calibrators()
        workload.verify_decisions()
    return workload.acknowledged_counts


def _count_answers_by_upload(dataset):
    lines = dataset.request("GET", "/answers").iter_lines()
    return Counter(int(json.loads(line)["id"].split("/")[0]) for line in lines)
