// From a form's controls to a request's options. report/controls.py declares them.

const items = (text) => text.split(",").map((item) => item.trim()).filter(Boolean);

function asNumber(text) {
  const number = Number(text.trim().replace("−", "-") || NaN);
  if (!Number.isFinite(number)) throw new SyntaxError();
  return number;
}

function asPair(item) {
  const [, name, value] = item.match(/^(.+?)\s*[=:]([^=:]*)$/) ?? ["", "", ""];
  return [name, asNumber(value)];
}

// By kind: how to read what was typed, and what to ask for if that fails.
const KINDS = {
  text: [String],
  value: [(text) => (Number.isFinite(Number(text)) ? Number(text) : text)],
  flag: [() => true],
  list: [items],
  number: [asNumber, "a number, such as 0.5"],
  numbers: [(text) => items(text).map(asNumber), "numbers with commas between them"],
  pairs: [(text) => Object.fromEntries(items(text).map(asPair)), "pairs such as rf=1, svm=5"],
  json: [JSON.parse, "valid JSON"],
};

export function controlOf(form, option) {
  return form.querySelector(`[name="${CSS.escape(option)}"]:enabled`);
}

function typedIn(control) {
  return control.type === "checkbox" ? control.checked : control.value.trim();
}

function valueOf(control) {
  const [read, wanted] = KINDS[control.dataset.kind];
  try {
    return read(typedIn(control));
  } catch {
    throw { template: `«${control.name}» must be ${wanted}.`, field: control.name };
  }
}

// A member such as `method.loss` makes an object of its option.
export function readOptions(form, selector = "") {
  const options = {};
  for (const control of form.querySelectorAll(`[data-kind]${selector}:enabled`)) {
    if (!typedIn(control)) continue;
    const [option, member] = control.name.split(".");
    const known = options[option];
    if (!member) options[option] = valueOf(control);
    else options[option] = { ...(known.name ? known : { name: known }), [member]: valueOf(control) };
  }
  const { options: others = {}, ...own } = options;
  if (others?.constructor !== Object) {
    throw { template: '«options» must be an object, such as {"seed": 1}.', field: "options" };
  }
  return { ...own, ...others };
}

// Show only what suits the choices so far. `recognised` is the problem that the files imply.
export function showSuitable(form, recognised) {
  const problem = controlOf(form, "problem")?.value || recognised;
  const chosen = (option) => (option === "problem" ? problem : controlOf(form, option)?.value);
  const holds = ([option, values]) => values.includes(chosen(option)) || (option === "problem" && !problem);
  for (const field of form.querySelectorAll("[data-when]")) {
    field.hidden = !Object.entries(JSON.parse(field.dataset.when)).every(holds);
    field.querySelector("[name]").disabled = field.hidden;
  }
  for (const choice of form.querySelectorAll("[data-problems]")) {
    const suits = holds(["problem", choice.dataset.problems.split(" ")]);
    choice.hidden = choice.disabled = !suits && !choice.selected;
  }
}

export function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}
