// The combobox that selects the true option of an incorrect answer.

const MAX_MATCHES = 50;

const panel = document.querySelector("#option-search");
const queryInput = panel.querySelector("input");
const listbox = panel.querySelector("[role=listbox]");
const options = JSON.parse(panel.dataset.options);

let request; // The arguments of `openOptionSearch`.
let choices = [];
let selectedIndex = 0;

const normalizeText = (text) => text.toLowerCase().replace(/[\s_-]+/g, " ").trim();

// Each word of `query` must occur. An exact match is first, then prefix matches.
function findMatches(query) {
  const words = query.split(" ");
  const computeRank = (name) => (name === query) + name.startsWith(query);
  return options
    .map((option) => ({ option, name: normalizeText(option) }))
    .filter(({ name }) => words.every((word) => name.includes(word)))
    .sort((a, b) => computeRank(b.name) - computeRank(a.name))
    .map(({ option }) => option);
}

function listChoices() {
  const text = queryInput.value.trim();
  const query = normalizeText(text);
  const matches = findMatches(query)
    .filter((option) => option !== request.prediction)
    .slice(0, MAX_MATCHES)
    .map((option) => ({ text: option, truth: { label: option } }));
  const unknown = { text: "Wrong, without naming the option", truth: { correct: false } };
  if (!query) return [unknown, ...matches];
  const isKnown = [request.prediction, ...options].some((name) => normalizeText(name) === query);
  const unlisted = isKnown ? [] : [{ text: `Unlisted option “${text}”`, truth: { label: text } }];
  return [...matches, ...unlisted, unknown];
}

function selectChoice(index) {
  selectedIndex = (index + choices.length) % choices.length;
  const selected = listbox.children[selectedIndex];
  for (const element of listbox.children) element.ariaSelected = element === selected;
  queryInput.setAttribute("aria-activedescendant", selected.id);
  selected.scrollIntoView({ block: "nearest" });
}

function renderChoices() {
  choices = listChoices();
  const elements = choices.map(({ text, truth }, index) =>
    Object.assign(document.createElement("li"), {
      id: `option-${index}`,
      role: "option",
      textContent: text,
      onclick: () => request.onChoose(truth),
    }),
  );
  listbox.replaceChildren(...elements);
  selectChoice(0);
}

// `onChoose` receives the fields of a label.
export function openOptionSearch(prediction, onChoose) {
  request = { prediction, onChoose };
  queryInput.value = "";
  panel.hidden = false;
  renderChoices();
  queryInput.focus();
}

export function closeOptionSearch() {
  if (panel.hidden) return;
  panel.hidden = true;
  panel.closest("[tabindex]").focus();
}

const KEY_HANDLERS = {
  ArrowDown: () => selectChoice(selectedIndex + 1),
  ArrowUp: () => selectChoice(selectedIndex - 1),
  Enter: () => request.onChoose(choices[selectedIndex].truth),
  Escape: closeOptionSearch,
};

queryInput.addEventListener("input", renderChoices);
queryInput.addEventListener("keydown", (event) => {
  if (event.isComposing || !Object.hasOwn(KEY_HANDLERS, event.key)) return;
  event.preventDefault();
  KEY_HANDLERS[event.key]();
});
panel.querySelector("button").addEventListener("click", closeOptionSearch);
