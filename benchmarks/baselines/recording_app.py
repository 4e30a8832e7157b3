"""The FastAPI baseline, with one INSERT for each decision into PostgreSQL at `DATABASE_URL`."""

import asyncio
import os
from contextlib import asynccontextmanager

import psycopg
from fastapi import FastAPI

from benchmarks.baselines.fastapi_app import Answer, Decision, make_decisions

POOL_SIZE = 20
CREATE_TABLE = """
    CREATE TABLE IF NOT EXISTS decisions (
        dataset text, id text, answer text, reply text, decided_at timestamptz DEFAULT now(),
        PRIMARY KEY (dataset, id)
    )
"""
INSERT_DECISION = "INSERT INTO decisions VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING"

connections = asyncio.Queue()


@asynccontextmanager
async def open_connections(_app):
    for _ in range(POOL_SIZE):
        url = os.environ["DATABASE_URL"]
        connection = await psycopg.AsyncConnection.connect(url, autocommit=True)
        connections.put_nowait(connection)
    await connection.execute(CREATE_TABLE)
    yield
    while not connections.empty():
        await connections.get_nowait().close()


app = FastAPI(lifespan=open_connections)


@app.post("/v1/datasets/{name}/decisions")
async def decide_answer(name: str, answer: Answer) -> Decision:
    decision = make_decisions([answer])[0]
    values = name, answer.id, answer.model_dump_json(), decision.model_dump_json()
    connection = await connections.get()
    try:
        await connection.execute(INSERT_DECISION, values)
    finally:
        connections.put_nowait(connection)
    return decision
