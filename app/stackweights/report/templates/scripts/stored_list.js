// The stored combiners: search, pages, and deletion.
import { byId, element, note, tableRow } from "./dom.js";
import { counted, metricName, moment, score, verdictOf } from "./format.js";
import { showError } from "./messages.js";
import { address, call, reportOf } from "./service.js";

const PAGE_SIZE = 20;
const TYPING_MS = 200;

let shownFrom = 0;
let latestListing = null;

const titleOf = (item) => (item.name === null ? `Unnamed ${item.id.slice(0, 8)}` : `${item.name}@${item.version}`);

function storedRow(item) {
  const [tone, verdict] = verdictOf(item.verdict);
  const report = element("a", { href: reportOf(item.id), title: item.id }, element("bdi", {}, titleOf(item)));
  const aliases = item.aliases.map((alias) => {
    const own = alias.startsWith(`${item.name}@`) ? alias.split("@")[1] : alias;
    return element("span", { className: "tag alias" }, own);
  });
  const about = [item.method, counted(item.n_models, "model"), item.n_rows && counted(item.n_rows, "row")];
  const versions = item.name !== null && element(
    "a",
    { href: address(`names/${encodeURIComponent(item.name)}`), ariaLabel: `All versions of ${item.name}` },
    "all versions",
  );
  const remove = { ariaLabel: `Delete ${titleOf(item)}`, onclick: () => deleteStored(item) };
  return tableRow(
    [report, " ", ...aliases, element("small", {}, about.filter(Boolean).join(" · "), versions && " · ", versions)],
    element("span", { className: `outcome ${tone}` }, verdict),
    [item.score !== null && note(metricName(item.metric)), " ", score(item.score)],
    element("time", { dateTime: item.created_at }, moment(item.created_at)),
    element("button", remove, "Delete"),
  );
}

async function showStored(from) {
  const search = byId("search").value.trim();
  const query = new URLSearchParams({ limit: PAGE_SIZE, offset: from, search });
  const listing = (latestListing = call(`combiners?${query}`));
  try {
    const { items, total } = await listing;
    if (listing !== latestListing) return;
    if (!items.length && from > 0) return showStored(from - PAGE_SIZE);
    shownFrom = from;
    byId("stored").querySelector("tbody").replaceChildren(...items.map(storedRow));
    byId("shown").textContent = total ? `${from + 1} to ${from + items.length} of ${total}` : "None matches.";
    byId("newer").disabled = from === 0;
    byId("older").disabled = from + items.length >= total;
    byId("newer").hidden = byId("older").hidden = items.length === total;
    byId("none-stored").hidden = Boolean(total || search);
    byId("stored").hidden = !byId("none-stored").hidden;
    byId("list-error").hidden = true;
  } catch (error) {
    showError(byId("list-error"), "The list could not be loaded", error);
  }
}

// The button that had the focus may be gone or disabled afterwards.
async function turnTo(from) {
  await showStored(from);
  if (document.activeElement === document.body || document.activeElement.disabled) byId("shown").focus();
}

async function deleteStored(item) {
  if (!confirm(`Delete ${titleOf(item)}? Predictions that ask for it will fail.`)) return;
  try {
    await call(`combiners/${encodeURIComponent(item.id)}`, { method: "DELETE" });
    await turnTo(shownFrom);
  } catch (error) {
    showError(byId("list-error"), "The combiner could not be deleted", error).scrollIntoView({ block: "nearest" });
  }
}

export function startStoredList() {
  let typing;
  byId("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => showStored(0), TYPING_MS);
  };
  byId("newer").onclick = () => turnTo(shownFrom - PAGE_SIZE);
  byId("older").onclick = () => turnTo(shownFrom + PAGE_SIZE);
  // Also on coming back from a report, when the browser restores the page as it was.
  addEventListener("pageshow", () => showStored(shownFrom));
}
