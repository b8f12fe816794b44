// Sends a message and shows the reply as it comes. When the turn ends, the server's own rendering
// of the transcript takes the place of what was streamed.

import { call, events, refresh, render } from "./api.js";
import { attempt, one, words } from "./dom.js";

const RENDER_EVERY_MS = 80;
const POLL_EVERY_MS = 1500;
/** Within this many pixels of the end, the page follows a reply. */
const NEAR_THE_END = 160;
/** What `keyCode` is while an input method has the key. */
const IME_KEY = 229;

/** @param {HTMLElement} chat */
export function startChat(chat) {
  const form = one("#composer", HTMLFormElement);
  const input = one("#message", HTMLTextAreaElement);
  const stop = one("#stop", HTMLButtonElement);

  input.addEventListener("keydown", (event) => {
    // Safari ends the composition before this event, and shows it only in `keyCode`.
    const composing = event.isComposing || event.keyCode === IME_KEY;
    if (event.key !== "Enter" || event.shiftKey || composing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  input.addEventListener("input", () => fit(input));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) attempt(form, () => converse(chat, input));
  });
  stop.addEventListener("click", () => {
    attempt(stop, async () => void (await call("POST", `/v1/sessions/${chat.dataset.session}/cancel`)));
  });
  chat.addEventListener("change", ({ target }) => {
    if (!(target instanceof HTMLInputElement) || target.id !== "person") return;
    history.replaceState(null, "", `?person=${encodeURIComponent(target.value)}`);
    attempt(target, () => refresh("#pinned"));
  });

  if (chat.dataset.session) scrollToEnd();
  attempt(form, awaitUnfinished);
}

/**
 * @param {HTMLElement} chat
 * @param {HTMLTextAreaElement} input
 */
async function converse(chat, input) {
  const text = input.value;
  if (!chat.dataset.session) await openSession(chat);
  const response = await call("POST", `/v1/sessions/${chat.dataset.session}/turns`, { text, stream: true });
  // Only now is the message stored, so one that was refused stays in the box.
  if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
  fit(input);

  const reply = showExchange(text);
  try {
    for await (const { name, data } of events(response)) {
      if (name === "delta") reply.show(reply.text + data.text);
      else if (name === "reset") reply.show(data.text);
      else if (name === "tool") reply.addTool(data);
      else if (name === "done") enter(chat, data.session_id);
    }
  } catch {
    // The turn outlives its stream, and the transcript says what became of it.
    reply.text = words("offline");
  }
  one("#stop", HTMLElement).hidden = true;
  one("#announcer", HTMLElement).textContent = reply.text;
  await following(refresh);
  await awaitUnfinished();
}

/** @param {HTMLElement} chat */
async function openSession(chat) {
  const person = one("#person", HTMLInputElement).value.trim() || "owner";
  const project = one("#project", HTMLSelectElement).value || null;
  const response = await call("POST", chat.dataset.sessions ?? "", { person, project });
  enter(chat, (await response.json()).id);
  await refresh("#setup");
}

/**
 * @param {HTMLElement} chat
 * @param {string} session
 */
function enter(chat, session) {
  chat.dataset.session = session;
  history.replaceState(null, "", `?session=${session}`);
}

/** Follows a turn that this page is not streaming, such as one from before a reload. */
async function awaitUnfinished() {
  const stop = one("#stop", HTMLElement);
  try {
    while (document.querySelector("[data-unfinished]")) {
      stop.hidden = false;
      await pause(POLL_EVERY_MS);
      await following(refresh);
    }
  } finally {
    stop.hidden = true;
  }
}

/** @param {string} message */
function showExchange(message) {
  const exchange = copyOf("#exchange");
  one(".bubble", HTMLElement, exchange).textContent = message;
  const reply = new Reply(one(".streamed", HTMLElement, exchange), one(".tools", HTMLElement, exchange));
  document.querySelector(".greeting")?.remove();
  one("#transcript", HTMLElement).append(exchange);
  one("#stop", HTMLElement).hidden = false;
  scrollToEnd();
  return reply;
}

class Reply {
  text = "";
  #rendering = false;

  /**
   * @param {HTMLElement} body
   * @param {HTMLElement} tools
   */
  constructor(body, tools) {
    this.body = body;
    this.tools = tools;
  }

  /**
   * One rendering is under way at a time, and the next takes all that came meanwhile.
   * @param {string} text
   */
  async show(text) {
    this.text = text;
    if (this.#rendering) return;
    this.#rendering = true;
    for (let shown; shown !== this.text && this.body.isConnected; await pause(RENDER_EVERY_MS)) {
      const text = (shown = this.text);
      const html = await render("markdown", { text }).catch(() => null);
      await following(async () => {
        if (html === null) this.body.textContent = text;
        else this.body.innerHTML = html;
      });
    }
    this.#rendering = false;
  }

  /** @param {{name: string, arguments: string, result: string}} tool */
  addTool(tool) {
    const folded = copyOf("#tool-call");
    one("code", HTMLElement, folded).textContent = tool.name;
    one(".arguments", HTMLElement, folded).textContent = tool.arguments;
    one(".result", HTMLElement, folded).textContent = tool.result;
    this.tools.append(folded);
  }
}

/**
 * Keeps the end in view through a change, unless the reader has scrolled away from it.
 * @param {() => Promise<void>} change
 */
async function following(change) {
  const atEnd = document.documentElement.scrollHeight - scrollY - innerHeight < NEAR_THE_END;
  await change();
  if (atEnd) scrollToEnd();
}

function scrollToEnd() {
  scrollTo(0, document.documentElement.scrollHeight);
}

/** @param {HTMLTextAreaElement} input */
function fit(input) {
  input.style.height = "auto";
  input.style.height = `${input.scrollHeight}px`;
}

/** @param {string} template */
function copyOf(template) {
  return document.importNode(one(template, HTMLTemplateElement).content, true);
}

/** @param {number} ms */
function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
