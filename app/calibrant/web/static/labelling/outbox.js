// Keeps each label in localStorage until the server acknowledges it, and retries with backoff.

import { sendJson, sendRequest } from "../api.js";

const REQUEST_OPTIONS = { timeoutMilliseconds: 30_000 };
const MIN_RETRY_MILLISECONDS = 500;
const MAX_RETRY_MILLISECONDS = 8_000;

const isPermanentError = ({ status, code }) =>
  [413, 422].includes(status) || ["label_in_use", "label_not_found"].includes(code);

// An entry is { item, truth }. A null `truth` deletes the item's label. There is one storage key
// per item, so a later entry replaces an unsent one, and tabs do not overwrite each other's.
export class LabelOutbox {
  #labelsUrl;
  #keyPrefix;
  #callbacks;
  #isSending = false;

  // `callbacks` has onEmpty(), onRejected(item, error) and onRetry(entryCount, error).
  constructor(labelsUrl, callbacks) {
    this.#labelsUrl = labelsUrl;
    this.#keyPrefix = `label ${labelsUrl} `;
    this.#callbacks = callbacks;
  }

  listIds() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.#keyPrefix))
      .map((key) => key.slice(this.#keyPrefix.length));
  }

  addEntry(item, truth) {
    localStorage.setItem(this.#keyPrefix + item.id, JSON.stringify({ item, truth }));
    this.sendEntries();
  }

  async sendEntries() {
    if (this.#isSending) return;
    this.#isSending = true;
    let retryMilliseconds = MIN_RETRY_MILLISECONDS;
    for (let ids = this.listIds(); ids.length; ids = this.listIds()) {
      try {
        await this.#sendEntry(this.#keyPrefix + ids[0]);
      } catch (error) {
        this.#callbacks.onRetry(this.listIds().length, error);
        await new Promise((resolve) => setTimeout(resolve, retryMilliseconds));
        retryMilliseconds = Math.min(2 * retryMilliseconds, MAX_RETRY_MILLISECONDS);
      }
    }
    this.#isSending = false;
    this.#callbacks.onEmpty();
  }

  async #sendEntry(key) {
    const encodedEntry = localStorage.getItem(key);
    const { item, truth } = JSON.parse(encodedEntry);
    const url = new URL(this.#labelsUrl, location);
    let rejection = null;
    try {
      if (truth) {
        await sendJson("POST", url, { labels: [{ id: item.id, ...truth }] }, REQUEST_OPTIONS);
      } else {
        url.searchParams.set("id", item.id);
        await sendRequest("DELETE", url, null, REQUEST_OPTIONS);
      }
    } catch (error) {
      if (!isPermanentError(error)) throw error;
      // An undo finds no label if it replaced an unsent entry, or if it is a retry.
      if (error.code !== "label_not_found") rejection = error;
    }
    if (localStorage.getItem(key) !== encodedEntry) return;
    localStorage.removeItem(key);
    if (rejection) this.#callbacks.onRejected(item, rejection);
  }
}
