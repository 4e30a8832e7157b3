"""A conventional service: FastAPI, Pydantic, SciPy's softmax and scikit-learn's isotonic model."""

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.special import softmax

from benchmarks.baselines.model import TEMPERATURE, THRESHOLD, fit_isotonic

app = FastAPI()
isotonic_model = fit_isotonic()


class Answer(BaseModel):
    id: str | None = None
    probabilities: dict[str, float]


class Batch(BaseModel):
    answers: list[Answer]


class Decision(BaseModel):
    id: str | None
    prediction: str
    raw_confidence: float
    confidence: float
    decision: str


class Decisions(BaseModel):
    decisions: list[Decision]


def make_decisions(answers):
    raw = np.array([list(answer.probabilities.values()) for answer in answers])
    scaled = softmax(np.log(raw + 1e-12) / TEMPERATURE, axis=1)
    columns = raw.argmax(axis=1), raw.max(axis=1), isotonic_model.predict(scaled.max(axis=1))
    return [
        Decision(
            id=answer.id,
            prediction=list(answer.probabilities)[top_index],
            raw_confidence=raw_confidence,
            confidence=confidence,
            decision="act" if confidence >= THRESHOLD else "defer",
        )
        for answer, top_index, raw_confidence, confidence in zip(
            answers, *(column.tolist() for column in columns), strict=True
        )
    ]


@app.post("/v1/datasets/{name}/decisions")
async def decide_answer(name: str, answer: Answer) -> Decision:
    return make_decisions([answer])[0]


@app.post("/v1/datasets/{name}/decisions/batch")
async def decide_batch(name: str, batch: Batch) -> Decisions:
    return Decisions(decisions=make_decisions(batch.answers))
