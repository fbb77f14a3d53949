// Uses the fleet's page as an operator would, and posts "passed" or what went wrong.
"use strict";

const frame = document.querySelector("iframe");
const given = new URLSearchParams(location.search);
const total = Number(given.get("total"));
const all = (selector) => [...frame.contentDocument.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent.trim());
const names = () => texts("#nodes tbody th");

function want(what, got, wanted) {
  if (String(got) !== String(wanted)) throw new Error(`${what}: got ${got}, want ${wanted}`);
}

async function until(what, holds) {
  for (const end = Date.now() + 90000; !holds(); await new Promise((go) => setTimeout(go, 50))) {
    if (Date.now() > end) throw new Error(`waited in vain for ${what}`);
  }
}

function navigate(act) {
  return new Promise((loaded) => {
    frame.onload = loaded;
    act();
  });
}

const click = (selector) => navigate(() => all(selector)[0].click());

function type(words) {
  const [box] = all("input[type=search]");
  box.focus();
  box.value = words;
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

// luminance is WCAG's, of what shows behind an element with a colour painted over it.
function luminance(element, colour = "transparent") {
  const layers = [colour];
  for (; element; element = element.parentElement) layers.unshift(getComputedStyle(element).backgroundColor);
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 3294.6 : ((v / 255 + 0.055) / 1.055) ** 2.4));
  return 0.2126 * r + 0.7152 * g + 0.0722 * b;
}

function checkLooks() {
  want("dark", luminance(all("body")[0]) < 0.5, given.get("scheme") === "dark");
  for (const element of all("body *")) {
    if (![...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    const [a, b] = [luminance(element), luminance(element, getComputedStyle(element).color)].map((l) => l + 0.05);
    want(`enough contrast in ${element.outerHTML}`, Math.max(a / b, b / a) >= 4.5, true);
  }
  for (frame.width of [390, 1280]) {
    for (const box of all("html, .card")) want(`overflow of ${box.className} at ${frame.width}`, box.scrollWidth, box.clientWidth);
  }
  want("elements made by a node", all("#injected, main img").length, 0);
  for (const { name } of frame.contentWindow.performance.getEntriesByType("resource")) {
    want(`${name} is the server's`, name.startsWith(location.origin + "/fleet/"), true);
  }
}

async function checkList() {
  want("summary", texts(".tiles a").slice(0, 4), [`${total.toLocaleString("en")} all nodes`, "0 failed", "1 silent", "3 degraded"]);
  want("one node shows in the bar", all(".bar .silent")[0].getBoundingClientRect().width > 5, true);
  want("worst first", names().slice(0, 4), ["tokyo-rt01", "osaka-rt02", "sendai-rt07", "tokyo-rt13"]);
  want("rows", names().length, Math.min(total, 100));
  checkLooks();
  if (total > 100) {
    await click("[rel=next]");
    want("second page", [texts("#above span"), names()[0]], ["101–200 of 10,000, worst first", "rt00096"]);
  }
  await click(".tiles .degraded");
  want("by state", names(), ["osaka-rt02", "sendai-rt07", "tokyo-rt13"]);
  type("no such words");
  await until("an empty list", () => texts(".empty").length === 1);
  type("Rolled_back sendai");
  await until("the filter", () => names().join() === "sendai-rt07");
  want("focus", frame.contentDocument.activeElement.value, "Rolled_back sendai");
}

async function checkNodes() {
  await click("#nodes tbody th a");
  want("history", texts(".history .state"), ["degraded", "pending", "ok"]);
  checkLooks();
  await navigate(() => (frame.src = "fleet/?node=osaka-rt02"));
  want("markup shown as text", texts(".problem")[0].includes("<img src=x id=injected>{{.}}"), true);
  checkLooks();
}

async function checkKeepingCurrent() {
  await click(".home");
  await fetch("wait-an-hour");
  await until("the page to refresh itself", () => texts(".tiles .silent").join() === "40 silent");
  want("banner while the server is up", all("#offline")[0].hidden, true);
  await fetch("go-down");
  type("");
  await until("the banner", () => !all("#offline")[0].hidden);
}

navigate(() => (frame.src = "fleet/"))
  .then(checkList)
  .then(checkNodes)
  .then(checkKeepingCurrent)
  .then(() => "passed", (error) => error.stack)
  .then((body) => fetch("verdict", { method: "POST", body }));
