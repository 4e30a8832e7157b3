// The items' text, from a local file. It is held in this page's memory, and never sent or stored.

import { formatCount } from "../formatting.js";
import { readTableFile } from "../table_file.js";

const ID_COLUMN_PATTERN = /^id$/i;
const TEXT_COLUMN_PATTERN = /^(text|message|body|content|input|question|prompt)$/i;

const form = document.querySelector("#text-file");
const { file: fileInput, columns: columnFieldset, id_column, text_column } = form.elements;
const statusOutput = form.querySelector("output");

let rows = [];
let textsById = null;

// Returns undefined if no file is open, and null if the file has no row for `id`.
export const findItemText = (id) => (textsById ? (textsById.get(id) ?? null) : undefined);

function fillColumnSelect(select, columns, pattern, defaultIndex) {
  select.replaceChildren(...columns.map((name) => new Option(name)));
  const index = columns.findIndex((name) => pattern.test(name.trim()));
  select.selectedIndex = index < 0 ? defaultIndex : index;
}

async function loadFile([file]) {
  const table = file ? await readTableFile(file) : { columns: [], rows: [] };
  rows = table.rows;
  fillColumnSelect(id_column, table.columns, ID_COLUMN_PATTERN, 0);
  const otherIndex = id_column.selectedIndex === 0 && table.columns.length > 1 ? 1 : 0;
  fillColumnSelect(text_column, table.columns, TEXT_COLUMN_PATTERN, otherIndex);
}

// Showing either of two different texts for one id could produce an incorrect label.
function indexTexts() {
  const texts = new Map();
  const [idIndex, textIndex] = [id_column.selectedIndex, text_column.selectedIndex];
  for (const { [idIndex]: id, [textIndex]: text = "" } of rows) {
    if (texts.has(id) && texts.get(id) !== text) {
      throw new Error(`The id “${id}” has more than one text. Check the id column.`);
    }
    if (id) texts.set(id, text);
  }
  return texts;
}

// Calls `onChange` when the texts change, with whether a new file has been opened successfully.
export function watchTextFile(onChange) {
  form.addEventListener("change", async ({ target }) => {
    textsById = null;
    try {
      if (target === fileInput) {
        rows = [];
        await loadFile(fileInput.files);
      }
      if (rows.length) textsById = indexTexts();
      statusOutput.className = "muted";
      statusOutput.value = `Read ${formatCount(textsById?.size ?? 0, "text")}.`;
    } catch (error) {
      statusOutput.className = "error";
      statusOutput.value = error.message;
    }
    columnFieldset.hidden = !rows.length;
    onChange(target === fileInput && textsById !== null);
  });
}
