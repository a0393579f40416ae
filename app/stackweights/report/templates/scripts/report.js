// A combiner's page: scoring new files.
import { byId, element, scrolling, tableOf, tableRow } from "./dom.js";
import { FileForm } from "./file_form.js";
import { counted, score } from "./format.js";
import { warningList } from "./messages.js";
import { call } from "./service.js";

const { combiner, problem } = byId("scoring").dataset;
const predicted = byId("predicted");

// A column's largest number settles its decimals.
function sampleRows(sample) {
  const shown = (cell, j) => {
    const column = sample.map((cells) => cells[j]);
    if (typeof cell !== "number" || column.every(Number.isInteger)) return String(cell);
    return score(cell, Math.max(...column.map(Math.abs)));
  };
  return sample.map((cells) => tableRow(...cells.map(shown)));
}

async function predict(signal) {
  predicted.hidden = true;
  const body = scoringForm.body({ combiner });
  const { csv, rows, headings, sample, warnings } = await call("pages/predictions", { method: "POST", body, signal });
  URL.revokeObjectURL(predicted.querySelector("a")?.href);
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  const link = element("a", { href, download: "predictions.csv", className: "button primary" }, "Download the predictions");
  const parts = [
    element("div", { className: "heading" }, element("h3", {}, `${counted(rows, "row")} predicted`), link),
    warningList(warnings),
    scrolling("The first predictions", tableOf("scores", headings, sampleRows(sample))),
  ];
  predicted.replaceChildren(...parts.filter(Boolean));
  predicted.hidden = false;
  link.focus();
}

const scoringForm = new FileForm("predict", {
  work: predict,
  failure: "The files could not be scored",
  onFilesChanged: () => (predicted.hidden = true),
  hasLabels: false,
  problem,
});
