// Shows the first rows of the chosen file, with a menu over each column that overrides its role.

import { COLUMN_ROLES, formatFault, listErrorMessages } from "./file_errors.js";
import { formatCount } from "./formatting.js";
import { setMessage } from "./messages.js";

const LABEL_PARAMETERS = ["label_column", "correct_column", "weight_column"];
const FORMAT_PARAMETERS = ["numbers", "decimal", "quotes", "encoding"];

const fieldset = document.querySelector("[name=preview]");
const { sheet: sheetSelect } = fieldset.elements;
const statusText = fieldset.querySelector("[role=status]");
const table = fieldset.querySelector("table");
const isLabelled = fieldset.dataset.labelled === "true";
const menuParameters = Object.keys(COLUMN_ROLES).filter(
  (name) => isLabelled || !LABEL_PARAMETERS.includes(name),
);

const listMenus = () => [...table.querySelectorAll("select")];

function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

// Returns the table parameters that the controls override.
export function readTableParameters() {
  const controls = ["sheet", ...FORMAT_PARAMETERS].map((name) => fieldset.elements[name]);
  const columnEntries = Object.entries(Object.groupBy(listMenus(), (menu) => menu.value)).map(
    ([parameter, menus]) => [parameter, menus.map((menu) => menu.dataset.header).join()],
  );
  const entries = [...controls.map(({ name, value }) => [name, value]), ...columnEntries];
  return Object.fromEntries(entries.filter(([name, value]) => name && value));
}

function createHeaderCell({ header }) {
  const options = menuParameters.map((name) => new Option(COLUMN_ROLES[name], name));
  const properties = { ariaLabel: `Role of column ${header}`, disabled: !header };
  const menu = createElement("select", properties, new Option("", ""), ...options);
  menu.dataset.header = header;
  return createElement("th", { scope: "col" }, menu, createElement("bdi", {}, header));
}

function describeField(field, hasErrors) {
  if (!field) return hasErrors ? "Automatic" : "Ignored (auto)";
  const role = COLUMN_ROLES[`${field}_column`];
  return `${role ?? field.replace(/\[.*/, "")} (auto)`;
}

function renderTable({ columns, answers, errors }) {
  // The menus stay while the headers do, so that they keep their values and the keyboard focus.
  const headers = JSON.stringify(columns.map(({ header }) => header));
  if (table.dataset.headers !== headers) {
    table.dataset.headers = headers;
    table.tHead.replaceChildren(createElement("tr", {}, ...columns.map(createHeaderCell)));
  }
  for (const [index, menu] of listMenus().entries()) {
    const { field } = columns[index];
    menu.options[0].text = menu.value ? "Automatic" : describeField(field, errors.length);
  }
  const rows = columns.length
    ? columns[0].cells.map((_, index) => columns.map(({ cells }) => cells[index]))
    : answers.map((answer) => [answer]);
  const createRow = (cells) =>
    createElement("tr", {}, ...cells.map((cell) => createElement("td", {}, cell)));
  table.tBodies[0].replaceChildren(...rows.map(createRow));
  table.parentElement.hidden = !columns.length && !answers.length;
}

function describePreview({ columns, column_count: columnCount, answers }) {
  if (answers.length) return "These are answers in Calibrant's own JSON, so they need no mapping.";
  if (columnCount > columns.length) {
    return `These are ${columns.length} of ${formatCount(columnCount, "column")}.`;
  }
  return columnCount ? "Check the role of each column, and correct it in its menu." : "";
}

function renderErrors(messages) {
  const items = messages.map((message) => setMessage(document.createElement("li"), message));
  fieldset.querySelector(".error").replaceChildren(...items);
}

function renderPreview(preview) {
  const { sheets, sheet, errors, parameters } = preview;
  const sheetOptions = sheets.map((name) => new Option(name, name, false, name === sheet));
  const placeholders = sheet || !sheets.length ? [] : [new Option("Choose a sheet", "")];
  sheetSelect.replaceChildren(...placeholders, ...sheetOptions);
  sheetSelect.closest("label").hidden = sheets.length < 2;
  statusText.textContent = describePreview(preview);
  renderTable(preview);
  renderErrors(errors.map(formatFault));
  fieldset.querySelector("details").open ||= FORMAT_PARAMETERS.some((name) =>
    parameters.includes(name),
  );
}

function clearTable() {
  delete table.dataset.headers;
  for (const section of table.children) section.replaceChildren();
}

// `requestPreview(parameters)` sends the file. Returns a function that shows a new file, or none.
export function connectPreview(requestPreview) {
  let latestRequestNumber = 0;

  async function refreshPreview() {
    const requestNumber = ++latestRequestNumber;
    statusText.textContent = "Reading the file…";
    try {
      const preview = await requestPreview({ labelled: isLabelled });
      if (requestNumber === latestRequestNumber) renderPreview(preview);
    } catch (error) {
      if (requestNumber !== latestRequestNumber) return;
      statusText.textContent = "";
      renderErrors(listErrorMessages(error));
    }
  }

  fieldset.addEventListener("change", ({ target }) => {
    if (target === sheetSelect) clearTable();
    // Only one column can have a singular role.
    for (const menu of listMenus()) {
      if (menu !== target && menu.value === target.value && menu.value.endsWith("_column")) {
        menu.value = "";
      }
    }
    refreshPreview();
  });

  return function resetPreview(hasFile) {
    latestRequestNumber++;
    clearTable();
    renderErrors([]);
    sheetSelect.replaceChildren();
    sheetSelect.closest("label").hidden = true;
    for (const name of FORMAT_PARAMETERS) fieldset.elements[name].value = "";
    fieldset.hidden = !hasFile;
    if (hasFile) refreshPreview();
  };
}
