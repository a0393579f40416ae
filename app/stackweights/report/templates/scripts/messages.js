// Errors and warnings, with each «option» called by the name of its control.
import { element } from "./dom.js";

const WORDING = JSON.parse(document.querySelector("[data-wording]").dataset.wording);

export function worded({ message, template }) {
  if (!template) return message;
  const control = (_, option) => (Object.hasOwn(WORDING, option) ? WORDING[option] : `“${option}”`);
  // These two stand for guillemets in a user's own text.
  const text = template.replace(/«([^«»]*)»/g, control).replaceAll("\ufdd0", "«").replaceAll("\ufdd1", "»");
  return text.replace(/(^|\. )the (column role|role|files|table)/g, "$1The $2");
}

export function showError(box, title, error) {
  box.replaceChildren(element("strong", {}, title), worded(error));
  box.hidden = false;
  return box;
}

export function warningList(warnings) {
  const items = warnings.map((warning) => element("li", {}, worded(warning)));
  return items.length > 0 && element("div", { className: "warnings" }, element("ul", {}, ...items));
}
