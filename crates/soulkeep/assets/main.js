// Starts what the page needs.

import { startActions } from "./actions.js";
import { linkLastChat, startChat } from "./chat.js";
import { showCarriedToast } from "./attempts.js";
import { agreed, all, grouped, localiseTimes, one } from "./dom.js";
import { keepDrafts } from "./drafts.js";
import { startEditor } from "./editor.js";
import { startModels } from "./models.js";
import { ignoreRepeats } from "./repeats.js";

ignoreRepeats();
if (document.body.dataset.csrfToken) {
  startActions();
  localiseTimes(document);
  showCarriedToast();
  revealCurrentSection();
  all("#chat", HTMLElement).forEach(startChat);
  all("#editor", HTMLFormElement).forEach(startEditor);
  all("#new-bot", HTMLElement).forEach(startNewBot);
  all("[data-estimates]", HTMLElement).forEach(startEstimates);
  startModels();
  all("#upload", HTMLElement).forEach(startUpload);
  linkLastChat();
  keepDrafts();
  returnHereAfterLanguage();
}

/** The address may have changed since the page was rendered. */
function returnHereAfterLanguage() {
  const next = one("[action='/language'] [name=next]", HTMLInputElement);
  next.form?.addEventListener("submit", () => (next.value = location.pathname + location.search));
}

/** @param {HTMLElement} form */
function startUpload(form) {
  const [file, path] = [one("[name=file]", HTMLInputElement, form), one("[name=path]", HTMLInputElement, form)];
  let suggested = "";
  file.addEventListener("change", () => {
    if (!path.value || path.value === suggested) path.value = suggested = file.files?.[0]?.name ?? "";
  });
}

/** On a phone, the navigation is one row that scrolls. */
function revealCurrentSection() {
  const sections = one("#sections", HTMLElement);
  for (const current of all("[aria-current]", HTMLElement, sections)) {
    sections.scrollLeft = current.offsetLeft - (sections.clientWidth - current.clientWidth) / 2;
  }
}

/** @param {HTMLElement} form */
function startNewBot(form) {
  const name = one("[name=name]", HTMLInputElement, form);
  const slug = one("[name=slug]", HTMLInputElement, form);
  let suggested = "";
  name.addEventListener("input", () => {
    if (slug.value !== suggested) return;
    const parts = name.value.normalize("NFKC").toLowerCase().match(/[\p{Alphabetic}\p{N}]+/gu) ?? [];
    slug.value = suggested = [...parts.join("-")].slice(0, 64).join("");
  });
  const [soul, presets] = [one("#soul", HTMLTextAreaElement), all("[data-soul]", HTMLInputElement, form)];
  for (const preset of presets) {
    preset.addEventListener("click", async (event) => {
      if (soul.value.trim() && !presets.some(({ dataset }) => dataset.soul === soul.value)) {
        event.preventDefault();
        if (!(await agreed(one(".presets", HTMLElement, form).dataset.replace ?? ""))) return;
        preset.checked = true;
      }
      soul.value = preset.dataset.soul ?? "";
    });
  }
  one("[name='settings.time_zone']", HTMLInputElement).defaultValue = Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** @param {HTMLElement} card */
function startEstimates(card) {
  card.addEventListener("input", () => {
    const chars = one("input", HTMLInputElement, card).valueAsNumber;
    for (const estimate of all("[data-chars-each]", HTMLElement, card)) {
      estimate.textContent = chars >= 0 ? grouped(Math.floor(chars / Number(estimate.dataset.charsEach))) : "–";
    }
  });
}
