// Promotion and rollback. Each says where it expects the alias, so nobody's move is overwritten.
import { byId } from "./dom.js";
import { moment } from "./format.js";
import { showError } from "./messages.js";
import { address, send } from "./service.js";

const { name: modelName } = byId("versions").dataset;
const ADVICE = {
  alias_moved: "Someone else has moved it meanwhile. This page now shows where it points.",
};

let isMoving = false;

const pathOf = (tag) => `aliases/${encodeURIComponent(`${modelName}@${tag}`)}`;

export function pointedToBy(tag) {
  return [...byId("aliases").children].find((card) => card.dataset.alias === tag)?.dataset.combiner;
}

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) time.textContent = moment(time.dateTime);
}

// The server draws these parts; the chosen files and a comparison stay as they are.
async function redraw() {
  const response = await fetch(address(`names/${encodeURIComponent(modelName)}`));
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const baseline = byId("incumbent").value;
  for (const id of ["versions", "aliases", "incumbent"]) byId(id).replaceChildren(...fresh.getElementById(id).childNodes);
  byId("incumbent").value = baseline;
  showLocalTimes();
}

async function moveAlias(failure, request) {
  if (isMoving) return;
  isMoving = byId("moved").hidden = byId("alias-error").hidden = true;
  try {
    const { alias, reference, combiner } = await request().finally(redraw);
    byId("moved").textContent = `${alias} now points to ${reference ?? combiner}.`;
    byId("moved").hidden = false;
    byId("moved").focus();
  } catch (error) {
    const said = ADVICE[error.code] ? { message: ADVICE[error.code] } : error;
    showError(byId("alias-error"), failure, said).scrollIntoView({ block: "nearest" });
  } finally {
    isMoving = false;
  }
}

export function promote(tag, combiner, expected = pointedToBy(tag)) {
  return moveAlias("The alias was not moved", async () => {
    if (!tag || tag.includes("/")) throw { message: "Give “Alias” a word such as production, with no slash." };
    return send("PUT", pathOf(tag), { combiner, expected });
  });
}

export function startAliases() {
  byId("promotion").onsubmit = (event) => {
    event.preventDefault();
    const { alias, combiner } = event.target.elements;
    promote(alias.value.trim(), combiner.value);
  };
  byId("aliases").onclick = ({ target }) => {
    if (!target.matches("button")) return;
    const { alias, combiner: expected } = target.parentElement.dataset;
    moveAlias("The alias was not rolled back", () => send("POST", `${pathOf(alias)}/rollback`, { expected }));
  };
  showLocalTimes();
}
