// A double click is one action, even if its second half lands on the next page or in a dialog.

const LAST_CLICK = "soulkeep-click";
const DOUBLE_CLICK_MS = 600;
const NEAR_PIXELS = 6;

export function ignoreRepeats() {
  /** @type {{time?: number, x?: number, y?: number}} */
  const onEarlierPage = JSON.parse(sessionStorage.getItem(LAST_CLICK) ?? "{}");
  document.addEventListener(
    "click",
    (event) => {
      // A key press or a script has no count of clicks.
      if (event.detail === 0 || !(event.target instanceof Element) || !event.target.closest("button")) return;
      const { time = 0, x = 0, y = 0 } = onEarlierPage;
      const isSecond = Date.now() - time < DOUBLE_CLICK_MS && Math.hypot(event.x - x, event.y - y) < NEAR_PIXELS;
      if (event.detail > 1 || isSecond) {
        event.preventDefault();
        event.stopImmediatePropagation();
      } else if (event.target.closest("button[data-api]")) {
        sessionStorage.setItem(LAST_CLICK, JSON.stringify({ time: Date.now(), x: event.x, y: event.y }));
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
