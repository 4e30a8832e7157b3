// Fills and shows the elements that the `render_banner` macro renders.

import { setMessage } from "./messages.js";

// `severity` is "info", "warning" or "failure". `link` is an optional { text, url }.
export function showBanner(banner, { severity, heading, messages, link }) {
  const items = messages.map((message) => setMessage(document.createElement("li"), message));
  banner.className = `banner ${severity}`;
  banner.role = severity === "info" ? "status" : "alert";
  banner.querySelector("h2").textContent = heading;
  banner.querySelector("ul").replaceChildren(...items);
  const anchor = banner.querySelector("a");
  anchor.hidden = !link;
  if (link) Object.assign(anchor, { textContent: link.text, href: link.url });
  banner.hidden = false;
  banner.scrollIntoView({ block: "nearest" });
}
