// Asks the API for what the view needs, every few seconds while the page is visible.

import { follow } from "./actions.js";
import { get } from "./api.js";
import { byId, byKey, el, show } from "./dom.js";
import { loadEvidence, signals, timeline } from "./evidence.js";
import { LISTS, PAGE, list, pager, tabs, tiles, total } from "./lists.js";
import { outlook } from "./outlook.js";
import { missing, particulars, standing } from "./part.js";
import { sweep } from "./plot.js";
import { link, view } from "./view.js";
import { ACTIONS, capital, counted, learn } from "./words.js";

const EVERY = 2000; // milliseconds
const SLOW = 5000; // milliseconds without an answer, after which the page is no longer called live
const STATES = { live: "Live", warned: "Live", troubled: "Not ready", slow: "No answer", offline: "No connection" };
const sideBySide = matchMedia("(min-width: 1100px)"); // as in page.css
let timer;
let watchdog = null;
let round = 0; // an answer to an earlier round is dropped
let pressed = false;
let updated = null;
let drawn = view();
let opener = null; // the `data-key` of the row that a part was opened from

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
  const { path, ask } = LISTS.get(shown.tab);
  const [summary, page] = await Promise.all([get("summary"), get(path, { order: "urgency", limit: PAGE, search, action, cursor, ...ask })]);
  // With room for both halves, the first part listed is on show until one is chosen.
  const chosen = shown.machine ? shown : sideBySide.matches && page.items.find((item) => item.machine);
  if (!chosen) return { summary, page };
  const machine = await get("machines/", { name: chosen.machine, explain: true });
  const part = machine && (machine.components.find((one) => one.component === chosen.component) ?? machine.components[0]);
  if (part && !shown.tab) {
    // The list is a moment older, and the two halves must not disagree.
    const same = (item) => item.machine === part.machine && item.component === part.component;
    const alerts = machine.alerts.filter(same);
    page.items = page.items.map((item) => (same(item) ? { ...part, alerts } : item));
  }
  const version = machine?.alerts.map((alert) => [alert.id, alert.acknowledged]);
  return { summary, page, machine, part, ...(await loadEvidence(chosen.machine, part?.component ?? "", version)) };
}

function draw(shown, answers) {
  const { summary, page, part } = answers;
  const parts = total(summary.parts);
  const counts = [summary.parts, summary.alerts, summary.rejected, summary.models, shown];
  follow(summary);
  learn(summary);
  byId("size").textContent = counted(summary.machines, "machine") + (parts > summary.machines ? `, ${counted(parts, "part")}` : "");
  const critical = summary.critical.reduce((sum, kind) => sum + summary.alerts[kind], 0);
  document.title = critical ? `(${critical}) Wearline` : "Wearline";
  document.body.classList.toggle("chosen", Boolean(shown.machine));
  show(byId("tiles"), counts, () => tiles(summary, shown));
  show(byId("tabs"), counts, () => tabs(summary, shown));
  show(byId("list"), [page, shown, summary.models, part?.machine, part?.component], () => list(page, shown, part));
  show(byId("pager"), [page.total, page.next, page.items.length, shown], () => pager(page, shown));
  drawPart(shown, answers);
  sweep();
  arrive(shown);
}

function drawPart(shown, { summary: { writing }, machine, part, history, stamp }) {
  byId("part").hidden = !part && !shown.machine;
  if (byId("part").hidden) return;
  const modes = [...new Set(history?.events.map((event) => event.mode).filter(Boolean))];
  show(byId("standing"), [machine, part, shown, writing, modes, !history], () =>
    part ? standing(machine, part, modes) : missing(shown.machine, history));
  show(byId("signals"), stamp, () => history && signals(history, part));
  show(byId("timeline"), [stamp, writing], () => history && timeline(history, part?.unit ?? ""));
  show(byId("outlook"), part, () => part && [outlook(part), particulars(machine, part)]);
}

/** Puts the scroll position and the keyboard's focus where a step from one view to the next should leave them. */
function arrive(shown) {
  const before = drawn;
  drawn = shown;
  if (shown.cursor !== before.cursor) scrollTo(0, 0);
  if (shown.machine === before.machine) return;
  byId("part").scrollTo(0, 0);
  if (!shown.machine) {
    if (document.activeElement !== byId("search")) byKey(byId("list"), opener)?.focus();
  } else if (!sideBySide.matches) {
    byKey(byId("part"), "back").focus();
    scrollTo(0, 0);
  }
}

/** Old figures must never pass for current ones. */
function report(state, lines) {
  document.body.dataset.state = state;
  byId("state").textContent = STATES[state];
  byId("banner").hidden = !lines.length;
  show(byId("banner"), lines, () => lines.map((line) => el("p", {}, line)));
}

function reportHealth({ problems, warnings }) {
  const causes = Object.entries(problems).map((pair) => pair.join(": ")).join("; ");
  const lines = Object.values(warnings).map(capital);
  if (causes) report("troubled", [`The worker is not ready, so forecasts may be out of date (${causes}).`, ...lines]);
  else report(lines.length ? "warned" : "live", lines);
}

const asOf = () => (updated ? ` This is the fleet as of ${updated.toLocaleTimeString()}.` : "");

async function refresh() {
  clearTimeout(timer);
  watchdog ??= setTimeout(() => report("slow", [`The worker is slow to answer.${asOf()}`]), SLOW);
  const [mine, shown] = [++round, validView()];
  try {
    const answers = await load(shown);
    if (mine !== round) return;
    if (!pressed) draw(shown, answers); // a redraw would swallow a click that has begun
    updated = new Date();
    reportHealth(answers.summary);
  } catch (error) {
    if (mine !== round) return;
    report("offline", [`Cannot update: ${error.message}.${asOf()}`]);
  }
  clearTimeout(watchdog);
  watchdog = null;
  timer = setTimeout(() => document.hidden || refresh(), EVERY);
}

let typing = null;

function navigate() {
  if (!typing) byId("search").value = view().search;
  refresh();
}

/** A search is one step in the browser's history, however many keys it took. */
function search(text) {
  typing = null;
  const refining = text && view().search && !view().machine;
  location[refining ? "replace" : "assign"](link({ search: text, cursor: "", machine: "", component: "" }));
}

function onKey(event) {
  if (byId("dialog").open) return;
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  } else if (event.key === "Escape") {
    if (view().machine) location.assign(link({ machine: "", component: "" }));
    else if (view().search) search("");
    event.preventDefault();
  }
}

byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => search(target.value), 150);
});
byId("list").addEventListener("click", ({ target }) => (opener = target.closest("[data-key]")?.dataset.key));
addEventListener("keydown", onKey);
addEventListener("pointerdown", ({ button }) => (pressed = button === 0));
for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pressed = false));
addEventListener("hashchange", navigate);
addEventListener("stale", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
sideBySide.addEventListener("change", refresh);
navigate();
