// How every change ends: on the next page, or with its failure shown where it belongs.

import { all, controlsOf, isChanged, one, toast, words } from "./dom.js";

const NEXT_TOAST = "soulkeep-toast";

/** @typedef {import("./dom.js").Control} Control */

/** The server's refusal, or with the status 0 its absence. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, explanation?: {text: string, cause: string | null, fields: string[]}, clashes?: string}} [problem]
   */
  constructor(status, { code, explanation, clashes } = {}) {
    super([explanation?.text ?? words(status === 401 ? "signedOut" : "offline"), explanation?.cause].filter(Boolean).join(" "));
    this.status = status;
    this.code = code;
    this.fields = explanation?.fields ?? [];
    this.clashes = clashes;
    /** Whether the server or a proxy is only away for now. */
    this.mayPass = code ? ["stopping", "no_database", "idempotency_pending"].includes(code) : status === 0 || status >= 500;
  }
}

/** What the page can tell is wrong with a field. */
export class Mistake extends Error {
  /**
   * @param {string} text
   * @param {Control} control
   */
  constructor(text, control) {
    super(text);
    this.control = control;
  }
}

/** The next page is on its way, so this one's buttons are out of date. */
let isLeaving = false;

/**
 * Loads a page, or this one again, and says `text` there.
 * @param {string} [url]
 * @param {string} [text]
 * @param {boolean} [failed]
 */
export function go(url, text, failed = false) {
  if (text) sessionStorage.setItem(NEXT_TOAST, JSON.stringify({ text, failed }));
  isLeaving = true;
  // Whoever types on has chosen to stay.
  for (const sign of ["input", "pageshow"]) addEventListener(sign, () => (isLeaving = false), { once: true });
  if (url) location.assign(url);
  else location.reload();
}

export function showCarriedToast() {
  const { text, failed } = JSON.parse(sessionStorage.getItem(NEXT_TOAST) ?? "{}");
  sessionStorage.removeItem(NEXT_TOAST);
  if (text) toast(text, failed);
}

/**
 * Runs `work` once at a time, and shows its failure as near to its cause as it can.
 * @param {HTMLElement} origin A button or a form.
 * @param {() => Promise<void>} work
 */
export async function attempt(origin, work) {
  if (origin.ariaBusy === "true" || isLeaving) return;
  all(".field-error", HTMLElement, origin).forEach((shown) => shown.remove());
  all("[role=alert]", HTMLElement, origin).forEach((shown) => (shown.hidden = true));
  controlsOf(origin).forEach((control) => (control.ariaInvalid = null));
  origin.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    const isExpected = error instanceof Refusal || error instanceof Mistake;
    if (!isExpected) reportError(error);
    showFailure(origin, isExpected ? error : new Error(words("failed")));
  } finally {
    origin.ariaBusy = null;
  }
}

/**
 * @param {HTMLElement} origin
 * @param {Error} error
 */
function showFailure(origin, error) {
  const [control, [alert]] = [faultyControl(origin, error), all("[role=alert]", HTMLElement, origin)];
  if (error instanceof Refusal && error.clashes) {
    one("#clash", HTMLElement).textContent = error.message;
    one("#clashing", HTMLElement).innerHTML = error.clashes;
    one("#clashes", HTMLDialogElement).showModal();
  } else if (control) {
    const shown = Object.assign(document.createElement("span"), { className: "field-error", textContent: error.message });
    shown.setAttribute("role", "alert");
    const row = control.closest("[data-entry], .filters");
    if (row) row.append(shown);
    else control.after(shown);
    control.ariaInvalid = "true";
    control.focus();
  } else if (alert) {
    alert.textContent = error.message;
    alert.hidden = false;
    alert.scrollIntoView({ block: "nearest" });
  } else {
    toast(error.message, true);
  }
}

/**
 * @param {HTMLElement} origin
 * @param {Error} error
 */
function faultyControl(origin, error) {
  if (!(error instanceof Refusal)) return error instanceof Mistake ? error.control : undefined;
  const controls = controlsOf(origin).filter(({ type }) => type !== "hidden");
  /** @param {string} field */
  const named = (field) => {
    const map = all("[data-map]", HTMLElement, origin).find(({ dataset }) => field.startsWith(`${dataset.map}`));
    return map ? controlsOf(map).find(isChanged) : controls.find(({ name }) => name === field);
  };
  return error.fields.map(named).find(Boolean);
}
