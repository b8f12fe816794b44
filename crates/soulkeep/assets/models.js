// Trying a model, and asking a server which models it has.

import { call } from "./api.js";
import { attempt } from "./attempts.js";
import { all, controlsOf, one } from "./dom.js";

const NAMES_SHOWN = 12;

export function startModels() {
  for (const button of all("#try-model", HTMLElement)) {
    onClick(button, async () => showVerdict((await (await call("GET", button.dataset.url ?? "")).json()).items, document));
  }
  for (const button of all("[data-try]", HTMLElement)) {
    onClick(button, async () => showVerdict([await (await call("POST", button.dataset.try ?? "")).json()], button.closest("section") ?? document));
  }
  for (const form of all("#add-model form", HTMLFormElement)) {
    const [preset, address] = [one("[name='model.preset']", HTMLSelectElement, form), all("[name='model.url']", HTMLInputElement, form)[0]];
    // An address goes with a hosted provider only if that is chosen afterwards.
    address?.addEventListener("input", ({ isTrusted }) => {
      if (isTrusted && preset.selectedIndex === 0 && !preset.dataset.chosen) preset.value = "";
    });
    preset.addEventListener("change", () => (preset.dataset.chosen = "true"));
    one("#list-models", HTMLElement).addEventListener("click", () => attempt(form, () => listModels(form)));
  }
}

/**
 * @param {HTMLElement} button
 * @param {() => Promise<void>} work
 */
function onClick(button, work) {
  button.addEventListener("click", () => attempt(button, work));
}

/**
 * @param {{code: string, detail: string}[]} findings
 * @param {ParentNode} root
 */
function showVerdict(findings, root) {
  for (const verdict of all("[data-verdict]", HTMLElement, root)) {
    const finding = findings.find(({ code }) => code === verdict.dataset.verdict);
    verdict.hidden = !finding;
    one("p", HTMLElement, verdict).textContent = finding?.detail ?? "";
  }
}

/** @param {HTMLFormElement} form */
async function listModels(form) {
  const given = controlsOf(form).filter(({ name, value }) => /^model\.(preset|url|key)$/.test(name) && value.trim());
  const model = Object.fromEntries(given.map(({ name, value }) => [name.split(".")[1], value.trim()]));
  /** @type {{items: {name: string}[]}} */
  const { items } = await (await call("POST", "/v1/model-listings", { model })).json();
  const names = items.map(({ name }) => name);
  one("datalist", HTMLElement, form).replaceChildren(...names.map((name) => new Option(name)));
  const [field, status] = [one("[name='model.name']", HTMLInputElement, form), one("#listed", HTMLElement)];
  status.textContent = `${status.dataset.text}${names.slice(0, NAMES_SHOWN).join(", ") || "–"}${names.length > NAMES_SHOWN ? ", …" : ""}`;
  if (names.length === 1) field.value = names[0];
  field.focus();
}
