// Keeps the page current, and filters as you type, by asking the server for the page again.
"use strict";

const form = document.querySelector("form");
const offline = document.getElementById("offline");
let asked = 0;
let timer;

function schedule(delay) {
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

async function load() {
  const answer = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  return page.getElementById("clock") ? page : null;
}

async function refresh() {
  const mine = ++asked;
  const page = await load().catch(() => null);
  if (mine !== asked) return;
  offline.hidden = page !== null;
  if (page) show(page);
  schedule(document.hidden ? 60000 : 5000);
}

function show(page) {
  document.title = page.title;
  // Text that is being copied stays put, and so does the clock that dates it.
  if (!getSelection().isCollapsed) return;
  for (const part of document.querySelectorAll("[data-live]")) {
    const focused = part.contains(document.activeElement) && document.activeElement.href;
    part.replaceChildren(...page.getElementById(part.id).childNodes);
    if (focused) [...part.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
  }
}

form?.addEventListener("input", () => {
  history.replaceState(null, "", "?" + new URLSearchParams(new FormData(form)));
  schedule(200);
});
document.addEventListener("visibilitychange", () => schedule(0));
schedule(5000);
