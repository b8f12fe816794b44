// Requests to the server, made with the sign-in's cookie and its CSRF token.

import { Refusal } from "./attempts.js";
import { all, localiseTimes } from "./dom.js";
import { keepingDrafts } from "./drafts.js";

/**
 * @param {string} method
 * @param {string} url
 * @param {object | string} [body] An object is sent as JSON, unless it is a file.
 * @param {Record<string, string>} [headers]
 */
export async function call(method, url, body, headers = {}) {
  const response = await fetch(url, {
    method,
    headers: { ...headers, "x-csrf-token": document.body.dataset.csrfToken ?? "" },
    body: typeof body === "object" && !(body instanceof Blob) ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Refusal(0);
  });
  if (response.ok) return response;
  // A proxy's own error page is not a problem document.
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem);
}

/**
 * Has the server render text, and gives the sanitised HTML.
 * @param {"markdown" | "diff"} what
 * @param {object} texts
 */
export async function render(what, texts) {
  return (await call("POST", `/render/${what}`, texts)).text();
}

/** This page as the server would send it now. */
export async function currentPage() {
  const response = await call("GET", location.pathname + location.search);
  if (new URL(response.url).pathname === "/sign-in") throw new Refusal(401);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Brings the page's regions up to date, and leaves the rest, such as a half-written message.
 * @param {string} [selector]
 * @param {() => boolean} [isStillWanted]
 */
export async function refresh(selector = "[data-region]", isStillWanted = () => true) {
  const page = await currentPage();
  if (!isStillWanted()) return;
  for (const region of all(selector, HTMLElement)) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    keepingDrafts(region, () => region.replaceChildren(...fresh.childNodes));
    localiseTimes(region);
  }
}

/**
 * The server-sent events of a response. `EventSource` cannot POST.
 * @param {Response} response
 * @returns {AsyncGenerator<{name: string, data: any}>}
 */
export async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const { value, done } = await reader.read();
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const lines of blocks.map((block) => block.split("\n"))) {
      /** @param {string} name */
      const field = (name) => lines.find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      const [name, data] = [field("event"), field("data")];
      if (name && data) yield { name, data: JSON.parse(data) };
    }
  }
}
