// Text from users or from the service only ever enters a page as text nodes.

export const byId = (id) => document.getElementById(id);

// Children that are false, null or empty are left out.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const note = (...children) => element("span", { className: "note" }, ...children);

export function tableRow(heading, ...cells) {
  const data = cells.map((cell) => element("td", {}, ...[cell].flat()));
  return element("tr", {}, element("th", { scope: "row" }, ...[heading].flat()), ...data);
}

export function tableOf(className, headers, rows) {
  const head = element("tr", {}, ...headers.map((text) => element("th", { scope: "col" }, text)));
  const parts = [element("thead", {}, head), element("tbody", {}, ...rows)];
  return element("table", { className: `list ${className}` }, ...parts);
}

export function scrolling(label, content) {
  const frame = { className: "scroll", tabIndex: 0, role: "group", ariaLabel: label };
  return element("div", frame, content);
}
