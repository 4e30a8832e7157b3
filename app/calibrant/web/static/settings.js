// Saves the settings that have changed, so that concurrent edits to the others stay.

import { sendRequest } from "./api.js";
import { handleSubmission } from "./forms.js";
import { parsePercent } from "./percent_inputs.js";

const form = document.querySelector("#settings");
const groupList = form.elements.groups;
const responseFields = form.elements.responses;

function readValue(control) {
  if (control.type === "checkbox") return control.checked;
  if (!control.value.trim()) return null;
  if ("percent" in control.dataset) return parsePercent(control);
  if (control.type === "number") return control.valueAsNumber;
  if (control.type !== "textarea") return control.value.trim();
  return control.value
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

// `entries` has [key, JSON text] pairs. An object would reorder keys that are integers.
const encodeObject = (entries) =>
  `{${entries.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join()}}`;

const hasDuplicateKeys = (entries) => new Map(entries).size < entries.length;

function encodeGroups() {
  const entries = [...groupList.children].map((element) => {
    const controls = [...element.querySelectorAll("[name]")];
    const { name, ...group } = Object.fromEntries(
      controls.map((control) => [control.name.replace("group.", ""), readValue(control)]),
    );
    if (!group.options && !group.segments) {
      throw new Error(`The group “${name}” needs predictions, segments or both.`);
    }
    return [name ?? "", JSON.stringify(group)];
  });
  if (hasDuplicateKeys(entries)) throw new Error("Two groups have the same name.");
  return entries.length ? encodeObject(entries) : "null";
}

function encodeTokens(lines) {
  const entries = lines.map((line) => {
    const [, code, option] = line.match(/^(.+?)\s+=\s+(.+)$/s) ?? line.match(/^(.+?)=(.+)$/s) ?? [];
    if (!code) throw new Error(`Write each line of “Codes” as “code = option”; got “${line}”.`);
    return [code.trim(), JSON.stringify(option.trim())];
  });
  if (hasDuplicateKeys(entries)) throw new Error("Two lines of “Codes” have the same code.");
  return encodeObject(entries);
}

function encodeResponseField(control) {
  const { name, type, value, defaultValue } = control;
  if (name === "tokens") return encodeTokens(readValue(control) ?? []);
  if (type === "textarea") return JSON.stringify(readValue(control) ?? []);
  // Whitespace is significant. An input strips line breaks from `value`, but not `defaultValue`.
  const text = value === defaultValue.replace(/[\r\n]/g, "") ? defaultValue : value;
  return text ? JSON.stringify(text) : undefined;
}

// An omitted field returns to its default.
function encodeResponses() {
  const entries = [...responseFields.elements].map((item) => [item.name, encodeResponseField(item)]);
  return encodeObject(entries.filter(([, json]) => json));
}

function encodeSettings() {
  const controls = [...form.elements].filter((item) => item.name && !item.closest("fieldset"));
  const entries = controls.map((control) => [control.name, JSON.stringify(readValue(control))]);
  return new Map([...entries, ["groups", encodeGroups()]]);
}

const readResponseText = () => JSON.stringify([...responseFields.elements].map(({ value }) => value));

const initialSettings = encodeSettings();
// Compared as text, because `encodeTokens` rejects some valid stored codes, such as "A" with " A".
const initialResponseText = readResponseText();

handleSubmission(form, async () => {
  const changes = [...encodeSettings()].filter(([key, json]) => json !== initialSettings.get(key));
  if (readResponseText() !== initialResponseText) changes.push(["responses", encodeResponses()]);
  const headers = { "Content-Type": "application/json" };
  await sendRequest("PUT", form.action, encodeObject(changes), { headers });
  return true;
});

const addButton = document.querySelector("#add-group");

addButton.addEventListener("click", () => {
  groupList.append(document.querySelector("#new-group").content.cloneNode(true));
  groupList.lastElementChild.querySelector("input").focus();
});

groupList.addEventListener("click", ({ target }) => {
  const group = target.closest(".group");
  if (target.dataset.action === "remove") {
    group.remove();
    addButton.focus();
  } else if (target.dataset.action === "move-up" && group.previousElementSibling) {
    group.after(group.previousElementSibling);
    group.querySelector("input").focus();
  }
});
