// Requests to the server, made with the sign-in's cookie and its CSRF token.

import { all, localiseTimes, words } from "./dom.js";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(status === 401 ? words("signedOut") : detail);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} url
 * @param {object | string} [body] An object is sent as JSON.
 * @param {Record<string, string>} [headers]
 */
export async function call(method, url, body, headers = {}) {
  const response = await fetch(url, {
    method,
    headers: { ...headers, "x-csrf-token": document.body.dataset.csrfToken ?? "" },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error(words("offline"));
  });
  if (response.ok) return response;
  // A proxy's own error page is not a problem document.
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `HTTP ${response.status}`);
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
  if (response.redirected) throw new Refusal(401, "");
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * Brings the page's regions up to date, and leaves the rest, such as a half-written message.
 * @param {string} [selector]
 */
export async function refresh(selector = "[data-region]") {
  const page = await currentPage();
  for (const region of all(selector, HTMLElement)) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    region.replaceChildren(...fresh.childNodes);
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
