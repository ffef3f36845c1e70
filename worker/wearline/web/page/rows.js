// The rows of the lists: parts, open alerts and rejected messages.

import { el } from "./dom.js";
import { link } from "./view.js";
import {
  acknowledgement, actionPill, counted, flagsOf, goesByRisk, hasLifeLeft, hasNoModel, horizonOf, moment, number,
  partName, percent, pill, raised, replaceWhen, shortDay,
} from "./words.js";

const SAID_BY = { stale: "silent", sensor_fault: "sensor" }; // flags for which a kind of alert has another name

export const rowKey = ({ machine, component }, key = "") => `${machine}\n${component}\n${key}`;

export function partLink({ machine, component }, shown, key = "") {
  const current = shown?.machine === machine && shown?.component === component;
  const attributes = { class: "row-link", "aria-current": current, "data-key": rowKey({ machine, component }, key) };
  return el("a", { href: link({ machine, component }), ...attributes }, partName({ machine, component }));
}

/** The 5% to 95% range and its median, on a scale shared by the page's rows of one unit. */
function range(part, longest) {
  const place = (value) => Math.min((100 * (value ?? longest)) / longest, 100);
  const [low, high] = [place(part.remaining_low), place(part.remaining_high)];
  return el(
    "span",
    { class: "range", "aria-hidden": "true" },
    el("i", { style: { left: `${low}%`, width: `${high - low}%` } }),
    el("b", { style: { left: `${place(part.remaining_median)}%` } }),
  );
}

function nameAndAction(part, shown) {
  const alerts = part.alerts ?? [];
  const flags = flagsOf(part).filter(({ name, label }) => label && !alerts.some((alert) => alert.kind === (SAID_BY[name] ?? name)));
  const others = alerts.filter((alert) => alert.kind !== part.action);
  return [
    el("th", { scope: "row" }, partLink(part, shown),
      alerts.length > 0 && alerts.every((alert) => alert.acknowledged) && el("small", { class: "flag in-hand" }, "acknowledged"),
      flags.map((flag) => el("small", { class: "flag", title: flag.text }, flag.label))),
    el("td", {}, el("div", { class: "pills" }, !(hasNoModel(part) && others.length) && actionPill(part), others.map((alert) => pill(alert.kind)))),
  ];
}

/** Each has a title, a style, a hint and its cell. A column that no part on the page could fill is left out. */
function columnsFor(items) {
  const longest = (unit) =>
    Math.max(...items.filter((one) => one.unit === unit && hasLifeLeft(one)).map((one) => one.remaining_high ?? one.remaining_median));
  const amount = (value, part) => [number(value), el("small", {}, ` ${part.unit}`)];
  const age = ["Age", "figure roomy", "Since the part was new, or first seen", (part) => amount(part.age, part)];
  if (items.every(hasNoModel)) return [age, ["Last reading", "figure due", null, (part) => moment(part.time) || "–"]];
  const lives = items.some(hasLifeLeft);
  const horizon = horizonOf(items);
  const byRisk = items.some(goesByRisk); // a narrow list has room for only one of the two
  return [
    lives
      ? ["Life left", `figure ${byRisk ? "roomy" : ""}`, "The median remaining life", (part) => (hasLifeLeft(part) ? amount(part.remaining_median, part) : "–")]
      : age,
    lives && [["Range", el("small", {}, "5–95%")], "bar", null, (part) => hasLifeLeft(part) && range(part, longest(part.unit))],
    [["Risk", horizon && el("small", {}, `in ${horizon}`)], `figure ${byRisk ? "" : "roomy"}`, "The probability of failure within the horizon", (part) => percent(part.failure_probability)],
    ["Replace", "figure due", "When replacing costs least", (part) => (part.action !== "replace" && part.replace_date ? shortDay(part.replace_date) : replaceWhen(part))],
  ].filter(Boolean);
}

export function parts({ items }, shown) {
  const columns = columnsFor(items);
  const head = ([title, style, hint]) => el("th", { scope: "col", class: style, title: hint }, title);
  const row = (part) =>
    el("tr", { class: !hasNoModel(part) && part.action },
      nameAndAction(part, shown),
      columns.map(([, style, , cell]) => el("td", { class: style }, cell(part))));
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, [["Part"], [items.every(hasNoModel) ? "State" : "Action"], ...columns].map(head))),
    el("tbody", {}, items.map(row)),
  );
}

/** An alert's sentence is as old as the alert, so the part's present forecast comes first. */
export function alerts({ items }, shown) {
  const entry = (alert) =>
    el("li", {},
      el("div", { class: "headline" }, pill(alert.kind), partLink(alert, shown, alert.kind), alert.current && el("span", {}, present(alert.current))),
      el("p", { class: "muted" }, `${raised(alert)}: `, alert.summary),
      acknowledgement(alert));
  return el("ul", { class: "entries" }, items.map(entry));
}

function present(part) {
  if (hasLifeLeft(part) && !goesByRisk(part)) return `now has about ${number(part.remaining_median)} ${part.unit} left`;
  return part.failure_probability != null && `now has a risk of ${percent(part.failure_probability)} within ${horizonOf([part]) ?? "the horizon"}`;
}

export function rejected({ items }) {
  const entry = (message) =>
    el("li", {},
      el("div", { class: "headline" },
        el("bdi", { class: "machine" }, message.source),
        message.count > 1 && el("span", { class: "flag" }, counted(message.count, "message")),
        el("small", {}, moment(message.time))),
      el("p", {}, message.reason),
      message.payload && el("pre", { tabindex: 0, "data-key": message.source + message.reason }, message.payload));
  return el("ul", { class: "entries" }, items.map(entry));
}
