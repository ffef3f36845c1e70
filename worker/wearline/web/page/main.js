// Asks the API for what the view needs, every few seconds while the page is visible.

import { byId, show } from "./dom.js";
import { LISTS, PAGE, list, pager, tabs, tiles, total } from "./lists.js";
import { detail, missing } from "./part.js";
import { api, link, view } from "./view.js";
import { ACTIONS, counted } from "./words.js";

const EVERY = 2000; // milliseconds
const sideBySide = matchMedia("(min-width: 1100px)"); // as in page.css
let timer;
let round = 0; // an answer to an earlier round is dropped
let pressed = false;
let updated = null;

async function get(path, values) {
  const response = await fetch(api(path, values), { signal: AbortSignal.timeout(40_000) }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (body && response.ok) return body;
  if (body && response.status === 404) return null;
  throw new Error(body?.error ?? "the worker does not answer");
}

/** The view, less whatever a mistyped link got wrong. */
function validView() {
  const shown = view();
  if (!LISTS.has(shown.tab)) shown.tab = "";
  if (!Object.hasOwn(ACTIONS, shown.action)) shown.action = "";
  if (!/^\d{1,9}(\.\w+)?$/.test(shown.cursor)) shown.cursor = "";
  return shown;
}

async function load(shown) {
  const { search, action, cursor } = shown;
  const [summary, page] = await Promise.all([
    get("summary"),
    get(LISTS.get(shown.tab).path, { order: "urgency", limit: PAGE, search, action, cursor }),
  ]);
  // With room for both halves, the first part listed is on show until one is chosen.
  const chosen = shown.machine ? shown : sideBySide.matches && page.items.find((item) => item.machine);
  const machine = chosen && (await get("machines/", { name: chosen.machine, explain: true }));
  const part = machine && (machine.components.find((one) => one.component === chosen.component) ?? machine.components[0]);
  if (part && !shown.tab) {
    // The list is a moment older, and the two halves must not disagree.
    const same = (item) => item.machine === part.machine && item.component === part.component;
    page.items = page.items.map((item) => (same(item) ? part : item));
  }
  return { summary, page, machine, part };
}

function draw(shown, { summary, page, machine, part }) {
  const parts = total(summary.parts);
  byId("size").textContent = counted(summary.machines, "machine") + (parts > summary.machines ? `, ${counted(parts, "part")}` : "");
  document.title = summary.parts.replace ? `(${summary.parts.replace}) Wearline` : "Wearline";
  document.body.classList.toggle("chosen", Boolean(shown.machine));
  show(byId("tiles"), [summary, shown], () => tiles(summary, shown));
  show(byId("tabs"), [summary, shown], () => tabs(summary, shown));
  show(byId("list"), [page, shown, part?.machine, part?.component], () => list(page, shown, part));
  show(byId("pager"), [page.total, page.next, page.items.length, shown], () => pager(page, shown));

  const host = byId("part");
  host.hidden = !part && !shown.machine;
  if (host.hidden) return;
  const width = host.clientWidth - 2 * parseFloat(getComputedStyle(host).paddingLeft);
  show(host, [machine, part, shown, width], () => (part ? detail(machine, part, width) : missing(shown.machine)));
}

/** Old figures must never pass for current ones. */
function report(state, text) {
  document.body.dataset.state = state;
  byId("state").textContent = { live: "Live", troubled: "Not ready", offline: "No connection" }[state];
  byId("banner").hidden = !text;
  if (byId("banner").textContent !== text) byId("banner").textContent = text;
}

async function refresh() {
  clearTimeout(timer);
  const [mine, shown] = [++round, validView()];
  try {
    const answers = await load(shown);
    if (mine !== round) return;
    if (!pressed) draw(shown, answers); // a redraw would swallow a click that has begun
    updated = new Date();
    const problems = Object.entries(answers.summary.problems).map((pair) => pair.join(": ")).join("; ");
    report(problems ? "troubled" : "live", problems && `The worker is not ready, so forecasts may be out of date (${problems}).`);
  } catch (error) {
    if (mine !== round) return;
    report("offline", `Cannot update: ${error.message}.${updated ? ` This is the fleet as of ${updated.toLocaleTimeString()}.` : ""}`);
  }
  timer = setTimeout(() => document.hidden || refresh(), EVERY);
}

function navigate() {
  if (view().machine && !sideBySide.matches) scrollTo(0, 0);
  if (document.activeElement !== byId("search")) byId("search").value = view().search;
  refresh();
}

let typing;
byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  const changes = { search: target.value, cursor: "", machine: "", component: "" };
  typing = setTimeout(() => location.replace(link(changes)), 150);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressed = false));
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
sideBySide.addEventListener("change", refresh);
navigate();
