// Keeps the parts marked `data-live` fresh, and what is typed safe. Every page also works without this script.
"use strict";

const SHORTEST_WAIT_MS = 2000;
// A page that is slow to draw is asked for less often, so an open tab takes a tenth of one core at most.
const WAIT_PER_MS_SPENT = 10;
const GIVE_UP_MS = 30000;
const POINTED_AT = ":is(tbody tr, article, form):hover";

// What is typed is kept for this tab, under its form's key, until the server says that the form was taken.
// So it outlasts another form's sending, a refusal and a sign-in, and never turns up in another form.

const fieldsOf = (form) => [...form.querySelectorAll("textarea, select")];

function withDrafts(use) {
  try {
    use(sessionStorage);
  } catch {
    // The browser keeps nothing for this site.
  }
}

addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.key) return;
  const draft = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]));
  withDrafts((drafts) => drafts.setItem(`lifecycle ${form.dataset.key}`, JSON.stringify(draft)));
});

function restoreDraft(form, drafts) {
  const draft = JSON.parse(drafts.getItem(`lifecycle ${form.dataset.key}`)) ?? {};
  for (const field of fieldsOf(form).filter((it) => draft[it.name])) {
    field.value = draft[field.name];
    field.closest("details")?.setAttribute("open", "");
  }
}

const receipt = document.getElementById("receipt");
if (receipt) {
  withDrafts((drafts) => drafts.removeItem(`lifecycle ${receipt.dataset.form}`));
  // Or else Back and Reload would say it again.
  if (document.body.dataset.source) history.replaceState(null, "", document.body.dataset.source);
}

// It also comes after Back, when the browser may have kept the page as it was left.
addEventListener("pageshow", ({ persisted }) => {
  for (const form of document.forms) {
    if (persisted) form.reset();
    if (form.dataset.key) withDrafts((drafts) => restoreDraft(form, drafts));
  }
});

// An edit that is folded out of sight would still be sent.
addEventListener("toggle", ({ target }) => {
  if (target.closest("form") && fieldsOf(target).some((field) => field.value !== "")) target.open = true;
}, true);

// The second click of two could land on the next page, where another operation's button stands.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[data-key] button")) event.preventDefault();
});

// A fresh page is worked into the one that is shown, so that the focus and the pointer stay where they are.

// After a tap, `:hover` stays on what was tapped.
let hasPointer = true;
addEventListener("pointerdown", ({ pointerType }) => (hasPointer = pointerType !== "touch"));
let areRowsWaiting = false;

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const selfOrInside = (node, selector) =>
  isElement(node) ? [node, ...node.querySelectorAll(selector)].filter((it) => it.matches(selector)) : [];
const precedes = (node, other) => Boolean(node.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING);

// A form that is left alone still names what it was drawn from, so it is refused if that has changed.
const isInUse = (form) =>
  form.contains(document.activeElement) ||
  form.querySelector("[role=alert]") !== null ||
  fieldsOf(form).some((field) => field.value !== "");

function identity(node) {
  if (!isElement(node)) return node.nodeName;
  const link = node.matches("tr") ? node.querySelector("a.id")?.getAttribute("href") : "";
  return `${node.nodeName} ${node.getAttribute("id") ?? node.dataset.key ?? link ?? ""}`;
}

function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!isElement(node)) return void (node.data = fresh.data);
  if (node.matches("form") && isInUse(node)) {
    // Time alone can bring a button, as when an effect's request can no longer land.
    if (node.getAttribute("action") !== fresh.getAttribute("action")) return;
    const buttons = node.querySelector(".buttons");
    const isNew = ({ value }) => !buttons.querySelector(`[value="${value}"]`);
    return buttons.append(...[...fresh.querySelectorAll("button")].filter(isNew));
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  updateChildren(node, fresh);
}

function updateChildren(parent, fresh) {
  const pointed = hasPointer && [...parent.children].find((child) => selfOrInside(child, POINTED_AT).length > 0);
  const movesPointed = (node) => Boolean(pointed && node) && (node === pointed || precedes(node, pointed));
  const unmatched = Map.groupBy(parent.childNodes, identity);
  const pairs = [...fresh.childNodes].map((wanted) => [unmatched.get(identity(wanted))?.shift(), wanted]);

  for (const gone of [...unmatched.values()].flat()) {
    const isNeeded = gone.contains(document.activeElement) || selfOrInside(gone, "form").some(isInUse);
    if (isNeeded || movesPointed(gone)) gone.classList?.add("gone");
    else gone.remove();
  }
  let next = null;
  for (const [old, wanted] of pairs.reverse()) {
    if (old) update(old, wanted);
    const isInPlace = old && (!next || precedes(old, next));
    if (!isInPlace && (movesPointed(next) || movesPointed(old))) {
      areRowsWaiting = true;
      continue;
    }
    if (!isInPlace) parent.insertBefore(old ?? wanted, next);
    next = old ?? wanted;
  }
}

async function refresh(source) {
  const response = await fetch(source, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A sign-in page may come in its place, with a status of 200.
  if (!response.ok || !page.body.dataset.source) {
    const cause = page.querySelector(".cause, .notice[role=alert]")?.textContent;
    throw new Error(cause ?? "the server sent another page; you may have to sign in again");
  }
  // All parts wait together, or a fresh form would stand beside old facts.
  const parts = [...document.querySelectorAll("[data-live]")];
  const selection = getSelection();
  if (!selection.isCollapsed && parts.some((part) => selection.containsNode(part, true))) {
    throw new Error("text is selected");
  }
  const focused = document.activeElement;
  areRowsWaiting = false;
  for (const part of parts) {
    const fresh = page.getElementById(part.id);
    if (fresh) update(part, fresh);
  }
  // What changes its place loses the focus.
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

async function keepFresh(source) {
  const warning = document.getElementById("stale");
  let freshAt = new Date();
  for (let wait = SHORTEST_WAIT_MS; ; ) {
    await new Promise((wake) => setTimeout(wake, wait));
    if (document.hidden) continue;
    const began = performance.now();
    let news = "";
    try {
      await refresh(source);
      freshAt = new Date();
      if (areRowsWaiting) news = "There is more to show above the pointer, once it moves away.";
    } catch (error) {
      news = `This page has not been updated since ${freshAt.toLocaleTimeString()}: ${error.message}`;
    }
    if (warning.textContent !== news) warning.textContent = news;
    warning.hidden = news === "";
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
