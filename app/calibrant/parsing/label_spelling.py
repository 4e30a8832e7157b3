"""Rejecting a misspelt label, which would otherwise count as an error of the classifier."""

from collections.abc import Collection
from unicodedata import normalize

from calibrant.core.option_names import normalize_names
from calibrant.errors import build_input_error
from calibrant.parsing.ground_truth import GroundTruth, decode_answer
from calibrant.parsing.identifiers import fold_spelling
from calibrant.parsing.schema import Answer, ClassifierOutput


def check_label_spelling(
    truth: GroundTruth, encoded_answer: str | None, dataset_options: Collection[str], row_index: int
) -> None:
    """Raise if a label is no option, but differs from one only in case or spaces.

    Before the decision is recorded, `encoded_answer` is None and only `dataset_options` are known.
    """
    answer = decode_answer(encoded_answer) if encoded_answer else Answer()
    last_output = answer.steps[-1] if answer.steps else answer
    checks = [("label", truth.label, {*_list_options(last_output), *dataset_options})]
    outputs_by_name = {step.name: step for step in answer.steps or ()}
    step_labels = truth.steps or []
    for step in step_labels if answer.steps else step_labels[-1:]:
        output = outputs_by_name.get(step.name, last_output)
        options = {*_list_options(output), *(dataset_options if output is last_output else ())}
        checks.append(("steps", step.label, options))
    for field, label, options in checks:
        if (
            not isinstance(label, str)
            or label in options
            or normalize("NFC", label) in normalize_names(options)
        ):
            continue
        folded_label = fold_spelling(label)
        if matches := sorted(name for name in options if fold_spelling(name) == folded_label):
            raise build_input_error(
                f"The label {label!r} differs from the option {matches[0]!r} only in case or "
                "spaces. Spell it as the option.",
                row=row_index,
                field=field,
            )


def _list_options(output: ClassifierOutput) -> list[str]:
    numbers = output.probabilities or output.logprobs or output.logits
    options = list(numbers) if isinstance(numbers, dict) else []
    return options if output.prediction is None else [*options, str(output.prediction)]
