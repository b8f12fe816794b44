// Sends the requests that buttons and forms describe in `data-api`, `data-body`, `data-confirm`,
// `data-done` and `data-go`.

import { call, refresh } from "./api.js";
import { all, attempt, go, one, toast, words } from "./dom.js";

export function startActions() {
  document.addEventListener("click", ({ target }) => {
    const button = target instanceof Element ? target.closest("button") : null;
    if (button?.dataset.api) attempt(button, () => send(button, button.dataset.body));
    else if (button?.hasAttribute("data-copy")) copy(button);
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement) || !form.dataset.api) return;
    event.preventDefault();
    attempt(form, () => send(form, bodyOf(form)));
  });
}

/**
 * @param {HTMLElement} origin
 * @param {object | string | undefined} body
 */
async function send(origin, body) {
  const { api = "", confirm, done, go: next } = origin.dataset;
  if (confirm && !(await agreed(confirm, origin))) return;
  const [method, url] = api.split(" ");
  const response = await call(method, url, body);
  const answer = response.status === 204 ? {} : await response.json();
  if (api === "POST /v1/keys") return showKey(answer.key);
  go(next?.replace(/\{(\w+)\}/g, (_, field) => encodeURIComponent(answer[field])), done);
}

/**
 * A new key is shown once, so the page must not be loaded again.
 * @param {string} key
 */
async function showKey(key) {
  const box = one("#issued", HTMLElement);
  one("code", HTMLElement, box).textContent = key;
  box.hidden = false;
  await refresh();
  one("button", HTMLElement, box).focus();
}

/**
 * @param {string} question
 * @param {HTMLElement} button
 * @returns {Promise<boolean>}
 */
function agreed(question, button) {
  const dialog = one("#confirm", HTMLDialogElement);
  const yes = one("[value=yes]", HTMLElement, dialog);
  one("#question", HTMLElement).textContent = question;
  yes.textContent = button.textContent;
  yes.classList.toggle("danger", button.classList.contains("danger"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * The form's fields as JSON. A name such as `settings.language` nests, and an empty field is null.
 * @param {HTMLFormElement} form
 */
function bodyOf(form) {
  /** @type {Record<string, any>} */
  const body = {};
  /** @type {(name: string, value: unknown) => void} */
  const set = (name, value) => {
    const [outer, inner] = name.split(".");
    body[outer] = inner ? { ...body[outer], [inner]: value } : value;
  };
  for (const input of all("input[name]:not([type=radio])", HTMLInputElement, form)) {
    if (input.hasAttribute("data-list")) {
      if (input.checked) set(input.name, [...(body[input.name] ?? []), input.value]);
    } else if (input.type === "checkbox") {
      set(input.name, input.checked);
    } else if (input.type === "number" && input.value) {
      set(input.name, input.valueAsNumber);
    } else {
      set(input.name, input.value.trim() || null);
    }
  }
  for (const field of [...all("select[name]", HTMLSelectElement, form), ...all("textarea[name]", HTMLTextAreaElement, form)]) {
    set(field.name, field.value || null);
  }
  for (const map of all("[data-map]", HTMLElement, form)) {
    const entries = all("[data-entry]", HTMLElement, map).map((entry) => [
      one("input", HTMLInputElement, entry).value.trim(),
      one("textarea", HTMLTextAreaElement, entry).value,
    ]);
    set(map.dataset.map ?? "", Object.fromEntries(entries.filter(([name, text]) => name || text.trim())));
  }
  return body;
}

/** @param {HTMLElement} button */
async function copy(button) {
  const code = one("code", HTMLElement, button.parentElement ?? button);
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    toast(words("copied"));
  } catch {
    // There is no clipboard API without TLS. The text stays selected in case this fails too.
    getSelection()?.selectAllChildren(code);
    if (document.execCommand("copy")) toast(words("copied"));
  }
}
