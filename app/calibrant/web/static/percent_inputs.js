// Inputs that take a percentage for a setting that is stored as a proportion.

// toPrecision removes the rounding error of the division.
export const parsePercent = (input) => Number((input.valueAsNumber / 100).toPrecision(14));

// A target of at most 1% is almost certainly a proportion, and would make every answer an action.
export function validatePercent(input) {
  const value = input.valueAsNumber;
  const isProportion = value > 0 && value <= 1 && input.value !== input.defaultValue;
  const percent = Number((100 * value).toPrecision(12));
  input.setCustomValidity(
    isProportion ? `This is a percentage. Did you mean ${percent}%? If so, type ${percent}.` : "",
  );
}

document.addEventListener(
  "input",
  ({ target }) => {
    if (target.matches("[data-percent]:not([data-allows-small])")) validatePercent(target);
  },
  { capture: true },
);
