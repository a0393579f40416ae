// Text from users or from the service only ever enters the page as text nodes.
const PAGE_SIZE = 20;
const METRIC_NAMES = {{ metric_names|tojson }};
const VERDICTS = {{ verdicts|tojson }};

const byId = (id) => document.getElementById(id);
// Without any credentials of the page's own address, which fetch refuses.
const address = (path) => new URL(path, location.origin + location.pathname);
const reportOf = (id) => address(`combiners/${encodeURIComponent(id)}/report`);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The answer's JSON. A failure is thrown as the service's own {message, field}.
async function call(path, options) {
  const response = await fetch(address(path), options).catch(() => {
    throw { message: "The service did not answer, or a file changed after it was chosen." };
  });
  const body = await response.json().catch(() => null);
  if (response.ok) return body;
  throw body?.error ?? { message: `The service answered with status ${response.status}.` };
}

function showError(box, title, error) {
  box.replaceChildren(element("strong", {}, title), error.message);
  box.hidden = false;
}

// Fitting

const form = byId("upload");
const chosen = new Map(); // from path to file
let running = null;

function showFiles() {
  const items = [...chosen].map(([path, file]) => {
    const remove = element("button", { type: "button", ariaLabel: `Remove ${path}` }, "×");
    remove.onclick = () => {
      chosen.delete(path);
      showFiles();
    };
    const megabytes = file.size / 1e6;
    const size = megabytes < 1 ? `${Math.ceil(file.size / 1e3)} kB` : `${megabytes.toFixed(1)} MB`;
    return element("li", {}, path, element("span", { className: "note" }, size), remove);
  });
  byId("files").replaceChildren(...items);
}

// A folder's files keep their paths, since the folder may be what names the model.
async function addEntry(entry) {
  if (entry.isFile) {
    chosen.set(entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends)));
    return;
  }
  const reader = entry.createReader();
  let batch;
  do {
    batch = await new Promise((...ends) => reader.readEntries(...ends));
    for (const child of batch) if (!child.name.startsWith(".")) await addEntry(child);
  } while (batch.length);
}

async function addDropped(transfer) {
  const dropped = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  for (const [entry, file] of dropped) {
    if (entry?.isDirectory) await addEntry(entry);
    else chosen.set(file.name, file);
  }
  showFiles();
}

async function fit() {
  if (!chosen.size) throw { message: "Choose at least one file of predictions." };
  const body = new FormData(form);
  for (const [path, file] of chosen) body.append("files", file, path);
  const answer = await call("fit-weights", { method: "POST", body, signal: running.signal });
  if (!answer.id) throw { message: "Only a stored fit has a report here. Remove 'store'." };
  location.assign(reportOf(answer.id));
}

function showFitError(error) {
  showError(byId("fit-error"), "The fit could not be made", error);
  const culprit = form.querySelector(`[name="${CSS.escape(error.field ?? "")}"]`);
  if (!culprit) return;
  culprit.ariaInvalid = "true";
  culprit.closest("details")?.setAttribute("open", "");
  culprit.focus();
}

function setRunning(controller) {
  running = controller;
  byId("fit").disabled = Boolean(controller);
  byId("working").hidden = !controller;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  byId("fit-error").hidden = true;
  for (const control of form.elements) control.ariaInvalid = null;
  setRunning(new AbortController());
  try {
    await fit();
  } catch (error) {
    if (!running.signal.aborted) showFitError(error);
  } finally {
    setRunning(null);
  }
};
byId("cancel").onclick = () => running.abort();
byId("chooser").onchange = ({ target }) => {
  for (const file of target.files) chosen.set(file.name, file);
  target.value = "";
  showFiles();
};
// The whole page takes a drop: one that missed would make the browser open the file.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") addDropped(event.dataTransfer).catch(showFitError);
  });
}

// The stored combiners

let offset = 0;

function storedRow(item) {
  const when = new Date(item.created_at).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const [tone, verdict] = VERDICTS[item.verdict] ?? ["neutral", item.verdict];
  const metric = element("span", { className: "note" }, METRIC_NAMES[item.metric] ?? item.metric);
  const cells = [
    [element("a", { href: reportOf(item.id), title: item.id }, when)],
    [element("span", { className: `outcome ${tone}` }, verdict)],
    [item.method],
    item.score === null ? ["–"] : [metric, " ", item.score.toFixed(4)],
    ...[item.n_models, item.n_classes, item.n_rows].map((count) => [count.toLocaleString("en")]),
    [element("button", { onclick: () => deleteStored(item.id, when) }, "Delete")],
  ];
  return element("tr", {}, ...cells.map((content) => element("td", {}, ...content)));
}

async function showStored(from) {
  try {
    const { items, total } = await call(`combiners?limit=${PAGE_SIZE}&offset=${from}`);
    if (!items.length && from > 0) return showStored(from - PAGE_SIZE);
    offset = from;
    byId("stored").querySelector("tbody").replaceChildren(...items.map(storedRow));
    byId("shown").textContent = `${from + 1} to ${from + items.length} of ${total}`;
    byId("newer").disabled = from === 0;
    byId("older").disabled = from + items.length >= total;
    byId("newer").hidden = byId("older").hidden = items.length === total;
    byId("stored").hidden = !total;
    byId("none-stored").hidden = total > 0;
    byId("list-error").hidden = true;
  } catch (error) {
    showError(byId("list-error"), "The list could not be loaded", error);
  }
}

async function deleteStored(id, when) {
  if (!confirm(`Delete the combiner of ${when}? Predictions by its id will fail.`)) return;
  try {
    await call(`combiners/${encodeURIComponent(id)}`, { method: "DELETE" });
    await showStored(offset);
  } catch (error) {
    showError(byId("list-error"), "The combiner could not be deleted", error);
  }
}

byId("newer").onclick = () => showStored(offset - PAGE_SIZE);
byId("older").onclick = () => showStored(offset + PAGE_SIZE);
// Also on coming back from a report, when the browser restores the page as it was.
addEventListener("pageshow", () => showStored(offset));
