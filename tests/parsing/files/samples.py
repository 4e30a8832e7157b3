"""Answers whose ids contain JSON delimiters and escapes, and their JSON Lines encoding."""

import json

ROWS = [
    {"id": f'é"],{{{index}\\', "confidence": index / 100, "correct": True} for index in range(100)
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
