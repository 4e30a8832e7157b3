// Shows the state of the queue: its statistics, its chart and the form that fits.

import { drawChart } from "../charts.js";
import { formatCount, formatPercent } from "../formatting.js";
import { setMessage } from "../messages.js";

const SKIPPED_MESSAGE = "Earlier items have no label yet. Later labels count once those arrive.";

export function renderQueueProgress(queue) {
  const { status, labelled, coverage, forecast, history, skipped, message } = queue;
  const isDone = status === "done";
  const panel = document.querySelector("#queue-progress");
  const [coverageValue, labelledValue, forecastValue] = panel.querySelectorAll(".value");
  coverageValue.textContent = formatPercent(coverage);
  labelledValue.textContent = formatCount(labelled);
  forecastValue.textContent = formatPercent(forecast.coverage);
  forecastValue.parentElement.hidden = isDone;
  // With skipped items, `message` has advice for API callers.
  setMessage(panel.querySelector("#queue-message"), skipped ? SKIPPED_MESSAGE : message);
  panel.querySelector("#queue-message").hidden = isDone;

  const canvas = panel.querySelector("canvas");
  const values = { history, labelled, coverage, forecast: isDone ? null : forecast };
  canvas.dataset.values = JSON.stringify(values);
  drawChart(canvas);

  const elementStates = { certified: coverage > 0, uncertified: !coverage, labelling: !isDone };
  for (const element of document.querySelectorAll("[data-show-if]")) {
    element.hidden = !element.dataset.showIf.split(" ").every((name) => elementStates[name]);
  }
}
