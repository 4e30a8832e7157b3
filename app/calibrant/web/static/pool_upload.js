// Stores a file of unlabelled answers, or the recorded decisions, as a revision's pool.

import { sendRequest } from "./api.js";
import { listErrorMessages } from "./file_errors.js";
import { formatCount } from "./formatting.js";
import { fields, handleUpload, isAdding, sendFile, showProgress } from "./upload_form.js";
import { describeColumnMapping } from "./upload_report.js";
import { buildUrl } from "./urls.js";

const usesDecisions = () => fields.source.value === "decisions";

function updateFileInput() {
  fields.file.closest("label").hidden = fields.file.disabled = usesDecisions();
  fields.preview.hidden = usesDecisions() || !fields.file.files.length;
}

function describePool({ stored, total, labelled, restarted, columns }) {
  const restartMessage =
    "The pool differs so much from the earlier one that certification starts again. No label is lost.";
  return {
    severity: restarted ? "warning" : "info",
    heading: `The pool has ${formatCount(total, "answer")}`,
    messages: [
      `Received ${formatCount(stored, "answer")}. The pool has ${formatCount(labelled, "label")}.`,
      ...(restarted ? [restartMessage] : []),
      ...describeColumnMapping(columns),
    ],
  };
}

async function uploadPool(datasetName, revision) {
  const method = isAdding() ? "POST" : "PUT";
  const path = `/v1/datasets/${datasetName}/pool`;
  showProgress("Reading the answers");
  const pool = usesDecisions()
    ? await sendRequest(method, buildUrl(path, { revision, source: "decisions" }))
    : await sendFile(method, path, { revision });
  const url = buildUrl(`/datasets/${datasetName}/label`, { revision });
  return { ...describePool(pool), link: { text: "Start labelling", url } };
}

for (const radio of fields.source) radio.addEventListener("change", updateFileInput);
updateFileInput();

handleUpload({
  sendUpload: uploadPool,
  describeError: (error) => ({
    severity: "failure",
    heading: "The upload failed",
    messages: listErrorMessages(error),
  }),
});
