"""The body of a fit request."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from calibrant.core.calibration.methods import Interpolation, Method
from calibrant.runtime.settings import Settings, UploadNumber


class FitRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    method: Method = "auto"
    interpolation: Interpolation = Field(
        default="linear", description="How the isotonic methods interpolate between blocks."
    )
    activate: bool = Field(
        default=True, description="Serve the new calibrator, unless `not_activated` gives a reason."
    )
    since: datetime | None = Field(
        default=None,
        description="Use the answers uploaded or decided from this time on, including audits that "
        "precede the upload. Default zone: UTC.",
    )
    min_coverage: float | None = Field(
        default=None, ge=0, le=1, description="Change nothing if coverage would be lower."
    )
    upload: UploadNumber | None = Field(
        default=None,
        description="An upload to fit instead of the active one. It is activated with the fit.",
    )
    source: Literal["answers", "queue"] | None = Field(
        default=None,
        description="Fit the uploaded answers and audits, or the labelling queue's labels. By "
        "default, the queue's if one was given after the last upload and no breach has followed.",
    )
    settings: Settings = Field(
        default_factory=Settings,
        description="Settings to fit with. They are saved when the fit is activated.",
    )

    @field_validator("since", mode="before")
    @classmethod
    def _parse_iso_8601(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        timestamp = datetime.fromisoformat(value)
        return timestamp.replace(tzinfo=timestamp.tzinfo or UTC)

    @model_validator(mode="after")
    def _check_interpolation(self) -> Self:
        if self.interpolation != "linear" and not self.method.startswith("isotonic"):
            raise ValueError(f"`interpolation` requires an isotonic method; got {self.method!r}")
        if self.source == "queue" and (self.upload or self.since):
            raise ValueError("`upload` and `since` cannot be combined with `source` 'queue'")
        return self

    def merge_settings(self, stored: dict[str, Any]) -> Settings:
        return Settings.from_stored(self.settings.merge_into(stored))
