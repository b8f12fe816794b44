// Counts and cuts as the server does, and saves without overwriting what was changed meanwhile.

import { call, currentPage, render } from "./api.js";
import { Refusal, attempt, go } from "./attempts.js";
import { grouped, one, toast, words } from "./dom.js";

const BOM = "\ufeff";
const CHANGED_MEANWHILE = 412;

/** @param {HTMLFormElement} form */
export function startEditor(form) {
  const input = one("#text", HTMLTextAreaElement);
  const limit = Number(form.dataset.limit ?? Infinity);
  let saved = input.value;
  keepDraft(form, input, () => input.value !== saved);

  measure(input.value, limit);
  input.addEventListener("input", () => measure(input.value, limit));
  addEventListener("beforeunload", (event) => {
    if (input.value !== saved) event.preventDefault();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  /** @param {string | undefined} blob The version that the text takes the place of. */
  const saveOver = (blob) => {
    attempt(form, async () => {
      const text = input.value;
      const written = await save(form, text, blob);
      if (!written) return showConflict(text);
      saved = text;
      const { done, merged } = form.dataset;
      go(form.dataset.go, written.changed ? (written.merged ? merged : done) : words("unchanged"));
    });
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    saveOver(form.dataset.blob);
  });
  const overwrite = one("#overwrite", HTMLElement);
  overwrite.addEventListener("click", () => saveOver(overwrite.dataset.blob));
}

/**
 * Unsaved text comes back with the version that it was written against, so that it still merges.
 * @param {HTMLFormElement} form
 * @param {HTMLTextAreaElement} input
 * @param {() => boolean} isUnsaved
 */
function keepDraft(form, input, isUnsaved) {
  const store = `soulkeep-file:${form.dataset.file}`;
  /** @type {{text: string, blob?: string} | null} */
  const kept = JSON.parse(sessionStorage.getItem(store) ?? "null");
  if (kept && kept.text !== input.value) {
    input.value = kept.text;
    form.dataset.blob = kept.blob ?? "";
    toast(words("restored"));
  }
  let isCancelled = false;
  one("#cancel", HTMLElement).addEventListener("click", () => (isCancelled = true));
  input.addEventListener("input", () => (isCancelled = false));
  addEventListener("pagehide", () => {
    if (isUnsaved() && !isCancelled) sessionStorage.setItem(store, JSON.stringify({ text: input.value, blob: form.dataset.blob }));
    else sessionStorage.removeItem(store);
  });
}

/**
 * Shows the count, and marks what the prompt leaves out in the copy behind the text area.
 * @param {string} text
 * @param {number} limit
 */
function measure(text, limit) {
  // As `core::text::normalise`. JavaScript's own `trimEnd` has another idea of white space.
  let [start, end] = [0, text.length];
  while (text[start] === BOM) start++;
  while (end > start && /\p{White_Space}/u.test(text[end - 1])) end--;
  const counted = text.slice(start, end);
  const chars = [...counted];
  const isOver = chars.length > limit;

  let cut = end;
  if (isOver) {
    const firstOut = chars.slice(0, limit).join("").length;
    cut = start + (new Intl.Segmenter().segment(counted).containing(firstOut)?.index ?? firstOut);
  }
  one("#kept", HTMLElement).textContent = text.slice(0, cut);
  one("#cut", HTMLElement).textContent = text.slice(cut, end);
  one("#rest", HTMLElement).textContent = text.slice(end);

  const count = one("#count", HTMLElement);
  const isPinned = Number.isFinite(limit);
  count.textContent = grouped(chars.length) + (isPinned ? ` / ${grouped(limit)}` : "");
  count.title = isPinned ? `${Math.floor((chars.length * 100) / limit)}%` : "";
  count.classList.toggle("over", isOver);
  one("#over", HTMLElement).hidden = !isOver;
}

/**
 * Null if the same lines have been changed since `blob`.
 * @param {HTMLFormElement} form
 * @param {string} text
 * @param {string | undefined} blob
 * @returns {Promise<{changed: boolean, merged: boolean} | null>}
 */
async function save(form, text, blob) {
  const { file, bom, newline = '"\\n"' } = form.dataset;
  const message = one("#commit-message", HTMLInputElement).value.trim();
  const url = `${file}?${new URLSearchParams({ merge: "true", ...(message && { message }) })}`;
  const content = (bom === undefined ? "" : BOM) + text.replaceAll("\n", JSON.parse(newline));
  try {
    const response = await call("PUT", url, content, blob ? { "if-match": `"${blob}"` } : { "if-none-match": "*" });
    return await response.json();
  } catch (error) {
    if (error instanceof Refusal && error.status === CHANGED_MEANWHILE) return null;
    throw error;
  }
}

/** @param {string} mine */
async function showConflict(mine) {
  const page = await currentPage();
  const theirs = one("#text", HTMLTextAreaElement, page).value;
  one("#theirs", HTMLTextAreaElement).value = theirs;
  one("#difference", HTMLElement).innerHTML = await render("diff", { old: theirs, new: mine });
  const conflict = one("#conflict", HTMLElement);
  conflict.hidden = false;
  conflict.focus();
  // Only the version that has been shown may be replaced.
  const overwrite = one("#overwrite", HTMLElement);
  overwrite.hidden = false;
  overwrite.dataset.blob = one("#editor", HTMLElement, page).dataset.blob ?? "";
}
