// A double click is one action, even if its second half lands on the next page or in a dialog.

const LAST_CLICK = "soulkeep-click";
const DOUBLE_CLICK_MS = 600;
const NEAR_PIXELS = 6;

export function ignoreRepeats() {
  const page = performance.timeOrigin;
  document.addEventListener(
    "click",
    (event) => {
      // A key press or a script has no count of clicks.
      if (event.detail === 0 || !(event.target instanceof Element) || !event.target.closest("button")) return;
      if (event.detail > 1 || repeatsEarlierPage(event, page)) {
        event.preventDefault();
        event.stopImmediatePropagation();
      } else if (event.target.closest("button[data-api]")) {
        sessionStorage.setItem(LAST_CLICK, JSON.stringify({ page, time: Date.now(), x: event.x, y: event.y }));
      }
    },
    { capture: true },
  );

  // Sending the sign-in again would drop the first answer, which has the cookie.
  const signIn = document.querySelector("form[action='/sign-in']");
  signIn?.addEventListener("submit", (event) => {
    if (signIn.ariaBusy === "true") event.preventDefault();
    signIn.ariaBusy = "true";
  });
  addEventListener("pageshow", () => signIn?.removeAttribute("aria-busy"));
}

/**
 * The browser counts clicks anew on each page.
 * @param {MouseEvent} event
 * @param {number} page
 */
function repeatsEarlierPage({ x, y }, page) {
  /** @type {{page: number, time: number, x: number, y: number} | null} */
  const last = JSON.parse(sessionStorage.getItem(LAST_CLICK) ?? "null");
  if (!last || last.page === page) return false;
  return Date.now() - last.time < DOUBLE_CLICK_MS && Math.hypot(x - last.x, y - last.y) < NEAR_PIXELS;
}
