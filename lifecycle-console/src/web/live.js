// Keeps the parts marked `data-live` fresh. Every page also works without this script.
"use strict";

const SHORTEST_WAIT_MS = 2000;
// A page that is slow to draw is asked for less often, so an open tab takes a tenth of one core at most.
const WAIT_PER_MS_SPENT = 10;
const GIVE_UP_MS = 30000;

// Replacing a form would lose what is typed in it, or change the question under an answer. One that is
// kept still names what it was drawn from, so it is refused if that has changed.
function isInUse(part) {
  return (
    part.querySelector("form:focus-within, form:hover, details[open]") !== null ||
    [...part.querySelectorAll("textarea")].some((field) => field.value !== "")
  );
}

function replace(part, fresh) {
  const stops = () => [...part.querySelectorAll("a[href], summary")];
  const name = (stop) => stop.getAttribute("href") ?? stop.textContent;
  const namesakes = (of) => stops().filter((stop) => name(stop) === name(of));
  const focused = stops().find((stop) => stop === document.activeElement);
  const rank = focused && namesakes(focused).indexOf(focused);
  part.replaceChildren(...fresh.childNodes);
  if (focused) namesakes(focused)[rank]?.focus({ preventScroll: true });
}

async function refresh(source) {
  const response = await fetch(source, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A sign-in page may come in its place, with a status of 200.
  if (!response.ok || !page.body.dataset.source) {
    throw new Error(page.querySelector(".cause, .notice[role=alert]")?.textContent ?? "the server sent another page");
  }
  // All parts wait together, or a fresh form would stand beside old facts.
  const parts = [...document.querySelectorAll("[data-live]")];
  const selection = getSelection();
  if (!selection.isCollapsed && parts.some((part) => selection.containsNode(part, true))) {
    throw new Error("text is selected");
  }
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (fresh && fresh.innerHTML !== part.innerHTML && !isInUse(part)) replace(part, fresh);
  }
}

async function keepFresh(source) {
  const warning = document.getElementById("stale");
  let freshAt = new Date();
  for (let wait = SHORTEST_WAIT_MS; ; ) {
    await new Promise((wake) => setTimeout(wake, wait));
    if (document.hidden) continue;
    const began = performance.now();
    try {
      await refresh(source);
      freshAt = new Date();
      warning.hidden = true;
    } catch (error) {
      warning.textContent = `This page has not been updated since ${freshAt.toLocaleTimeString()}: ${error.message}`;
      warning.hidden = false;
    }
    wait = Math.min(GIVE_UP_MS, Math.max(SHORTEST_WAIT_MS, (performance.now() - began) * WAIT_PER_MS_SPENT));
  }
}

if (document.body.dataset.source) keepFresh(document.body.dataset.source);

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    document.getElementById("find")?.focus();
  }
});
