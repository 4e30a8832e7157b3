// Formats numbers for display.

export function formatCount(count, noun) {
  const number = count.toLocaleString("en");
  return noun ? `${number} ${noun}${count === 1 ? "" : "s"}` : number;
}

export const formatPercent = (proportion) =>
  `${Number((100 * proportion).toFixed(proportion > 0.99 ? 2 : 1))}%`;
