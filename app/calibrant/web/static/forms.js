// Form behaviour that templates enable with data attributes.

import { sendRequest } from "./api.js";
import { showBanner } from "./banners.js";
import { requestFit } from "./fit.js";
import { setMessage } from "./messages.js";

// Calls `sendForm` on submission. If it returns true, opens data-redirect-url or reloads.
export function handleSubmission(form, sendForm) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const { confirmation, redirectUrl } = form.dataset;
    if (confirmation && !confirm(confirmation)) return;
    const button = form.querySelector("button:not([type=button])");
    const errorOutput = form.querySelector("output");
    button.disabled = button.ariaBusy = true;
    errorOutput.value = "";
    try {
      if (await sendForm()) return redirectUrl ? location.assign(redirectUrl) : location.reload();
    } catch (error) {
      setMessage(errorOutput, error.message);
    }
    button.disabled = button.ariaBusy = false;
  });
}

// data-method: send a request with this HTTP method to the API.
for (const form of document.querySelectorAll("form[data-method]")) {
  handleSubmission(form, async () => {
    await sendRequest(form.dataset.method, form.action);
    return true;
  });
}

// data-expected: the input is valid only with this value, which confirms a deletion.
for (const input of document.querySelectorAll("input[data-expected]")) {
  input.addEventListener("input", () => {
    const { expected } = input.dataset;
    input.setCustomValidity(input.value === expected ? "" : `Type ${expected} to confirm.`);
  });
}

// data-overview-url: fit a calibrator. If it is not activated, stay on the page and show why.
for (const form of document.querySelectorAll("form[data-overview-url]")) {
  const banner = form.querySelector(".banner");
  handleSubmission(form, async () => {
    banner.hidden = true;
    const { version, not_activated: reason } = await requestFit(form.action, form);
    if (!reason) return true;
    const url = new URL(form.dataset.overviewUrl, location);
    url.searchParams.set("version", version);
    showBanner(banner, {
      severity: "warning",
      heading: `Version ${version} was not activated`,
      messages: [reason.message],
      link: { text: `Open version ${version}`, url },
    });
    return false;
  });
}

// data-loading-message: show the message from submission until the next page loads.
for (const form of document.querySelectorAll("form[data-loading-message]")) {
  const statusOutput = form.querySelector("output");
  form.addEventListener("submit", () => (statusOutput.value = form.dataset.loadingMessage));
  // The back/forward cache restores the page with the message still visible.
  addEventListener("pageshow", () => (statusOutput.value = ""));
}
