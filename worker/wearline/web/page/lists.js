// The left half of the page: counts, and a page of parts, open alerts or rejected messages.

import { el } from "./dom.js";
import { api, link } from "./view.js";
import { ACTIONS, FLAGS, moment, number, partName, percent, pill, replaceWhen } from "./words.js";

export const PAGE = 25;
const HINTS = { replace: "order now", plan: "due soon", unknown: "cannot tell", run: "nothing to do" };
const ROUTINE = ["age_assumed", "assumed", "run_to_failure"]; // often true of a whole fleet

export const total = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

export function tiles(summary, view) {
  return Object.entries(ACTIONS).map(([action, title]) => {
    const [count, chosen] = [summary.parts[action], view.action === action && !view.tab];
    const href = link({ tab: "", cursor: "", action: chosen ? "" : action });
    return el(
      "a",
      { class: `tile card ${count ? action : ""}`, href, "aria-current": chosen, "data-key": action },
      el("span", { class: "label" }, title),
      el("strong", {}, number(count)),
      el("small", {}, HINTS[action]),
    );
  });
}

export function tabs(summary, view) {
  const all = [
    ["", "Parts", total(summary.parts)],
    ["alerts", "Open alerts", total(summary.alerts)],
    ["rejected", "Rejected", summary.rejected],
  ];
  return all.map(([tab, title, count]) =>
    el(
      "a",
      { href: link({ tab, cursor: "", action: "" }), "aria-current": view.tab === tab, "data-key": title },
      title,
      el("span", { class: "count" }, number(count)),
    ),
  );
}

function partLink({ machine, component }, shown, key = "") {
  const current = shown?.machine === machine && shown?.component === component;
  const attributes = { class: "row-link", "aria-current": current, "data-key": `${machine}\n${component}\n${key}` };
  return el("a", { href: link({ machine, component }), ...attributes }, partName({ machine, component }));
}

/** The 5% to 95% range and its median, on a scale shared by the page's rows of one unit. */
function range(part, longest) {
  if (part.remaining_median == null) return null;
  const place = (value) => Math.min((100 * value) / longest, 100);
  const [low, high] = [place(part.remaining_low), place(part.remaining_high)];
  return el(
    "span",
    { class: "range", "aria-hidden": "true" },
    el("i", { style: { left: `${low}%`, width: `${high - low}%` } }),
    el("b", { style: { left: `${place(part.remaining_median)}%` } }),
  );
}

function partRow(part, shown, longest) {
  const flags = part.flags.filter((flag) => !ROUTINE.includes(flag));
  const known = part.action !== "unknown"; // or a blind guess would read as good health
  return el(
    "tr",
    { class: part.action },
    el("th", { scope: "row" }, partLink(part, shown),
      flags.map((flag) => el("small", { class: "flag", title: FLAGS[flag] }, flag.replaceAll("_", " ")))),
    el("td", {}, pill(part.action)),
    el("td", { class: "figure" }, known ? [number(part.remaining_median), el("small", {}, ` ${part.unit}`)] : "–"),
    el("td", { class: "bar" }, known && range(part, longest)),
    el("td", { class: "figure roomy" }, percent(known ? part.failure_probability : null)),
    el("td", { class: "figure wide" }, replaceWhen(part)),
  );
}

function parts(items, shown) {
  const longest = (unit) => Math.max(...items.filter((p) => p.unit === unit).map((p) => p.remaining_high ?? 0));
  const head = (title, style, hint) => el("th", { scope: "col", class: style, title: hint }, title);
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {},
      head("Part"),
      head("Action"),
      head("Life left", "figure", "The median remaining life"),
      head("5–95% range", "bar"),
      head("Risk", "figure roomy", "The probability of failure within the horizon"),
      head("Replace", "figure wide", "When replacing costs least"))),
    el("tbody", {}, items.map((part) => partRow(part, shown, longest(part.unit)))),
  );
}

function alerts(items, shown) {
  const entry = (alert) =>
    el("li", {},
      el("div", { class: "headline" }, pill(alert.kind), partLink(alert, shown, alert.kind),
        el("small", {}, moment(alert.forecast.time))),
      el("p", {}, alert.summary));
  return el("ul", { class: "entries" }, items.map(entry));
}

function rejected(items) {
  const entry = (message) =>
    el("li", {},
      el("div", { class: "headline" }, el("bdi", { class: "machine" }, message.source), el("small", {}, moment(message.time))),
      el("p", {}, message.reason),
      message.payload && el("pre", {}, message.payload));
  return el("ul", { class: "entries" }, items.map(entry));
}

export const LISTS = new Map([
  ["", { path: "machines", draw: parts, none: "No machine has reported yet. Each appears here with its first reading." }],
  ["alerts", { path: "alerts", draw: alerts, none: "No alert is open." }],
  ["rejected", { path: "rejected", draw: rejected, none: "No message has been rejected." }],
]);

export function list(page, view, shown) {
  const { draw, none } = LISTS.get(view.tab);
  if (page.items.length) return draw(page.items, shown);
  return el("p", { class: "empty" }, view.search || view.action || page.total ? "Nothing matches." : none);
}

export function pager(page, view) {
  const start = parseInt(view.cursor) || 0;
  const step = (title, cursor) =>
    el("a", { class: "button", href: cursor != null && link({ cursor }), "data-key": title }, title);
  const download = api("machines.csv", { search: view.search, action: view.action });
  return [
    page.items.length > 0 &&
      el("span", { class: "muted" }, `${number(start + 1)}–${number(start + page.items.length)} of ${number(page.total)}`),
    (start > 0 || page.next) && [
      step("Previous", start ? Math.max(Math.min(start, page.total) - PAGE, 0) : null),
      step("Next", page.next),
    ],
    !view.tab && page.total > 0 && el("a", { class: "button download", href: download, "data-key": "csv" }, "Download CSV"),
  ];
}
