"""Real datasets: one directory each, with calibration.jsonl.gz and test.jsonl.gz."""

import argparse
import gzip
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from calibrant.core.answers import Answers, concatenate_answers
from calibrant.parsing.answers import parse_answers
from calibrant.parsing.json_decoding import decode_json
from calibrant.parsing.schema import Answer

MAX_POPULATION_SIZE = 10_000
LABEL_COUNT = 770  # labelled answers per draw
ASSURANCE = 0.9
TARGET_ACCURACIES = {
    "banking77-two-step": 0.98,
    "banking77-two-step-changed": 0.98,
    "banking77-flat": 0.98,
    "clinc150-two-step": 0.98,
    "clinc150-flat": 0.98,
    "20news-cleanlab": 0.98,
    "imdb-binary": 0.98,
    "fluent-ibm": 0.98,
    "cifar100-densenet40": 0.95,
    "mmlu-gpt4turbo": 0.95,
    "agnews-gpt2": 0.8,
}


def build_argument_parser(description: str, default_draw_count: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("answers_directory", type=Path, help="has one subdirectory per dataset")
    parser.add_argument("--draws", type=int, default=default_draw_count, help="samples per dataset")
    return parser


def read_answers(path: Path) -> Answers:
    with gzip.open(path) as lines:
        return parse_answers([decode_json(line, Answer) for line in lines], labelled=True)


def read_dataset(directory: Path) -> Answers:
    """Return the calibration rows followed by the test rows."""
    return concatenate_answers(
        [read_answers(directory / f"{split}.jsonl.gz") for split in ("calibration", "test")]
    )


def read_population(directory: Path) -> Answers:
    """Return the dataset's first `MAX_POPULATION_SIZE` rows, which represent all its traffic."""
    answers = read_dataset(directory)
    return answers.take(np.arange(min(len(answers), MAX_POPULATION_SIZE)))


def iter_populations(answers_directory: Path) -> Iterator[tuple[str, float, Answers]]:
    """Yield (name, target accuracy, population) for each dataset in `TARGET_ACCURACIES`."""
    for name, target_accuracy in TARGET_ACCURACIES.items():
        yield name, target_accuracy, read_population(answers_directory / name)
