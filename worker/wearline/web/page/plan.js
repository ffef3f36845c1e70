// The Plan view. The request lives in the URL's fragment, so that a plan can be bookmarked or sent.

import { byId, el } from "./dom.js";
import { api, query } from "./view.js";
import { counted, day, number, partName, percent, pill, shortDay } from "./words.js";

const NAMED = 8; // machines in a notice
const form = byId("request");
const fields = [...form.querySelectorAll("input")];
let round = 0; // an answer to an earlier round is dropped

/** The API's address for what the form holds. A comma may be a decimal one, so it does not part costs. */
function address(path, values = {}) {
  const given = Object.fromEntries(new FormData(form));
  const level = given.service_level && String(Number((given.service_level / 100).toFixed(6)));
  const url = api(path, { months: given.months, service_level: level, ...values });
  for (const [name, separator] of [["stop", /[\s,;]+/], ["stop_cost", ";"]]) {
    for (const value of given[name].split(separator)) if (value.trim()) url.searchParams.append(name, value);
  }
  return url;
}

/** The API names a setting as its keyword. Here that is a field's label. */
const LABELS = Object.fromEntries(fields.map((field) => [field.name, field.labels[0].textContent.trim()]));
const plain = (text) => text.replace(/`(\w+)=`/g, (_, name) => (name in LABELS ? `“${LABELS[name]}”` : `wearline plan --${name}`));

function table(kind, header, rows, labels) {
  const align = (place) => (place < labels ? null : "figure");
  const row = (cells) => el("tr", { class: cells.sum && "sum" }, cells.map((cell, place) => el("td", { class: align(place) }, cell)));
  const head = el("tr", {}, header.map((name, place) => el("th", { class: align(place), scope: "col" }, name)));
  return el("table", { class: kind }, el("thead", {}, head), el("tbody", {}, rows.map(row)));
}

const card = (title, ...children) => el("section", { class: "card" }, title && el("h2", {}, title), children);
const remark = (...text) => el("p", { class: "muted" }, text);

function demand(name, component) {
  const ranged = (period, key) => [
    number(Number(period[key].toFixed(period[key] < 1 ? 2 : 1))),
    el("small", {}, period[`${key}_interval`].map(number).join(" to ")),
  ];
  const row = (label, period) => [label, ...["failures", "replacements", "cost"].map((key) => ranged(period, key)), number(period.stock)];
  const rows = [...component.months.map((month) => row(day(month.start), month)), Object.assign(row("In all", component.total), { sum: true })];
  return card(
    [el("bdi", {}, name), el("span", { class: "muted" }, ` ${counted(component.parts, "part")} in service`)],
    table("demand", ["Month from", "Failures", "Replacements", "Cost", "Stock"], rows, 1),
    remark("Beside each figure is its 90% range. The stock covers all demand up to the end of that month."),
  );
}

function jobs(title, parts, total, columns) {
  const row = (job) => [
    el("a", { href: `./#${query({ machine: job.machine, component: job.component })}` }, partName(job)),
    pill(job.action),
    job.due ? shortDay(job.due) : "at failure",
    ...Object.keys(columns).map((key) => (key === "cost_of_waiting" ? number(Number(job[key].toPrecision(2))) : percent(job[key]))),
  ];
  return card(
    `${title}: ${counted(total, "part")}`,
    total ? table("jobs", ["Part", "Action", "Due", ...Object.values(columns)], parts.map(row), 3) : remark("No part is cheaper to replace then."),
    total > parts.length && remark(`These are the first ${parts.length}. The download has them all.`),
  );
}

function stops(plan) {
  const waiting = (stop) => ({
    risk_before: "Risk until then",
    risk_of_waiting: `Risk on to ${day(stop.next)}`,
    cost_of_waiting: "Cost of waiting",
  });
  return [
    plan.cannot_wait_total > 0 && jobs("Cannot wait", plan.cannot_wait, plan.cannot_wait_total, { risk_before: "Risk until the first stop" }),
    plan.stops.map((stop) => jobs(`Stop on ${day(stop.date)}`, stop.parts, stop.parts_total, waiting(stop))),
    plan.between_stops_total > 0 && jobs("Cheaper between the stops", plan.between_stops, plan.between_stops_total, {}),
    plan.stops.length > 0 && remark("A risk is the chance of a failure, if the part is left alone."),
  ];
}

function notice({ component, machines, machines_total: total, text }) {
  const names = machines.slice(0, NAMED).map((name, place) => [place ? ", " : "", el("bdi", {}, name)]);
  return [counted(total, "part"), component !== "main" && [" for ", el("bdi", {}, component)], " (", names, total > NAMED && ", …", `). ${text}.`];
}

function draw(plan) {
  const download = (table, text) => el("a", { class: "button", href: address("plan.csv", { table }), download: "" }, text);
  const listsParts = plan.stops.length > 0 || plan.notices.length > 0;
  return el(
    "div",
    {},
    card(
      "",
      plan.headlines.map((text) => el("p", { class: "answer" }, text)),
      [...plan.notes.map(plain), ...plan.notices.map(notice)].map((text) => el("p", { class: "note plan" }, text)),
      el("p", { class: "downloads" }, download("demand", "Demand as CSV"), listsParts && download("jobs", "Jobs as CSV")),
    ),
    Object.entries(plan.components).map(([name, component]) => demand(name, component)),
    stops(plan),
  );
}

async function refresh() {
  const mine = ++round;
  const given = new URLSearchParams(location.hash.slice(1));
  for (const field of fields) field.value = given.get(field.name) ?? "";
  byId("banner").hidden = true;
  byId("answer").replaceChildren(el("p", { class: "empty" }, "Planning. A large fleet takes a minute or more, because readings come first."));
  const response = await fetch(address("plan")).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (mine !== round) return;
  const made = Boolean(body && response.ok);
  byId("answer").replaceChildren(...(made ? [draw(body)] : []));
  byId("banner").hidden = made;
  byId("banner").textContent = made ? "" : `Cannot plan: ${plain(body?.error ?? "the worker does not answer")}.`;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  history.pushState(null, "", `#${query(Object.fromEntries(new FormData(form)))}`);
  refresh();
});
addEventListener("hashchange", refresh);
refresh();
