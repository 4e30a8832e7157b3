"""A minimal service: Starlette, msgspec and NumPy. No validation, authentication or metrics."""

import msgspec
import numpy as np
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from benchmarks.baselines.model import TEMPERATURE, THRESHOLD, fit_isotonic

isotonic_model = fit_isotonic()


class Answer(msgspec.Struct):
    probabilities: dict[str, float]


class Batch(msgspec.Struct):
    answers: list[Answer]


def make_decisions(answers):
    raw = np.array([list(answer.probabilities.values()) for answer in answers])
    unnormalized = raw ** (1 / TEMPERATURE)
    scaled = unnormalized.max(axis=1) / unnormalized.sum(axis=1)
    confidences = np.interp(scaled, isotonic_model.X_thresholds_, isotonic_model.y_thresholds_)
    rows = zip(answers, raw.argmax(axis=1).tolist(), confidences.tolist(), strict=True)
    return [
        {
            "prediction": list(answer.probabilities)[top_index],
            "confidence": confidence,
            "decision": "act" if confidence >= THRESHOLD else "defer",
        }
        for answer, top_index, confidence in rows
    ]


async def decide_answer(request):
    (decision,) = make_decisions([msgspec.json.decode(await request.body(), type=Answer)])
    return Response(msgspec.json.encode(decision), media_type="application/json")


async def decide_batch(request):
    decisions = make_decisions(msgspec.json.decode(await request.body(), type=Batch).answers)
    return Response(msgspec.json.encode({"decisions": decisions}), media_type="application/json")


app = Starlette(
    routes=[
        Route("/v1/datasets/{name}/decisions", decide_answer, methods=["POST"]),
        Route("/v1/datasets/{name}/decisions/batch", decide_batch, methods=["POST"]),
    ]
)
