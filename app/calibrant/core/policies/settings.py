"""The settings that select a dataset's policy. docs/policies.md explains each."""

from dataclasses import dataclass
from typing import Literal

# Not a `type` alias, which would add an OpenAPI component.
Objective = Literal["accuracy", "overall_accuracy"]

REST_GROUP = "rest"  # the answers that match no group


@dataclass(frozen=True, slots=True)
class Group:
    """An answer matches if its prediction and its segment both do. None matches anything."""

    name: str
    options: tuple[str, ...] | None = None
    segments: tuple[str, ...] | None = None
    target_accuracy: float | None = None  # None follows the dataset's target

    def contains_group(self, other: Group) -> bool:
        """Return whether this group matches every answer that `other` does."""
        return all(
            own is None or (names is not None and set(names).issubset(own))
            for own, names in [(self.options, other.options), (self.segments, other.segments)]
        )


@dataclass(frozen=True, slots=True)
class PolicySettings:
    """The field names are keys of exports."""

    allowed_options: tuple[str, ...] | None = None  # Any other prediction is deferred.
    never_act: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    joint_assurance: bool = False
    positive_option: str | None = None
    binary_options: tuple[str, str] | None = None  # the names of a score's classes 0 and 1
    min_recall: float | None = None  # None selects the default, and 0 turns it off.
    min_precision: float | None = None
    objective: Objective = "accuracy"
    fallback_accuracy: float = 1.0
    shortlist_coverage: float | None = None

    @property
    def has_rules(self) -> bool:
        """Whether these settings need more than one threshold on selective accuracy."""
        is_overall = self.objective == "overall_accuracy"
        return bool(self.never_act or self.groups or self.needs_two_options or is_overall)

    @property
    def needs_two_options(self) -> bool:
        return bool(self.min_recall or self.min_precision)

    def list_named_options(self) -> list[tuple[str, str]]:
        """Return each option that a setting names, after the name of its setting."""
        grouped = [("groups", option) for group in self.groups for option in group.options or ()]
        positive = [("positive_option", self.positive_option)] if self.positive_option else []
        return [*(("never_act", option) for option in self.never_act), *grouped, *positive]
