// Fit requests, for every form that starts one.

import { sendJson } from "./api.js";

// Fits with the fields of `form`. `upload` is an upload's number, and defaults to the active one.
// The `max_weight` field is hidden until an error names it in `parameters`.
export async function requestFit(url, form, upload) {
  const { method, source, activate, max_weight: maxWeight } = form.elements;
  const settings = maxWeight.value ? { max_weight: maxWeight.valueAsNumber } : {};
  const payload = {
    method: method?.value,
    source: source?.value,
    activate: activate?.checked,
    upload,
    settings,
  };
  try {
    return await sendJson("POST", url, payload);
  } catch (error) {
    if (error.parameters?.includes("max_weight")) {
      maxWeight.closest("label").hidden = false;
      maxWeight.focus();
    }
    throw error;
  }
}
