// What every form that takes files shares: its work, its progress, Cancel, and its errors.
import { controlOf, readOptions, reveal, showSuitable } from "./controls.js";
import { byId } from "./dom.js";
import { onFiles } from "./dropping.js";
import { ChosenFiles } from "./file_list.js";
import { showError } from "./messages.js";

export class FileForm {
  #running = null;
  #ended = null;

  // `work(signal)` does the form's job, and `failure` heads its errors.
  constructor(id, { work, failure, onFilesChanged = () => {}, problem = null, ...listing }) {
    Object.assign(this, { work, failure, problem });
    [this.form, this.button, this.errorBox] = [byId(`${id}-form`), byId(id), byId(`${id}-error`)];
    const onChange = () => {
      this.errorBox.hidden = true;
      onFilesChanged();
    };
    this.files = new ChosenFiles({ ...listing, onChange });
    onFiles((pairs) => this.files.add(pairs), (error) => this.#fail(error));
    this.form.addEventListener("change", () => this.suit(this.problem));
    this.form.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#running) this.#ended = this.#run();
    };
    byId("cancel").onclick = () => this.#running.abort();
    // Also once the browser has put back what the controls held.
    addEventListener("pageshow", () => this.suit(this.problem));
    this.suit(problem);
  }

  async restart() {
    this.#running?.abort();
    await this.#ended;
    if (this.files.all.length) this.form.requestSubmit();
  }

  suit(problem) {
    this.problem = problem;
    showSuitable(this.form, problem);
  }

  body(extra = {}) {
    return this.files.toForm({ ...extra, ...readOptions(this.form) });
  }

  // Without a `share`, the bar only shows that something goes on.
  showProgress(stage, share) {
    const bar = byId("working").querySelector("progress");
    if (share) bar.value = share;
    else bar.removeAttribute("value");
    if (byId("stage").textContent !== stage) byId("stage").textContent = stage;
  }

  async #run() {
    this.errorBox.hidden = true;
    for (const control of this.form.elements) control.ariaInvalid = null;
    const { signal } = (this.#running = new AbortController());
    this.#showRunning(true);
    this.showProgress("Working…");
    try {
      await this.work(signal);
    } catch (error) {
      if (!signal.aborted || error.afterCancel) this.#fail(error);
    } finally {
      this.#running = null;
      this.#showRunning(false);
    }
  }

  // The focus is handed on, since a disabled or hidden button would drop it.
  #showRunning(isRunning) {
    const [from, to] = isRunning ? [this.button, byId("cancel")] : [byId("cancel"), this.button];
    const hasFocus = document.activeElement === from;
    this.button.disabled = isRunning;
    byId("working").hidden = !isRunning;
    if (hasFocus) to.focus();
  }

  #fail(error) {
    showError(this.errorBox, this.failure, error).scrollIntoView({ block: "nearest" });
    const culprit = controlOf(this.form, (error.field ?? "").replace(/\.name$/, ""));
    if (!culprit) return;
    culprit.ariaInvalid = "true";
    reveal(culprit);
  }
}
