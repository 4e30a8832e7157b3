// Previews and saves a target. The server renders the page for the new target, and the
// [data-target-dependent] elements and the coverage curve are updated from that response.

import { sendJson, sendRequest } from "./api.js";
import { drawChart } from "./charts.js";
import { setMessage } from "./messages.js";
import { parsePercent, validatePercent } from "./percent_inputs.js";

const COVERAGE_CURVE_SELECTOR = "[data-chart=coverage-curve]";

const RANGE_MESSAGE = "The target is a percentage above 0 and below 100.";

const form = document.querySelector("#target-form");
const { target: targetInput, slider, assurance: assuranceRadios } = form.elements;
const errorOutput = form.querySelector("output");

const readTarget = () => ({
  target_accuracy: parsePercent(targetInput),
  assurance: Number(assuranceRadios.value),
});

function buildPreviewUrl() {
  const url = new URL(location);
  for (const [name, value] of Object.entries(readTarget())) url.searchParams.set(name, value);
  return url;
}

async function loadPreview(url) {
  const html = await sendRequest("GET", url, null, { responseType: "text" });
  const newDocument = new DOMParser().parseFromString(html, "text/html");
  for (const element of document.querySelectorAll("[data-target-dependent]")) {
    const newElement = newDocument.getElementById(element.id);
    // Skip unchanged elements, so that they keep the keyboard focus.
    if (!element.isEqualNode(newElement)) element.replaceChildren(...newElement.childNodes);
  }
  const canvas = document.querySelector(COVERAGE_CURVE_SELECTOR);
  canvas.dataset.values = newDocument.querySelector(COVERAGE_CURVE_SELECTOR).dataset.values;
  drawChart(canvas);
}

// While there is a `message`, the figures of the previous target are hidden.
function setPreviewError(message) {
  errorOutput.value = message;
  document.body.classList.toggle("has-invalid-preview", Boolean(message));
}

// Changes are coalesced, so that dragging the slider cannot overload the service: at most one
// request is in flight, and the last change always gets a request.
let isLoading = false;
let isStale = false;

async function refreshPreview() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  while (isStale && targetInput.validity.valid) {
    isStale = false;
    try {
      await loadPreview(buildPreviewUrl());
      setPreviewError("");
    } catch (error) {
      setPreviewError(error.message);
    }
  }
  if (!targetInput.validity.valid) {
    const { validity, validationMessage } = targetInput;
    setPreviewError(validity.customError ? validationMessage : RANGE_MESSAGE);
  }
  isLoading = false;
}

form.addEventListener("input", (event) => {
  if (event.target === slider) targetInput.value = slider.value;
  validatePercent(targetInput);
  if (targetInput.validity.valid) slider.value = targetInput.value;
  refreshPreview();
});

form.addEventListener("change", () => {
  if (targetInput.validity.valid) history.replaceState(null, "", buildPreviewUrl());
});

// Pressing Enter in the input must not save the target, because saving changes live decisions.
form.addEventListener("submit", (event) => event.preventDefault());

form.addEventListener("click", async (event) => {
  if (event.target.name !== "save" || !form.reportValidity()) return;
  try {
    await sendJson("PUT", form.action, readTarget());
    location.assign(form.dataset.savedUrl);
  } catch (error) {
    setMessage(errorOutput, error.message);
  }
});
