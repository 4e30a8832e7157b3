"""Dataset settings and query parameters, with their bounds."""

import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize
from urllib.parse import quote

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from calibrant import limits
from calibrant.core.answers import AnswerShape
from calibrant.core.policies.known_options import get_allowed_options
from calibrant.core.policies.settings import Group, Objective, PolicySettings
from calibrant.core.risk_control.target import RiskTarget
from calibrant.parsing.schema import MAX_WEIGHT, RESERVED_FIELDS, Answer
from calibrant.parsing.settings import ParsingSettings
from calibrant.parsing.vendors import ResponseSettings
from calibrant.runtime.policy_validation import check_policy_settings
from calibrant.runtime.validation import translate_validation_errors

DEFAULT_REVISION = "default"
PARSING_SETTINGS = frozenset(field.name for field in fields(ParsingSettings))

_STORED_CONTEXT = "stored"
_MAX_URL_LENGTH = 2_000
_URL_TEMPLATE = re.compile(r"(?=[^\x00-\x20]*$)https?://[^/?#{}\\]+[/?#].*\{id\}.*")
_DATASET_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
# msgspec rejects a field name with a quote, a backslash or a control character.
_FIELD_NAME_PATTERN = r'^[^\x00-\x20"\\]([^\x00-\x1f"\\]*[^\x00-\x20"\\])?$'
_NO_CONTROL_CHARACTERS_PATTERN = r"^[^\x00-\x1f\x7f]*$"


def _require_distinct(options: list[str], info: ValidationInfo) -> list[str]:
    # Stored `options` may contain two Unicode forms of one name, and must remain readable.
    if len(set(options)) < len(options) and info.context != _STORED_CONTEXT:
        raise ValueError("each option may be listed only once")
    return options


def _require_unreserved(name: str) -> str:
    if name.casefold() in RESERVED_FIELDS:
        raise ValueError(f"{name!r} is reserved for the answer itself; rename the field or column")
    return name


def _require_url_template(template: str) -> str:
    if not _URL_TEMPLATE.fullmatch(template):
        raise ValueError("expected an http or https URL with {id} after the host")
    return template


def _normalize_option(option: object) -> object:
    if isinstance(option, str):
        return normalize("NFC", option)
    return str(option) if type(option) is int else option


DatasetName = Annotated[
    str, Field(pattern=_DATASET_NAME_PATTERN, max_length=limits.MAX_NAME_LENGTH)
]
RevisionName = Annotated[
    str,
    Field(pattern=_NO_CONTROL_CHARACTERS_PATTERN, min_length=1, max_length=limits.MAX_NAME_LENGTH),
]
UploadNumber = Annotated[int, Field(ge=1, lt=2**31)]
TargetAccuracy = Annotated[float, Field(gt=0, lt=1, allow_inf_nan=False)]
Assurance = Annotated[float, Field(ge=0, lt=1, allow_inf_nan=False)]
_Option = Annotated[
    str,
    Field(pattern=r"^[^\x00]+$", max_length=limits.MAX_TEXT_LENGTH),
    BeforeValidator(_normalize_option),
]
_Options = Annotated[
    list[_Option],
    Field(min_length=1, max_length=limits.MAX_OPTIONS_PER_STEP),
    AfterValidator(_require_distinct),
]
_FieldName = Annotated[
    str,
    Field(pattern=_FIELD_NAME_PATTERN, max_length=limits.MAX_NAME_LENGTH),
    AfterValidator(_require_unreserved),
]
_FieldNames = Annotated[list[_FieldName], Field(max_length=limits.MAX_FEATURES)]
_ItemUrl = Annotated[str, Field(max_length=_MAX_URL_LENGTH), AfterValidator(_require_url_template)]


class GroupSettings(BaseModel):
    """The answers that match both `options` and `segments`. At least one must be set."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    options: _Options | None = Field(default=None, description="Matches these predictions.")
    segments: _Options | None = Field(
        default=None, description="Matches these values of `segment_field`."
    )
    target_accuracy: TargetAccuracy | None = Field(
        default=None, description="Default: the dataset's target."
    )

    @model_validator(mode="after")
    def _require_selector(self) -> Self:
        if not (self.options or self.segments):
            raise ValueError("a group needs `options`, `segments` or both")
        return self

    def build_group(self, name: str) -> Group:
        options, segments = (tuple(v) if v else None for v in (self.options, self.segments))
        return Group(name, options, segments, self.target_accuracy)


_Groups = Annotated[dict[RevisionName, GroupSettings], Field(max_length=limits.MAX_GROUPS)]


class Settings(BaseModel):
    """A dataset's settings. An update changes only the fields that it includes."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    target_accuracy: TargetAccuracy = Field(
        default=0.98, description="The minimum accuracy of the answers that are acted on."
    )
    assurance: Assurance = Field(
        default=0.9,
        description="The confidence level at which the threshold meets the target. "
        "0 selects the empirical threshold, which misses the target about half the time.",
    )
    options: _Options | None = Field(
        default=None,
        description="Option names for answers sent as lists. Any other prediction is deferred.",
    )
    audit_rate: float = Field(
        default=0.05,
        ge=0,
        le=1,
        description="The fraction of recorded decisions that is sampled for labelling.",
    )
    on_breach: Literal["defer", "warn"] = Field(
        default="defer", description="What happens when audits show that the target is missed."
    )
    auto_refit: bool = Field(
        default=False, description="Refit whenever enough new labels have arrived."
    )
    retention_days: int = Field(
        default=30,
        ge=1,
        le=36_500,
        description="How long unlabelled decisions, inactive uploads and pending labels are kept.",
    )
    max_weight: float | None = Field(
        default=None,
        gt=0,
        le=MAX_WEIGHT,
        description="The largest `weight` in the traffic, whether or not the sample contains it. "
        "Required to fit answers with unequal weights.",
    )
    item_url: _ItemUrl | None = Field(
        default=None,
        description="Where a labeller can read an item, such as `https://helpdesk.example/{id}`.",
    )
    responses: ResponseSettings = Field(
        default_factory=ResponseSettings, description="How to parse vendors' responses."
    )
    segment_field: _FieldName | None = Field(
        default=None,
        description="The field or column that holds each answer's segment, such as `language`.",
    )
    feature_fields: _FieldNames | None = Field(
        default=None,
        description="Fields or columns with further numbers or booleans for the `auto` method, "
        "such as a second model's probability.",
    )
    positive_option: _Option | None = Field(
        default=None,
        description="For two options, the one that a `score` or `margin` is the probability of.",
    )
    never_act: Annotated[list[_Option], Field(max_length=limits.MAX_OPTIONS_PER_STEP)] | None = (
        Field(default=None, description="Predictions that are always deferred.")
    )
    groups: _Groups | None = Field(
        default=None,
        description="Each group has its own threshold and guarantee. An answer belongs to the "
        "first that matches, or else to `rest`.",
    )
    joint_assurance: bool = Field(
        default=False,
        description="Make `assurance` hold for all groups and guarantees together, not for each.",
    )
    min_recall: float | None = Field(
        default=None,
        ge=0,
        lt=1,
        description="For two options, the share of true positives that is not acted on as "
        "negative. Null means 0.9 for an option under 10% of the labels; 0 turns it off.",
    )
    min_precision: TargetAccuracy | None = Field(
        default=None,
        description="For two options, the target accuracy of actions on the positive one.",
    )
    objective: Objective = Field(
        default="accuracy",
        description="`overall_accuracy` applies the target to all answers, deferred ones included.",
    )
    fallback_accuracy: float = Field(
        default=1.0,
        gt=0,
        le=1,
        description="For `overall_accuracy`: the accuracy of whoever handles deferred answers.",
    )
    shortlist_coverage: TargetAccuracy | None = Field(
        default=None,
        description="Add `candidates` to deferred decisions, which hold the label this often.",
    )

    @model_validator(mode="after")
    def _check_field_names(self) -> Self:
        names = [
            name.casefold() for name in (*(self.feature_fields or ()), self.segment_field or "")
        ]
        if len(set(names)) < len(names):
            raise ValueError("the names in `feature_fields` and `segment_field` must be unique")
        return self

    @model_validator(mode="after")
    def _check_positive_option(self) -> Self:
        positive, options = self.positive_option, self.options
        if positive and options and (len(options) != 2 or positive not in options):
            raise ValueError(
                f"`positive_option` must be one of exactly two `options`; got {positive!r} and "
                f"{len(options)} options that start with {options[:2]}"
            )
        return self

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Self:
        # During a rolling deploy, a newer release may have stored settings that this one lacks.
        return cls.model_validate(values, strict=False, extra="ignore", context=_STORED_CONTEXT)

    def merge_into(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Return `stored` updated with the explicit fields, or raise a 422 error on a conflict."""
        merged = stored | self.explicit_values
        with translate_validation_errors():
            settings = self.from_stored(merged)
        settings.check_policy()
        return merged

    def check_policy(self) -> None:
        """Raise a 422 error on a contradiction. An update alone may lack the fields it needs."""
        check_policy_settings(
            self.build_policy_settings(), self.target_accuracy, self.segment_field, self.options
        )

    def build_parsing_settings(self, fitted_features: Sequence[str] = ()) -> ParsingSettings:
        """A calibrator needs its `fitted_features`, even after `feature_fields` has changed."""
        feature_fields = tuple(dict.fromkeys([*(self.feature_fields or ()), *fitted_features]))
        return ParsingSettings(
            self.options, self.responses, self.segment_field, feature_fields, self.positive_option
        )

    def build_policy_settings(self, shape: AnswerShape | None = None) -> PolicySettings:
        """`shape` is that of a calibrator's answers."""
        allowed_options = shape and get_allowed_options(shape, self.options)
        names = self.build_parsing_settings().binary_options
        return PolicySettings(
            allowed_options=tuple(sorted(allowed_options)) if allowed_options else None,
            never_act=tuple(self.never_act or ()),
            groups=tuple(group.build_group(name) for name, group in (self.groups or {}).items()),
            joint_assurance=self.joint_assurance,
            positive_option=self.positive_option,
            binary_options=(names.negative, names.positive)
            if names and shape and shape[-1].kind.is_binary
            else None,
            min_recall=self.min_recall,
            min_precision=self.min_precision,
            objective=self.objective,
            fallback_accuracy=self.fallback_accuracy,
            shortlist_coverage=self.shortlist_coverage,
        )

    @property
    def explicit_values(self) -> dict[str, Any]:
        """The fields that were set explicitly, in their stored form."""
        return self.model_dump(mode="json", include=self.model_fields_set)

    @property
    def names_options(self) -> bool:
        """Whether this update sets a policy that depends on the options, or may rename them."""
        return bool(
            self.never_act
            or self.groups
            or self.min_recall
            or self.min_precision
            or self.model_fields_set & {"options", "positive_option"}
        )

    @property
    def answer_type(self) -> type[Answer]:
        return self.build_parsing_settings().answer_type

    @property
    def risk_target(self) -> RiskTarget:
        return RiskTarget(self.target_accuracy, self.assurance)

    def build_item_url(self, answer_id: str) -> str | None:
        return self.item_url and self.item_url.replace("{id}", quote(answer_id, safe=""))

    def override_target(self, accuracy: float | None, assurance: float | None) -> RiskTarget:
        return RiskTarget(
            self.target_accuracy if accuracy is None else accuracy,
            self.assurance if assurance is None else assurance,
        )


class RevisionQuery(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    revision: RevisionName | None = Field(
        default=None,
        description="Names the prompt, model and options behind the answers. Default: `default`.",
    )

    @property
    def revision_name(self) -> str:
        return self.revision or DEFAULT_REVISION


class TargetQuery(RevisionQuery):
    target_accuracy: TargetAccuracy | None = Field(
        default=None, description="Overrides the dataset's setting."
    )
    assurance: Assurance | None = Field(
        default=None, description="Overrides the dataset's setting."
    )

    def resolve_target(self, settings: Settings) -> RiskTarget:
        return settings.override_target(self.target_accuracy, self.assurance)


class DecisionQuery(TargetQuery):
    detail: bool = Field(default=False, description="Add each step's calibrated probabilities.")
    dry_run: bool = Field(
        default=False, description="Decide without recording, auditing or counting as traffic."
    )
