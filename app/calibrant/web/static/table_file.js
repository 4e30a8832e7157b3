// Parses a CSV, TSV or JSON Lines file in the browser, to { columns, rows } of strings.

const MAX_FILE_MEGABYTES = 100;
const DELIMITERS = [",", ";", "\t"];

// Returns the index after the quote that closes the field at `start`. `""` is an escaped quote.
function findQuotedFieldEnd(text, start, recordNumber) {
  let end = start;
  do {
    end = text.indexOf('"', end + 1) + 1;
    if (!end) throw new Error(`Row ${recordNumber} has a quoted field with no closing quote.`);
  } while (text[end] === '"');
  return end;
}

// Yields the records of RFC 4180 text, with any line ending. Blank lines are skipped.
function* parseRecords(text, delimiter) {
  const separatorPattern = new RegExp(`${delimiter}|\r\n?|\n|$`, "g");
  let fields = [];
  let recordNumber = 1;
  for (let start = 0; start <= text.length; ) {
    const isQuoted = text[start] === '"';
    const searchStart = isQuoted ? findQuotedFieldEnd(text, start, recordNumber) : start;
    separatorPattern.lastIndex = searchStart;
    const { 0: separator, index: end } = separatorPattern.exec(text);
    if (isQuoted && end > searchStart) {
      throw new Error(`Row ${recordNumber} has text after a closing quote.`);
    }
    fields.push(
      isQuoted ? text.slice(start + 1, end - 1).replaceAll('""', '"') : text.slice(start, end),
    );
    start = end + (separator.length || 1);
    if (separator === delimiter) continue;
    if (fields.length > 1 || fields[0]) yield { fields, recordNumber };
    fields = [];
    recordNumber++;
  }
}

function parseDelimitedText(text) {
  const [header] = text.trimStart().replace(/"[^"]*"/g, "").match(/.*/);
  const countFields = (delimiter) => header.split(delimiter).length;
  const [delimiter] = DELIMITERS.toSorted((a, b) => countFields(b) - countFields(a));
  const [{ fields: columns }, ...records] = parseRecords(text, delimiter);
  const invalid = records.find(({ fields }) => fields.length > columns.length);
  if (invalid) {
    throw new Error(
      `Row ${invalid.recordNumber} has ${invalid.fields.length} fields; the header has ` +
        `${columns.length}. Quote each field that contains the delimiter.`,
    );
  }
  return { columns, rows: records.map(({ fields }) => fields) };
}

// An id can exceed the integers that a Number represents exactly.
const preserveLargeIntegers = (_key, value, { source }) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? source : value;

function parseJsonObject(line, lineNumber) {
  try {
    if (line.trimStart().startsWith("{")) return JSON.parse(line, preserveLargeIntegers);
  } catch {
    // Reported below, with the line number.
  }
  throw new Error(`Line ${lineNumber} is not a JSON object.`);
}

function parseJsonLines(text) {
  const objects = text
    .split("\n")
    .flatMap((line, index) => (line.trim() ? [parseJsonObject(line, index + 1)] : []));
  const columns = [...new Set(objects.flatMap(Object.keys))];
  const formatValue = (value) =>
    typeof value === "object" ? JSON.stringify(value, null, 2) : String(value);
  const rows = objects.map((object) => columns.map((name) => formatValue(object[name] ?? "")));
  return { columns, rows };
}

const PARSERS = {
  csv: parseDelimitedText,
  tsv: parseDelimitedText,
  jsonl: parseJsonLines,
  ndjson: parseJsonLines,
};

export async function readTableFile(file) {
  const extension = file.name.toLowerCase().split(".").at(-1);
  if (!Object.hasOwn(PARSERS, extension)) {
    throw new Error(`The file's name must end in .${Object.keys(PARSERS).join(", .")}.`);
  }
  if (file.size > MAX_FILE_MEGABYTES * 1e6) {
    throw new Error(`The file exceeds the limit of ${MAX_FILE_MEGABYTES} MB.`);
  }
  const bytes = await file.arrayBuffer();
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("The file is not UTF-8. Save it with that encoding.");
  }
  if (!text.trim()) throw new Error("The file is empty.");
  return PARSERS[extension](text);
}
