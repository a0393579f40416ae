// Before a fit: what the service takes each file and column for.
import { ColumnRoles } from "./column_roles.js";
import { readOptions } from "./controls.js";
import { byId, element, note } from "./dom.js";
import { counted } from "./format.js";
import { showError, warningList } from "./messages.js";
import { call } from "./service.js";

const PLACES = { multilabel: "label", quantile: "level" };

export class Preview {
  roles = new ColumnRoles(() => this.refresh());
  #isReading = false;
  #isStale = false;

  constructor(fileForm) {
    this.fileForm = fileForm;
    for (const control of fileForm.form.querySelectorAll("[data-affects-reading]")) {
      control.addEventListener("change", () => this.refresh());
    }
  }

  get options() {
    return this.roles.optionsFor(this.fileForm.files.all);
  }

  // One reading at a time; an answer that a later change has overtaken is dropped.
  async refresh() {
    this.#isStale = true;
    if (this.#isReading) return;
    const box = byId("reading");
    this.#isReading = box.ariaBusy = true;
    if (!box.hasChildNodes()) box.append(element("p", {}, note("Reading the files…")));
    let found;
    while (this.#isStale) {
      this.#isStale = false;
      found = await this.#read().catch((error) => ({ error }));
    }
    this.#isReading = box.ariaBusy = false;
    this.#show(found);
  }

  async #read() {
    const { files, form } = this.fileForm;
    if (!files.all.length) return {};
    const body = files.toForm({ ...this.options, ...readOptions(form, "[data-affects-reading]") });
    return call("pages/preview", { method: "POST", body });
  }

  #show({ files = [], task, warnings = [], error }) {
    const columnsInAll = files.reduce((sum, { columns }) => sum + columns.length, 0);
    for (const one of this.fileForm.files.all) {
      const read = files.find(({ name }) => name === one.sentAs);
      if (!read) continue;
      showReading(one, read);
      this.roles.show(one, read.columns, { columnsInAll, place: PLACES[task?.problem] ?? "class" });
    }
    this.fileForm.suit(task?.problem ?? null);
    const parts = [
      task && element("p", { className: "callout" }, describeTask(task)),
      error && showError(element("p", { className: "error" }), "These files cannot be fitted yet", error),
      warningList(warnings),
    ];
    byId("reading").replaceChildren(...parts.filter(Boolean));
  }
}

function showReading(one, { form, columns }) {
  const roles = new Set(columns.map(({ role }) => role));
  const models = [...new Set(columns.map(({ model }) => model).filter(Boolean))];
  const mayHaveScores = ["score", "vote", "unknown"].some((role) => roles.has(role));
  one.seemsLabels = roles.has("label") && !mayHaveScores;
  one.showRole(one.isLabels || one.seemsLabels ? "labels" : "scores");
  one.about.textContent = form;
  one.nameInput.placeholder = models.length > 1 ? counted(models.length, "model") : "automatic";
  if (!one.model && one.nameInput !== document.activeElement) {
    one.nameInput.value = models.length === 1 ? models[0] : "";
  }
}

function describeTask({ problem, rows, unlabelled, models, classes, levels }) {
  const [place, places] = problem === "multilabel" ? ["label", "labels"] : ["class", "classes"];
  const parts = [
    counted(models, "model"),
    rows && counted(rows, "labelled row"),
    unlabelled && `${counted(unlabelled, "row")} without a label`,
    classes && counted(classes, place, places),
    levels && counted(levels, "level"),
  ];
  return `Ready for ${problem}: ${parts.filter(Boolean).join(", ")}.`;
}
