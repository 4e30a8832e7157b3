// Rewords the service's errors about a file, which advise API callers to set query parameters.

import { formatCount } from "./formatting.js";

// The entries of a column's menu, by the table parameter that each sets.
export const COLUMN_ROLES = {
  id_column: "Id",
  prediction_column: "Prediction",
  label_column: "True label",
  correct_column: "Right or wrong",
  confidence_column: "Confidence",
  score_column: "Score: P(positive)",
  margin_column: "Margin",
  option_columns: "An option's value",
  top_columns: "Top-k option or value",
  weight_column: "Weight",
  ignore_columns: "Ignore",
};

const ADVICE_PATTERN = /\b(set|correct) the ((?:`\w+`(?:, | or )?)+) parameter(.*?)(?=\.(?: [A-Z]|$)|$)/gi;

function rewordAdvice(_advice, verb, names, rest) {
  const isColumnAdvice = names.includes("_column");
  if (!isColumnAdvice) return `${verb} ${names}${rest}`;
  return `${verb[0] === verb[0].toUpperCase() ? "Choose" : "choose"} ${names} in the column's menu`;
}

const rewordMessage = (message) =>
  message
    .replace(ADVICE_PATTERN, rewordAdvice)
    .replace(/`(\w+_columns?)`/g, (text, name) =>
      Object.hasOwn(COLUMN_ROLES, name) ? `“${COLUMN_ROLES[name]}”` : text,
    );

// `line` is one-based and `row` is zero-based.
export function formatFault({ message, line, row, column, field }) {
  const rowLabel = line
    ? `Line ${formatCount(line)}`
    : Number.isInteger(row) && `Answer ${formatCount(row + 1)}`;
  const columnLabel = column ? `column “${column}”` : rowLabel && field && `field “${field}”`;
  const prefix = [rowLabel, columnLabel].filter(Boolean).join(", ");
  return `${prefix && `${prefix}: `}${rewordMessage(message)}`;
}

export const listErrorMessages = (error) =>
  (error.faults?.length ? error.faults : [error]).map(formatFault);
