"""The monitor's message. Each sentence is built from the figures that it stands beside."""

from collections.abc import Iterator, Sequence

from calibrant.formatting import format_count, format_percent
from calibrant.services.events.status_changes import STATUS_MESSAGES, describe_breach
from calibrant.services.monitoring.guarantees import ActionSummary
from calibrant.views.monitoring import Breach, GuaranteeHealth, MonitorStatus

MAX_NAMED_GUARANTEES = 3
NO_CALIBRATOR_MESSAGE = (
    "No calibrator is active, so every answer is deferred and there is no guarantee to monitor."
)
_LABELLING_ADVICE = "Label them all, or lower `audit_rate`."


def describe_status(
    status: MonitorStatus,
    guarantees: Sequence[GuaranteeHealth],
    actions: ActionSummary,
    breach: Breach | None,
) -> str:
    sentences = [
        *_iter_findings(status, guarantees, breach),
        *_iter_averaging_notes(guarantees),
        *_iter_labelling_gaps(status, guarantees, actions),
    ]
    return " ".join(sentences)


def _iter_findings(
    status: MonitorStatus, guarantees: Sequence[GuaranteeHealth], breach: Breach | None
) -> Iterator[str]:
    if status == "breached":
        yield describe_breach(breach.description if breach else None)
        return
    shortfalls = [g for g in guarantees if g.estimate is not None and g.estimate < g.target]
    if status != "ok":
        yield STATUS_MESSAGES[status]
    elif not shortfalls and (certified := [g for g in guarantees if g.status != "not_acting"]):
        yield f"No recent audits suggest a shortfall in {_format_guarantees(certified)}."
    if status == "at_risk":
        yield f"At risk: {_format_guarantees([g for g in guarantees if g.status == 'at_risk'])}."
    elif status in ("ok", "drift"):
        yield from map(_describe_shortfall, shortfalls[:MAX_NAMED_GUARANTEES])


def _iter_averaging_notes(guarantees: Sequence[GuaranteeHealth]) -> Iterator[str]:
    """Explain an alarm whose guarantee's estimate meets the current target."""
    for guarantee in guarantees:
        estimate = guarantee.estimate or 0
        if guarantee.status in ("at_risk", "breached") and estimate >= guarantee.target:
            yield (
                f"The estimate of {format_percent(estimate)} averages all recent audits; the alarm "
                "rests on a run of errors."
            )
            return


def _describe_shortfall(guarantee: GuaranteeHealth) -> str:
    is_significant = guarantee.interval is not None and guarantee.interval[1] < guarantee.target
    conclusion = (
        "Its 95% interval is too, but the latest audits raise no alarm."
        if is_significant
        else "That could still be chance."
    )
    return (
        f"Recent audits give {format_percent(guarantee.estimate or 0)}, which is below the target "
        f"of {guarantee.description}. {conclusion}"
    )


def _iter_labelling_gaps(
    status: MonitorStatus, guarantees: Sequence[GuaranteeHealth], actions: ActionSummary
) -> Iterator[str]:
    has_estimate = actions.accuracy.value is not None
    unmonitored = [guarantee for guarantee in guarantees if not guarantee.monitored]
    if actions.audit_count and not (has_estimate and actions.is_monitored):
        if not has_estimate:
            yield "Accuracy is unknown."
        yield (
            f"{actions.labelled_count:,} of {actions.audit_count:,} recent audited actions have a "
            f"label. {_LABELLING_ADVICE}"
        )
    elif unmonitored:
        yield f"Unmonitored: {_format_guarantees(unmonitored)}."
        if any(guarantee.kind == "recall" for guarantee in unmonitored):
            yield "Recall needs labels on deferred audits as well as on actions."
        yield _LABELLING_ADVICE
    elif status == "ok" and not actions.audit_count:
        yield (
            "No recent audit is an action under the current guarantees and outside a cleared "
            "breach, so accuracy is unknown."
        )


def _format_guarantees(guarantees: Sequence[GuaranteeHealth]) -> str:
    names = [guarantee.description for guarantee in guarantees[:MAX_NAMED_GUARANTEES]]
    if omitted_count := len(guarantees[MAX_NAMED_GUARANTEES:]):
        names.append(format_count(omitted_count, "more guarantee"))
    return "; ".join(names)
