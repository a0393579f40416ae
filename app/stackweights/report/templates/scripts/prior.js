// The prior's page: a table in, a ranking and the nearest tasks out.
import { byId, element, tableRow } from "./dom.js";
import { FileForm } from "./file_form.js";
import { warningList } from "./messages.js";
import { call } from "./service.js";

const SUGGESTED = 3;

function rankingRows({ ranking, orderings }) {
  return ranking.map((name, place) => {
    const lead = orderings.find(({ better, worse }) => better === name && worse === ranking[place + 1]);
    const meter = lead && element("meter", { value: lead.reliability, ariaHidden: "true" });
    const shown = lead && element("div", { className: "measured" }, element("span", {}, lead.reliability.toFixed(2)), meter);
    return tableRow(String(place + 1), element("bdi", {}, name), shown);
  });
}

function showTryNext({ try_next: names = [], chances = {} }, hasScores) {
  const listed = names.slice(0, SUGGESTED).map((name) => {
    return Object.hasOwn(chances, name) ? `${name} (${Math.round(100 * chances[name])}%)` : name;
  });
  byId("try-next").textContent = `Try next, by the chance of beating your best so far: ${listed.join(", ")}.`;
  byId("try-next").hidden = !hasScores || !listed.length;
}

async function rank(signal) {
  byId("advice").hidden = true;
  const advice = await call("soi", { method: "POST", body: priorForm.body(), signal });
  const warnings = warningList(advice.warnings);
  byId("advice-warnings").replaceChildren(...(warnings ? warnings.children : []));
  byId("advice-warnings").hidden = !warnings;
  showTryNext(advice, priorForm.form.elements.observed.value);
  byId("ranking").querySelector("tbody").replaceChildren(...rankingRows(advice));
  const tasks = advice.neighbours.map(({ task, similarity }) => tableRow(element("bdi", {}, task), similarity.toFixed(2)));
  byId("neighbours").querySelector("tbody").replaceChildren(...tasks);
  byId("advice").hidden = false;
  byId("ranking").querySelector("h2").focus();
}

const priorForm = new FileForm("rank", {
  work: rank,
  failure: "The algorithms could not be ranked",
  // A table needs no more to be said, so it is ranked at once.
  onFilesChanged: () => {
    byId("advice").hidden = true;
    priorForm.restart();
  },
  hasModels: false,
  hasLabels: false,
});
