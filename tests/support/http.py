"""HTTP response assertions, a client for the routes of one dataset, and sample answers."""

import numpy as np


def assert_success(response):
    """Assert a 2xx status, and return the JSON body, or None if the body is empty."""
    assert response.is_success, response.text
    return response.json() if response.content else None


def assert_problem_response(response, status, code=None):
    """Assert an RFC 9457 problem response with `status` and, if set, `code`; return its body."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert code in (None, problem["code"]), problem
    return problem


def get_problem_location(response, status=422):
    """Return the (row, field) of the first error in a problem response."""
    error = assert_problem_response(response, status)["errors"][0]
    return error["row"], error["field"]


class DatasetClient:
    """Every method except `request` asserts success and returns the decoded JSON."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def request(self, method, path="", body=None, **query):
        content = {"content": body} if isinstance(body, bytes) else {"json": body}
        return self.client.request(
            method, f"/v1/datasets/{self.name}{path}", params=query, **content
        )

    def get(self, path="", **query):
        return assert_success(self.request("GET", path, **query))

    def update_settings(self, **settings):
        return assert_success(self.request("PUT", "", settings))

    def upload(self, answers, method="PUT", **query):
        return assert_success(self.request(method, "/answers", {"answers": answers}, **query))

    def fit(self, answers=None, revision="default", **fit_options):
        if answers:
            self.upload(answers, revision=revision)
        return assert_success(self.request("POST", "/calibrators", fit_options, revision=revision))

    def decide(self, answer, **query):
        return assert_success(self.request("POST", "/decisions", answer, **query))

    def decide_batch(self, answers, **query):
        response = self.request("POST", "/decisions/batch", {"answers": answers}, **query)
        return assert_success(response)["decisions"]

    def evaluate(self, answers, **query):
        return assert_success(self.request("POST", "/evaluations", {"answers": answers}, **query))

    def submit_labels(self, labels, **query):
        return assert_success(self.request("POST", "/labels", {"labels": labels}, **query))

    def get_record(self, answer_id, **query):
        (record,) = self.get("/decisions", id=answer_id, **query)["decisions"]
        return record


def simulate_two_option_answers(count, seed=0, error_rate=None):
    """Return labelled answers over the options a and b, most with high confidence.

    They are calibrated, unless `error_rate` sets an error rate that is independent of confidence.
    """
    rng = np.random.default_rng(seed)
    runner_up_probability = 0.5 * rng.beta(0.4, 3, count).clip(1e-6)
    incorrect = rng.random(count) < (runner_up_probability if error_rate is None else error_rate)
    predicts_a = rng.random(count) < 0.5
    answers = []
    for index, runner_up in enumerate(runner_up_probability.tolist()):
        top = 1 - runner_up
        probabilities = (
            {"a": top, "b": runner_up} if predicts_a[index] else {"a": runner_up, "b": top}
        )
        label = "a" if predicts_a[index] != incorrect[index] else "b"
        answers.append({"id": f"{seed}-{index}", "probabilities": probabilities, "label": label})
    return answers


def extract_labels(answers):
    return [{"id": answer["id"], "label": answer["label"]} for answer in answers]


CONFIDENT_ANSWER = {"probabilities": {"a": 0.9999, "b": 0.0001}}
UNCERTAIN_ANSWER = {"probabilities": {"a": 0.55, "b": 0.45}}
