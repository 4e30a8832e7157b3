// The Label page. It shows the next item at once, and sends each label in the background.

import { sendRequest } from "../api.js";
import { formatCount } from "../formatting.js";
import { setMessage } from "../messages.js";
import { findItemText, watchTextFile } from "./item_texts.js";
import { closeOptionSearch, openOptionSearch } from "./option_search.js";
import { LabelOutbox } from "./outbox.js";
import { renderQueueProgress } from "./queue_progress.js";

const POLL_MILLISECONDS = 5_000;
const CLAIM_OPTIONS = { timeoutMilliseconds: 120_000 }; // The queue may have to fit a ranking.

const card = document.querySelector("#labelling");
const getElement = (id) => card.querySelector(`#${id}`);

// The first item is on display. One with `isPinned` was undone or rejected, and awaits a new label.
let items = [];
let claims = null; // The latest response.
let excludedIds = new Set(); // Labelled, but perhaps not yet when that response was built.
const labelledItems = []; // The undo stack.

// Rendering

function renderItem(item) {
  const fileText = findItemText(item.id);
  const text = fileText ?? item.text;
  getElement("item-id").textContent = item.id;
  getElement("item-prediction").textContent = item.prediction ?? "Not named";
  Object.assign(getElement("item-text"), { textContent: text ?? "", hidden: text == null });
  Object.assign(getElement("item-link"), { href: item.url ?? "", hidden: !item.url });
  getElement("no-text-source").hidden = text != null || fileText === null || Boolean(item.url);
  getElement("no-text-row").hidden = text != null || fileText !== null;
}

function getCardState() {
  if (items.length) return "item";
  if (claims?.queue?.status === "done") return "done";
  if (!claims || claims.items.length) return "loading";
  return claims.has_other_claims || claims.queue ? "claimed" : "empty";
}

function renderCard() {
  const state = getCardState();
  const hadFocus = card.contains(document.activeElement);
  for (const element of card.querySelectorAll("[data-state]")) {
    element.hidden = element.dataset.state !== state;
  }
  if (state === "item") renderItem(items[0]);
  else closeOptionSearch();
  if (state === "done") setMessage(getElement("done-message"), claims.queue.message);
  getElement("undo").disabled = !labelledItems.length;
  if (hadFocus && document.activeElement.matches("[hidden] *, :disabled")) card.focus();
}

// Claiming items

function getLabellerId() {
  const randomBytes = crypto.getRandomValues(new Uint8Array(16));
  const digits = Array.from(randomBytes, (byte) => byte.toString(16).padStart(2, "0"));
  return (sessionStorage.labellerId ??= digits.join(""));
}

async function claimItems() {
  excludedIds = new Set(outbox.listIds());
  const url = `${card.dataset.claimsUrl}&labeller=${getLabellerId()}`;
  claims = await sendRequest("POST", url, null, CLAIM_OPTIONS);
  // Replacing the item on display could apply a keystroke to an item that nobody has read.
  const isDone = claims.queue?.status === "done";
  const keptItems = items.filter((item, index) => item.isPinned || (index === 0 && !isDone));
  const newItems = claims.items
    .map((item, index) => ({ ...item, text: claims.texts[index] }))
    .filter(({ id }) => !excludedIds.has(id) && !keptItems.some((item) => item.id === id));
  items = [...keptItems, ...newItems];
  if (claims.queue) renderQueueProgress(claims.queue);
  renderCard();
}

// At most one request is in flight, and the last call always gets a request.
let isClaiming = false;
let isStale = false;
let pollTimer;

async function refreshItems() {
  isStale = true;
  if (isClaiming) return;
  isClaiming = true;
  clearTimeout(pollTimer);
  let failure = null;
  while (isStale) {
    isStale = false;
    failure = await claimItems().catch((error) => error);
  }
  isClaiming = false;
  getElement("load-error").value = failure ? `Cannot get more items. ${failure.message}` : "";
  if (failure || !["item", "done"].includes(getCardState())) {
    pollTimer = setTimeout(refreshItems, POLL_MILLISECONDS);
  }
}

// Labelling

const outbox = new LabelOutbox(card.dataset.labelsUrl, {
  onEmpty() {
    getElement("send-error").value = "";
    refreshItems();
  },
  onRetry(entryCount, error) {
    const count = formatCount(entryCount, "label");
    getElement("send-error").value =
      `${error.message} Retrying ${count}, which this browser has saved.`;
  },
  onRejected(item, error) {
    const index = labelledItems.findLastIndex(({ id }) => id === item.id);
    if (index >= 0) labelledItems.splice(index, 1);
    if (!items.some(({ id }) => id === item.id)) items.splice(1, 0, { ...item, isPinned: true });
    setMessage(getElement("rejection"), `The change to ${item.id} was rejected. ${error.message}`);
    renderCard();
  },
});

function submitLabel(truth, description) {
  const [item] = items;
  outbox.addEntry(item, truth);
  labelledItems.push(items.shift());
  excludedIds.add(item.id);
  if (item.isPinned) getElement("rejection").value = "";
  getElement("last-action").value = `${item.id}: ${description}`;
  closeOptionSearch();
  renderCard();
}

// An id can be both a pool answer and a decision, with different predictions. A `label` grades
// each correctly, so it is preferred to `correct`.
function labelAsCorrect({ prediction }) {
  submitLabel(prediction === null ? { correct: true } : { label: prediction }, "right");
}

function labelAsIncorrect({ prediction }) {
  const submitChoice = (truth) =>
    submitLabel(truth, truth.label === undefined ? "wrong" : `wrong, should be ${truth.label}`);
  if (prediction === null) submitChoice({ correct: false });
  else openOptionSearch(prediction, submitChoice);
}

function undoLabel() {
  const item = labelledItems.at(-1);
  outbox.addEntry(item, null);
  labelledItems.pop();
  items = [{ ...item, isPinned: true }, ...items.filter(({ id }) => id !== item.id)];
  getElement("last-action").value = `${item.id}: undone`;
  closeOptionSearch();
  renderCard();
}

getElement("right").addEventListener("click", () => labelAsCorrect(items[0]));
getElement("wrong").addEventListener("click", () => labelAsIncorrect(items[0]));
getElement("undecidable").addEventListener("click", () =>
  submitLabel({ undecidable: true }, "cannot tell"),
);
getElement("undo").addEventListener("click", undoLabel);

// A shortcut clicks the visible control that declares it. A held key labels only one item.
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=file]), select")) return;
  const control = [...card.querySelectorAll("[aria-keyshortcuts]")].find(
    (element) => element.ariaKeyShortcuts === event.key.toUpperCase(),
  );
  if (!control?.checkVisibility()) return;
  event.preventDefault();
  control.click();
});

watchTextFile((isNewFile) => {
  renderCard();
  if (isNewFile) card.focus();
});
outbox.sendEntries();
