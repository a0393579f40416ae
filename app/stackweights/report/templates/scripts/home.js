// The root page.
import { controlOf } from "./controls.js";
import { FileForm } from "./file_form.js";
import { runFit } from "./fitting.js";
import { Preview } from "./preview.js";
import { reportOf } from "./service.js";
import { startStoredList } from "./stored_list.js";

async function fit(signal) {
  const body = fitForm.body(preview.options);
  const answer = await runFit(body, signal, (stage, share) => fitForm.showProgress(stage, share));
  if (!answer) return;
  if (!answer.id) throw { template: "Only a stored fit has a report. Remove “store” from «options»." };
  location.assign(reportOf(answer.id));
}

const fitForm = new FileForm("fit", {
  work: fit,
  failure: "The fit could not be made",
  onFilesChanged: () => preview.refresh(),
});
const preview = new Preview(fitForm);

// A link may fill in a control, as /#max_models=1 does.
for (const [option, value] of new URLSearchParams(location.hash.slice(1))) {
  const control = controlOf(fitForm.form, option);
  if (!control) continue;
  control.value = value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  control.closest("details")?.setAttribute("open", "");
}
startStoredList();
