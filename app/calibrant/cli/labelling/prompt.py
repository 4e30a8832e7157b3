"""The prompt of `calibrant label`. Each label is stored as soon as it is given."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from calibrant.cli.labelling.sources import ItemSource
from calibrant.cli.output import MISSING_VALUE, print_line
from calibrant.errors import ConflictError, InvalidInputError, NotFoundError
lazy from calibrant.views.queue import QueueItem

_BATCH_SIZE = 10
_MAX_LISTED_OPTIONS = 9
_FIELDS_BY_KEY = {"y": {"correct": True}, "?": {"undecidable": True}}


def run_prompt(source: ItemSource) -> int:
    """Prompt until no item is left or the user quits, and return the number of labels given."""
    client, dataset, revision, _ = source
    options, pending, labelled = source.fetch_options(), deque["QueueItem"](), list["QueueItem"]()
    print_line("y: right   n: wrong   ?: cannot tell (counts as wrong)   u: undo   q: quit")
    with suppress(click.Abort):  # Ctrl-C or the end of the input
        while True:
            if not pending:
                batch = source.fetch_batch(_BATCH_SIZE)
                print_line(batch.status)
                pending += batch.items
            if not pending or (key := _prompt_key(item := pending[0])) == "q":
                break
            try:
                if key != "u":
                    fields = _FIELDS_BY_KEY.get(key) or _prompt_correction(item, options)
                    client.add_labels(dataset, [{"id": item.id, **fields}], revision=revision)
                    labelled.append(pending.popleft())
                elif labelled:
                    with suppress(NotFoundError):  # Another labeller has removed it.
                        client.delete_label(dataset, labelled[-1].id, revision=revision)
                    pending.appendleft(labelled.pop())
                else:
                    print_line("There is nothing to undo.")
            except InvalidInputError as error:
                print_line(error.faults[0].message)
            except ConflictError as error:  # The label cannot be removed, but can be corrected.
                if error.code != "label_in_use":
                    raise
                print_line(error.detail)
                pending.appendleft(labelled.pop())
    return len(labelled)


def search_options(options: Sequence[str], text: str) -> list[str]:
    """Return the option that equals `text`, or else those that contain each of its words."""
    if text in options:
        return [text]
    words = text.casefold().split()
    return [option for option in options if all(word in option.casefold() for word in words)]


def _prompt_key(item: QueueItem) -> str:
    print_line()
    print_line(f"{item.id}  {item.url or ''}".rstrip())
    print_line(f"Prediction: {item.prediction or MISSING_VALUE}")
    choices = click.Choice(["y", "n", "?", "u", "q"], case_sensitive=False)
    return str(click.prompt("Right?", type=choices, prompt_suffix=" "))


def _prompt_correction(item: QueueItem, options: Sequence[str]) -> dict[str, Any]:
    if set(options) == {"0", "1"}:  # `correct` implies the label of a binary answer.
        return {"correct": False}
    candidates = [option for option in options if option != item.prediction]
    while text := click.prompt("Search for the true option, or Enter", "", show_default=False):
        matches = search_options(candidates, text.strip())
        if not matches and click.confirm("No known option matches. Use this text?"):
            matches = [text.strip()]
        if len(matches) > 1:
            matches = _choose_option(matches)
        if matches:
            print_line(f"Label: {matches[0]}")
            return {"label": matches[0], "correct": False}
    return {"correct": False}


def _choose_option(matches: list[str]) -> list[str]:
    """Return the chosen option, or none to search again."""
    listed = matches[:_MAX_LISTED_OPTIONS]
    for number, option in enumerate(listed, 1):
        print_line(f"  {number}  {option}")
    if omitted_count := len(matches) - len(listed):
        print_line(f"  and {omitted_count:,} more")
    number = click.prompt("Number, or 0 to search again", type=click.IntRange(0, len(listed)))
    return [listed[number - 1]] if number else []
