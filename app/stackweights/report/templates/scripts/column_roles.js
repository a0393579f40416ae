// Each file's columns, with the roles that they were given and those that the user sets.
import { element, note, tableOf, tableRow } from "./dom.js";
import { capital, counted } from "./format.js";
import { worded } from "./messages.js";

const ROLE_TITLES = JSON.parse(document.querySelector("[data-roles]").dataset.roles);
const MOST_LISTED_COLUMNS = 300;
const MOST_COLUMNS_UNFOLDED = 16;

export class ColumnRoles {
  // By heading: {option, value}. The service applies each to that heading in every file.
  #chosen = new Map();
  #views = new WeakMap();

  constructor(onChange) {
    this.onChange = onChange;
  }

  optionsFor(files) {
    const headings = new Set(files.flatMap((one) => this.#views.get(one)?.headings ?? []));
    const options = {};
    for (const [heading, { option, value }] of this.#chosen) {
      if (headings.has(heading)) (options[option] ??= []).push(value);
    }
    return options;
  }

  // Rows are updated in place, so that a control keeps the focus while its change is read.
  show(file, columns, { columnsInAll, place }) {
    const listed = columns.slice(0, MOST_LISTED_COLUMNS);
    const headings = listed.map(({ column }) => column);
    let view = this.#views.get(file);
    if (view?.headings.join("\n") !== headings.join("\n")) {
      view?.fold.remove();
      view = this.#makeView(headings, columns.length, columnsInAll <= MOST_COLUMNS_UNFOLDED);
      this.#views.set(file, view);
      file.item.append(view.fold);
    }
    view.columns = columns;
    view.summary.textContent = summarised(columns);
    const hasSeveral = new Set(columns.map(({ model }) => model).filter(Boolean)).size > 1;
    listed.forEach((column, j) => {
      showRole(view.rows[j].select, column.role, this.#chosen.get(column.column)?.option);
      showMeaning(view.rows[j], column, hasSeveral, place);
    });
  }

  #makeView(headings, total, open) {
    const view = { headings, summary: element("summary", {}) };
    view.rows = headings.map((heading, j) => ({
      select: element("select", {
        ariaLabel: `Role of column ${heading}`,
        onchange: ({ target }) => this.#recast(heading, target.value),
      }),
      name: element("input", {
        ariaLabel: `Model name of column ${heading}`,
        onchange: ({ target }) => this.#rename(view.columns, view.columns[j].model, target.value),
      }),
      remark: note(),
    }));
    const rows = view.rows.map(({ select, name, remark }, j) => {
      select.append(new Option("", ""), ...ROLE_TITLES.map(([option, title]) => new Option(title, option)));
      return tableRow(element("bdi", {}, headings[j] || "(no heading)"), select, element("div", {}, name, remark));
    });
    const rest = total > headings.length && note(`The first ${headings.length} are listed.`);
    view.fold = element("details", { open }, view.summary, tableOf("", ["Column", "Role", "Read as"], rows), rest);
    return view;
  }

  #recast(heading, option) {
    // A file has one column of each of these roles, so an earlier choice gives way.
    if (option.endsWith("_column") && !["id_column", "label_column"].includes(option)) {
      for (const [other, choice] of this.#chosen) if (choice.option === option) this.#chosen.delete(other);
    }
    if (option) this.#chosen.set(heading, { option, value: heading });
    else this.#chosen.delete(heading);
    this.onChange();
  }

  #rename(columns, model, typed) {
    const name = typed.trim().replace(/[:=]/g, "_");
    const own = columns.filter((column) => column.model === model);
    for (const { column, class: label } of own) {
      const value = `${column}=${name}${label === null ? "" : `:${label}`}`;
      if (name) this.#chosen.set(column, { option: "score_columns", value });
      else this.#chosen.delete(column);
    }
    this.onChange();
  }
}

// A guess is a choice of its own, so that choosing the same role confirms it.
function showRole(select, role, chosen) {
  select.options[0].text = chosen || role === "unknown" ? "Automatic" : `${capital(role)} (auto)`;
  select.value = chosen ?? "";
}

function showMeaning({ name, remark }, column, hasSeveral, place) {
  name.hidden = !(hasSeveral && column.model);
  if (name !== document.activeElement) name.value = column.model ?? "";
  remark.textContent = [
    name.hidden && column.model,
    column.class !== null && `for ${place} ${column.class}`,
    column.reason && worded({ template: column.reason }),
  ].filter(Boolean).join(" ");
}

function summarised(columns) {
  const counts = new Map();
  for (const { role } of columns) counts.set(role, (counts.get(role) ?? 0) + 1);
  const parts = [...counts].map(([role, count]) => {
    const isAdjective = role === "ignored" || role === "unknown";
    return counted(count, role, isAdjective ? role : `${role}s`);
  });
  return `Columns: ${parts.join(", ")}`;
}
