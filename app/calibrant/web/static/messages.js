// Shows the service's messages, which put the names of fields in backticks.

function createCode(text) {
  return Object.assign(document.createElement("code"), { textContent: text });
}

// A name is shown as the data-title of the control that sets it, or else as code.
export function setMessage(element, message) {
  const titledControls = [...document.querySelectorAll("[data-title]")];
  const convertName = (name) => {
    const control = titledControls.find((candidate) => candidate.name === name);
    return control ? `“${control.dataset.title}”` : createCode(name);
  };
  const parts = message.split(/`([^`]+)`/);
  element.replaceChildren(...parts.map((part, index) => (index % 2 ? convertName(part) : part)));
  return element;
}
