// A name's page: the comparison of two versions on fresh rows.
import { pointedToBy, promote, startAliases } from "./aliases.js";
import { byId, element, note, scrolling, tableOf, tableRow } from "./dom.js";
import { FileForm } from "./file_form.js";
import { capital, counted, gain, metricName, score } from "./format.js";
import { warningList } from "./messages.js";
import { call } from "./service.js";

const TONES = { better: "good", worse: "bad", no_difference_shown: "unsure", scored: "neutral" };
const compared = byId("compared");

function combinersTable({ metric, results }) {
  const size = results[0].metrics[metric];
  const rows = results.map(({ combiner, metrics, gain: over }) => {
    const interval = over?.interval.map((end) => gain(end, size)).join(" to ");
    const cell = over ? [gain(over.estimate, size), element("small", {}, interval)] : note("baseline");
    return tableRow(combiner, score(metrics[metric], size), cell);
  });
  return scrolling("The versions", tableOf("scores", ["Combiner", capital(metricName(metric)), "Gain"], rows));
}

function modelsTable({ models }) {
  const worseFirst = Object.entries(models).sort(([, a], [, b]) => b.worse - a.worse);
  const rows = worseFirst.map(([name, model]) => {
    const warning = model.worse && element("span", { className: "outcome bad" }, " has got worse");
    return tableRow([element("bdi", {}, name), warning], score(model.score_at_fit), score(model.score));
  });
  const table = scrolling("The models", tableOf("scores", ["Model", "At the fit", "Now"], rows));
  return element("details", { open: rows.length <= 8 }, element("summary", {}, "Each model alone"), table);
}

// Expects the combiner that was beaten, wherever the alias has gone since.
function promotionButton({ verdict, results: [baseline, challenger] }) {
  const tag = baseline.combiner.split("@")[1];
  if (verdict.code !== "better" || !pointedToBy(tag)) return null;
  const onclick = async ({ target }) => {
    await promote(tag, challenger.id, baseline.id);
    target.remove();
  };
  return element("button", { className: "primary", onclick }, `Promote to ${tag}`);
}

async function compare(signal) {
  compared.hidden = true;
  const body = comparisonForm.body();
  for (const combiner of new Set([byId("incumbent").value, byId("challenger").value])) body.append("combiners", combiner);
  const found = await call("evaluate", { method: "POST", body, signal });
  const parts = [
    element("div", { className: "heading" }, element("h3", {}, `On ${counted(found.rows, "row")}`), promotionButton(found)),
    element("p", { className: `callout ${TONES[found.verdict.code]}` }, found.verdict.message),
    warningList(found.warnings),
    combinersTable(found),
    modelsTable(found),
  ];
  compared.replaceChildren(...parts.filter(Boolean));
  compared.hidden = false;
  compared.focus();
}

const comparisonForm = new FileForm("compare", {
  work: compare,
  failure: "The versions could not be compared",
  onFilesChanged: () => (compared.hidden = true),
  problem: byId("versions").dataset.problem,
});
startAliases();
