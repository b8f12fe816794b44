// Small helpers over the page. Every word that they show comes from the server's HTML.

const TOAST_MS = 4000;
const NEXT_TOAST = "soulkeep-toast";

/**
 * The element that the page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [root]
 * @returns {T}
 */
export function one(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`the page has no ${selector}`);
  return found;
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [root]
 * @returns {T[]}
 */
export function all(selector, type, root = document) {
  return [...root.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? [found] : []));
}

/** @param {"failed" | "offline" | "signedOut" | "copied"} name */
export function words(name) {
  return one("#texts", HTMLElement).dataset[name] ?? "";
}

/** @param {number} number */
export function grouped(number) {
  return number.toLocaleString("en-US");
}

let toastTimer = 0;

/**
 * A failure stays until it is clicked, or the next one comes.
 * @param {string} text
 * @param {boolean} [failed]
 */
export function toast(text, failed = false) {
  const box = one("#toast", HTMLElement);
  const dismiss = () => box.replaceChildren();
  box.textContent = text;
  box.classList.toggle("failed", failed);
  box.onclick = dismiss;
  clearTimeout(toastTimer);
  if (!failed) toastTimer = setTimeout(dismiss, TOAST_MS);
}

/**
 * Loads a page, or this one again, and says `done` there.
 * @param {string | undefined} url
 * @param {string | undefined} done
 */
export function go(url, done) {
  if (done) sessionStorage.setItem(NEXT_TOAST, done);
  if (url) location.assign(url);
  else location.reload();
}

export function showCarriedToast() {
  const text = sessionStorage.getItem(NEXT_TOAST);
  sessionStorage.removeItem(NEXT_TOAST);
  if (text) toast(text);
}

/**
 * Runs `work` once at a time, and shows its failure in the form's alert or else as a toast.
 * @param {HTMLElement} origin A button or a form.
 * @param {() => Promise<void>} work
 */
export async function attempt(origin, work) {
  if (origin.ariaBusy === "true") return;
  const alert = origin.querySelector("[role=alert]");
  alert?.setAttribute("hidden", "");
  origin.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    const text = words("failed") + (error instanceof Error ? error.message : String(error));
    if (alert) {
      alert.textContent = text;
      alert.removeAttribute("hidden");
      alert.scrollIntoView({ block: "nearest" });
    } else {
      toast(text, true);
    }
  } finally {
    origin.ariaBusy = null;
  }
}

/** @param {ParentNode} root */
export function localiseTimes(root) {
  const language = document.documentElement.lang;
  /** @type {Intl.DateTimeFormatOptions} */
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const thisYear = new Intl.DateTimeFormat(language, parts);
  const anyYear = new Intl.DateTimeFormat(language, { ...parts, year: "numeric" });
  for (const element of all("time", HTMLTimeElement, root)) {
    const time = new Date(element.dateTime);
    element.textContent = (time.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(time);
    element.title = element.dateTime;
  }
}
