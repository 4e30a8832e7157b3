"""How much each row of a calibration set counts toward the guarantee."""

import numpy as np

from calibrant.core.fit_warnings import Notice
from calibrant.core.monitoring.nonresponse import is_response_sufficient
from calibrant.core.sampling.design import SamplingDesign
from calibrant.formatting import format_count
from calibrant.runtime.max_weight import resolve_max_weight
from calibrant.runtime.settings import Settings
from calibrant.services.calibrators.calibration_set import CalibrationSet

_LABELLING_ADVICE = "Label them, send `undecidable` for those that cannot be labelled, and refit."


def build_sampling_design(
    sample: CalibrationSet, settings: Settings
) -> tuple[SamplingDesign, list[Notice]]:
    upload_weight = sample.answers.weight[: sample.uploaded_count]
    upload_probability = upload_weight / resolve_max_weight(upload_weight, settings.max_weight)
    skipped = sample.unlabelled_audits
    raw_confidence = np.append(
        sample.answers.confidence[sample.uploaded_count :], [a.raw_confidence for a in skipped]
    )
    is_labelled = np.arange(len(raw_confidence)) < sample.audit_count
    skipped_text = format_count(len(skipped), "unlabelled audit")
    if not is_response_sufficient(raw_confidence, is_labelled, settings.target_accuracy):
        message = (
            f"{format_count(sample.audit_count, 'labelled audit')} calibrated the confidence, but "
            f"cannot support the threshold, because {skipped_text} among them could be errors. "
            f"{_LABELLING_ADVICE}"
        )
        design = SamplingDesign(np.append(upload_probability, np.zeros(sample.audit_count)))
        return design, [Notice("audits_incomplete", message)]

    design = SamplingDesign(
        np.append(upload_probability, np.ones(sample.audit_count)),  # Audits are plain draws.
        sample.unlabelled_answers,
        np.array([audit.raw_confidence for audit in skipped if audit.answer_id is None]),
    )
    message = f"The threshold's test counted {skipped_text} as incorrect. {_LABELLING_ADVICE}"
    return design, [Notice("unlabelled_audits_as_errors", message)] if skipped else []
