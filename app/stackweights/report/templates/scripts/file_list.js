// The chosen files, each with its role and its model's name.
import { byId, element } from "./dom.js";
import { fileSize } from "./format.js";

const captioned = (caption, control) => element("label", {}, element("span", {}, caption), control);

class ChosenFile {
  model = ""; // as the user gave it
  isLabels = false;

  constructor(path, file, list) {
    Object.assign(this, { path, file });
    this.about = element("small", {}, fileSize(file.size));
    this.nameInput = element("input", {
      ariaLabel: `Model name of ${path}`,
      placeholder: "automatic",
      autocapitalize: "off",
      spellcheck: false,
      onchange: () => list.rename(this, this.nameInput.value),
    });
    this.roleSelect = element(
      "select",
      { ariaLabel: `Role of ${path}`, onchange: () => list.recast(this, this.roleSelect.value) },
      new Option("Scores", "scores"),
      new Option("Labels", "labels"),
    );
    const remove = { type: "button", ariaLabel: `Remove ${path}`, onclick: () => list.remove(this) };
    const line = element(
      "div",
      { className: "file" },
      element("p", {}, element("bdi", {}, path), this.about),
      list.hasModels && captioned("Model name", this.nameInput),
      list.hasLabels && captioned("Role", this.roleSelect),
      element("button", remove, "×"),
    );
    this.item = element("li", {}, line);
  }

  // What the service calls it. Before a slash, a `=` always ends a model's name.
  get sentAs() {
    if (this.model && !this.isLabels) return `${this.model}=${this.path}`;
    return /^[^/]*=/.test(this.path) ? `./${this.path}` : this.path;
  }

  showRole(role) {
    this.roleSelect.value = role;
    if (this.nameInput.parentElement) this.nameInput.parentElement.hidden = role === "labels";
  }
}

export class ChosenFiles {
  all = [];

  constructor({ hasModels = true, hasLabels = true, onChange }) {
    Object.assign(this, { hasModels, hasLabels, onChange });
  }

  add(pairs) {
    // Without models, one table is all that a form takes.
    if (!this.hasModels) for (const one of this.all.splice(0)) one.item.remove();
    for (const [path, file] of this.hasModels ? pairs : pairs.slice(0, 1)) {
      const added = new ChosenFile(path, file, this);
      this.all.push(added);
      byId("files").append(added.item);
      // A browser does not tell the folder of a single file, so only names can tell these apart.
      const twins = this.all.filter((one) => one.path === path);
      if (twins.length > 1) twins.forEach((one) => one.model || this.#number(one));
    }
    this.onChange();
  }

  remove(one) {
    this.all = this.all.filter((other) => other !== one);
    one.item.remove();
    byId("chooser").focus();
    this.onChange();
  }

  rename(one, name) {
    one.model = one.nameInput.value = name.trim().replace(/[/\\]/g, "_");
    if (!one.model && this.all.some((other) => other !== one && other.path === one.path)) this.#number(one);
    this.onChange();
  }

  recast(one, role) {
    for (const other of this.all) {
      if (other !== one && !(other.isLabels && role === "labels")) continue;
      other.isLabels = other === one && role === "labels";
      other.showRole(other.isLabels ? "labels" : "scores");
    }
    // A model's name overrules a file's name such as labels.csv.
    if (!one.isLabels && !one.model && one.seemsLabels) this.#number(one);
    this.onChange();
  }

  toForm(options) {
    if (this.all.every((one) => one.isLabels)) {
      throw { message: this.hasModels ? "Choose at least one file of scores." : "Choose a table." };
    }
    const body = new FormData();
    for (const one of this.all) body.append(one.isLabels ? "labels" : "files", one.file, one.sentAs);
    body.append("options", JSON.stringify(options));
    return body;
  }

  #number(one) {
    let number = 1;
    while (this.all.some((other) => other.model === `model_${number}`)) number += 1;
    one.model = one.nameInput.value = `model_${number}`;
  }
}
