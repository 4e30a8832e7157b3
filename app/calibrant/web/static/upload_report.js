// Describes the result of an upload and its fit, as the arguments of `showBanner`.

import { listErrorMessages } from "./file_errors.js";
import { formatCount, formatPercent } from "./formatting.js";

const MAX_LISTED_COLUMNS = 12;
const LABEL_WARNING_CODE = "labels_not_among_options";

function formatColumnList(columns) {
  const omittedCount = columns.length - MAX_LISTED_COLUMNS;
  const suffix = omittedCount > 0 ? ` and ${omittedCount} more` : "";
  return columns.slice(0, MAX_LISTED_COLUMNS).join(", ") + suffix;
}

export function describeColumnMapping(mapping) {
  const readColumns = Object.entries(mapping?.read ?? {}).map(
    ([header, role]) => `“${header}” as ${role}`,
  );
  const ignoredColumns = (mapping?.ignored ?? []).map((header) => `“${header}”`);
  return [
    readColumns.length && `Read ${formatColumnList(readColumns)}.`,
    ignoredColumns.length && `Ignored ${formatColumnList(ignoredColumns)}.`,
  ].filter(Boolean);
}

function formatAnswerCounts({ added, replaced, total, audits_replaced: auditCount }) {
  const audits = auditCount ? `, and ${formatCount(auditCount, "labelled audit")} replaced` : "";
  return (
    `${formatCount(added, "answer")} added, ${formatCount(replaced)} replaced, ` +
    `${formatCount(total)} in total${audits}`
  );
}

function describeAdoptedUpload(upload) {
  const { upload: number, previous_upload: previousNumber } = upload;
  if (number === previousNumber) {
    return [`Upload ${number} already has this file: ${formatCount(upload.total)} in total.`];
  }
  return [
    `Upload ${number} is active: ${formatAnswerCounts(upload)}.`,
    previousNumber && `For the earlier answers, restore upload ${previousNumber} in Versions.`,
  ].filter(Boolean);
}

// The Overview page has the one forecast of the labels needed, so no second figure is given here.
function describeThreshold({ status, message, coverage, answers_needed: answersNeeded }, isActive) {
  if (answersNeeded) return "There are too few labels for the target. Open it to see how many more.";
  if (status !== "ok" || isActive) return message;
  return `If you activate it, it would act on ${formatPercent(coverage)} of answers.`;
}

function describeOutcome(upload, { version, active, threshold, not_activated: reason }) {
  if (reason) {
    // Of the reasons, only this one lets the upload and the settings take effect.
    const consequences =
      reason.code === "active_is_better"
        ? describeAdoptedUpload(upload)
        : [`The answers and settings have not changed. The file is upload ${upload.upload}.`];
    return {
      severity: "warning",
      heading: `Version ${version} was not activated`,
      messages: [reason.message, ...consequences],
    };
  }
  const hasThreshold = threshold.status === "ok";
  const severity = hasThreshold ? "info" : "warning";
  if (active) {
    return {
      severity,
      heading: `Version ${version} is active${hasThreshold ? "" : ", but defers every answer"}`,
      messages: [describeThreshold(threshold, active), ...describeAdoptedUpload(upload)],
    };
  }
  return {
    severity,
    heading: `Version ${version} is fitted, and nothing has changed`,
    messages: [
      describeThreshold(threshold, active),
      `It uses upload ${upload.upload}, which would mean ${formatAnswerCounts(upload)}.`,
    ],
  };
}

export function describeFit(upload, calibrator) {
  const outcome = describeOutcome(upload, calibrator);
  const warnings = calibrator.warnings.map(({ message }) => `Warning: ${message}`);
  const hasInvalidLabels = calibrator.warnings.some(({ code }) => code === LABEL_WARNING_CODE);
  return {
    severity: warnings.length ? "warning" : outcome.severity,
    heading: hasInvalidLabels ? `Many labels match no option. ${outcome.heading}` : outcome.heading,
    messages: [...warnings, ...outcome.messages, ...describeColumnMapping(upload.columns)],
  };
}

// `upload` is undefined if the error preceded the fit.
export function describeFailure(error, upload) {
  // Without a 4xx response, the server may have completed the fit.
  const consequence =
    !upload || error.status < 500
      ? "The answers, the settings and the active calibrator have not changed."
      : "Check the Versions page: the fit may have finished.";
  return {
    severity: "failure",
    heading: upload ? "The fit failed" : "The upload failed",
    messages: [...listErrorMessages(error), consequence],
  };
}
