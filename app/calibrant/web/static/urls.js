// Builds every URL that a script requests or links to.

// This file is at BASE_PATH/static/urls.js.
const BASE_PATH = new URL("..", import.meta.url).pathname.slice(0, -1);

export function buildUrl(path, parameters = {}) {
  const query = new URLSearchParams(parameters);
  return `${BASE_PATH}${path}${query.size ? `?${query}` : ""}`;
}
