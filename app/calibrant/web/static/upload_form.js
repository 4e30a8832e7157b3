// What the forms that upload labelled answers and pools share.

import { RequestError, sendRequest } from "./api.js";
import { showBanner } from "./banners.js";
import { connectPreview, readTableParameters } from "./file_preview.js";
import { formatCount } from "./formatting.js";
import { buildUrl } from "./urls.js";

const MEDIA_TYPES = {
  csv: "text/csv",
  tsv: "text/tab-separated-values",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  parquet: "application/vnd.apache.parquet",
  pq: "application/vnd.apache.parquet",
  json: "application/json",
  jsonl: "application/x-ndjson",
  ndjson: "application/x-ndjson",
};

export const form = document.querySelector("#upload");
export const fields = form.elements;
const submitButton = form.querySelector("button");
const progressBar = form.querySelector("progress");
const statusText = form.querySelector("#upload-status");
const banner = form.querySelector(".banner");
const modeFieldset = fields.mode_choice;

// Links that ask for more labels preselect adding. Replacing is never a default.
const defaultMode = new URLSearchParams(location.search).get("mode") === "add" ? "add" : null;

let datasets = [];

// An empty `message` hides the progress bar. Without `proportion`, the bar is indeterminate.
export function showProgress(message, proportion) {
  statusText.textContent = message;
  progressBar.hidden = !message;
  if (proportion === undefined) progressBar.removeAttribute("value");
  else progressBar.value = proportion;
}

function buildContentHeaders(file) {
  const [, extension, gzipSuffix] = file.name.toLowerCase().match(/\.(\w+?)(\.gz)?$/) ?? [];
  if (!Object.hasOwn(MEDIA_TYPES, extension)) {
    throw new RequestError(`The file's name must end in .${Object.keys(MEDIA_TYPES).join(", .")}.`);
  }
  return {
    "Content-Type": MEDIA_TYPES[extension],
    "Content-Encoding": gzipSuffix ? "gzip" : "identity",
  };
}

// Requires a choice between adding and replacing, only if the revision has answers.
function updateModeFieldset() {
  const dataset = datasets.find(({ name }) => name === fields.dataset.value);
  const revision = dataset?.revisions.find(({ revision }) => revision === fields.revision.value);
  const answerCount = revision?.[modeFieldset.dataset.countField] ?? 0;
  modeFieldset.hidden = modeFieldset.disabled = !answerCount;
  modeFieldset.querySelector("legend").textContent =
    `${modeFieldset.dataset.subject} already has ${formatCount(answerCount, "answer")}`;
}

function resetModeFieldset() {
  for (const radio of fields.mode) radio.checked = radio.value === defaultMode;
  updateModeFieldset();
}

async function loadDatasets() {
  ({ datasets } = await sendRequest("GET", buildUrl("/v1/datasets")));
  updateModeFieldset();
}

// An error can be ignored here, because each submission repeats the request and reports it.
const preloadDatasets = () => loadDatasets().catch(() => {});

export const isAdding = () => !modeFieldset.disabled && fields.mode.value === "add";

// Sends the selected file. The query has `parameters` and the preview's table parameters.
async function requestWithFile(method, path, parameters, onProgress) {
  const [file] = fields.file.files;
  // Browsers cannot read a file that was modified after it was selected, as when a row is fixed.
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    fields.file.value = "";
    throw new RequestError("The file has changed since it was chosen. Choose it again.");
  }
  const url = buildUrl(path, { ...parameters, ...readTableParameters() });
  return sendRequest(method, url, file, { headers: buildContentHeaders(file), onProgress });
}

export function sendFile(method, path, parameters) {
  showProgress("Uploading", 0);
  return requestWithFile(method, path, parameters, (proportion) =>
    proportion < 1
      ? showProgress(`Uploading, ${Math.floor(100 * proportion)}%`, proportion)
      : showProgress("Reading the answers"),
  );
}

const resetPreview = connectPreview((parameters) =>
  requestWithFile("POST", "/upload/preview", { ...parameters, dataset: fields.dataset.value }),
);

// The dataset's name follows the file's, until the user or the URL has set it.
let derivedName = "";

fields.file.addEventListener("change", () => {
  const [file] = fields.file.files;
  if (file && ["", derivedName].includes(fields.dataset.value)) {
    fields.dataset.value = derivedName = file.name
      .split(".")[0]
      .replace(/[^\w-]+/g, "-")
      .replace(/^[_-]+|-+$/g, "")
      .slice(0, fields.dataset.maxLength);
  }
  updateModeFieldset();
  resetPreview(Boolean(file));
});

fields.dataset.addEventListener("input", resetModeFieldset);
fields.revision.addEventListener("input", resetModeFieldset);

// `sendUpload(datasetName, revision)` and `describeError(error)` return the banner to show.
export function handleUpload({ sendUpload, describeError }) {
  resetModeFieldset();
  preloadDatasets();
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    banner.hidden = submitButton.disabled = true;
    try {
      await loadDatasets();
      if (!form.reportValidity()) return;
      const result = await sendUpload(fields.dataset.value, fields.revision.value);
      resetModeFieldset();
      await preloadDatasets();
      showBanner(banner, result);
      banner.querySelector("a").focus();
    } catch (error) {
      showBanner(banner, describeError(error));
    } finally {
      showProgress("");
      submitButton.disabled = false;
    }
  });
}
