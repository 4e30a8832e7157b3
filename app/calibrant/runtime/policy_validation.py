"""Rejecting policy settings that contradict each other or a dataset's calibrators."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches

from calibrant.core.policies.settings import REST_GROUP, PolicySettings
from calibrant.errors import InvalidInputError, build_input_error
from calibrant.parsing.identifiers import fold_spelling
lazy from calibrant.core.policies.evidence import PolicyEvidence

MISSPELLING_SIMILARITY = 0.8


def check_policy_settings(
    settings: PolicySettings,
    target_accuracy: float,
    segment_field: str | None,
    options: Sequence[str] | None,
) -> None:
    for field, problem in _iter_contradictions(settings, target_accuracy, segment_field):
        raise build_input_error(problem, field=field)
    if options and settings.needs_two_options and len(options) != 2:
        raise _build_two_options_error(settings, f"`options` lists {len(options):,}.")
    if options:
        _check_option_names(settings, options, is_complete=True)


def check_policy_against_calibrators(
    evidence: Sequence[PolicyEvidence],
    options_by_step: Iterable[Sequence[Sequence[str] | None]],
    *,
    check_names: bool = True,
) -> None:
    """Both arguments have one item per calibrator, and `evidence` has the same settings in each.

    An option may belong to any of the calibrators.
    """
    if not evidence:
        return
    settings = evidence[0].settings
    if settings.needs_two_options and not all(item.pair for item in evidence):
        cause = "the labelled answers do not have two. If they omit one, list both in `options`."
        raise _build_two_options_error(settings, cause)
    if not check_names:
        return
    is_complete = all(item.listed_options for item in evidence)
    known_options = {
        option
        for item in evidence
        for option in item.listed_options or (item.outcomes.names if item.outcomes else ())
    }
    earlier_options = {o for steps in options_by_step for step in steps[:-1] for o in step or ()}
    for field, name in settings.list_named_options():
        if name in earlier_options and name not in known_options:
            raise build_input_error(
                f"`{field}` names {name!r}, an option of an earlier step, but applies to the "
                "prediction of the last step. Name the last step's options that follow it. If it "
                "is one of them too, list every option in `options`.",
                field=field,
            )
    _check_option_names(settings, known_options, is_complete=is_complete)
    segments = [item.outcomes.segments for item in evidence if item.outcomes]
    _check_segment_names(settings, {name for item in segments if item for name in item.names})


def _iter_contradictions(
    settings: PolicySettings, target_accuracy: float, segment_field: str | None
) -> Iterator[tuple[str, str]]:
    """Yield the name of a setting, and its problem."""
    for index, group in enumerate(settings.groups):
        for earlier in settings.groups[:index]:
            if earlier.contains_group(group):
                yield (
                    "groups",
                    f"No answer can belong to group {group.name!r}, because group "
                    f"{earlier.name!r} matches all of them first. Reorder or merge the groups.",
                )
        if group.name == REST_GROUP:
            yield "groups", f"The group name {REST_GROUP!r} is reserved for unmatched answers."
        if group.segments and not segment_field:
            yield "groups", f"Group {group.name!r} lists `segments`, so set `segment_field` too."
        if group.options and set(group.options).issubset(settings.never_act):
            yield "groups", f"Every option of group {group.name!r} is also in `never_act`."
    if settings.objective != "overall_accuracy":
        return
    if settings.min_precision:
        yield "min_precision", "`min_precision` requires the `objective` 'accuracy'."
    highest_target = max([target_accuracy, *(g.target_accuracy or 0 for g in settings.groups)])
    if settings.fallback_accuracy <= highest_target:
        yield (
            "fallback_accuracy",
            f"`fallback_accuracy` ({settings.fallback_accuracy}) must exceed `target_accuracy` "
            f"({highest_target}), or even deferring every answer could miss the target.",
        )


def _build_two_options_error(settings: PolicySettings, cause: str) -> InvalidInputError:
    field = "min_recall" if settings.min_recall else "min_precision"
    return build_input_error(f"`{field}` needs exactly two options, but {cause}", field=field)


def _check_option_names(
    settings: PolicySettings, known_options: Collection[str], *, is_complete: bool
) -> None:
    """If `known_options` may omit some, reject only a name that looks like a misspelling."""
    for field, name in settings.list_named_options():
        if name in known_options:
            continue
        by_folded_name = {option.casefold(): option for option in known_options}
        matches = get_close_matches(name.casefold(), by_folded_name, 1, MISSPELLING_SIMILARITY)
        if matches or is_complete:
            suggestion = f" Did you mean {by_folded_name[matches[0]]!r}?" if matches else ""
            if not matches and len(known_options) == 2:
                suggestion = " The options are {!r} and {!r}.".format(*sorted(known_options))
            remedy = "" if is_complete else " If it is an option, list every option in `options`."
            raise build_input_error(
                f"`{field}` names {name!r}, which is not a known option.{suggestion}{remedy}",
                field=field,
            )


def _check_segment_names(settings: PolicySettings, known_segments: Collection[str]) -> None:
    """A sample may lack a rare segment, so reject only another spelling of a known one."""
    by_folded_name = {fold_spelling(name): name for name in known_segments}
    for group in settings.groups:
        for name in group.segments or ():
            match = by_folded_name.get(fold_spelling(name))
            if match and match not in (group.segments or ()) and name not in known_segments:
                raise build_input_error(
                    f"Group {group.name!r} names the segment {name!r}, which the labelled answers "
                    f"spell {match!r}.",
                    field="groups",
                )
