// Figures and codes as people read them.

import { el } from "./dom.js";
import { FLAGS } from "./flags.js"; // made by the worker, from web/meanings.py

export const ACTIONS = { replace: "Replace", plan: "Plan", unknown: "Unknown", run: "Run" };

// The kinds of alert whose names do not speak for themselves.
const KINDS = { limit: "Past limit", sensor: "Bad input", silent: "Not reporting" };

// Why an alert was closed.
export const RESOLUTIONS = {
  renewed: "a new life began",
  retired: "the machine was retired",
  cleared: "its cause had gone",
  withdrawn: "the part was no longer due",
  unserved: "no model served the part",
  superseded: "a more urgent alert took its place",
  inspected: "an inspection found the part in good order",
  recovered: "the part had recovered",
  restored: "the store was restored from a backup",
  deleted: "the machine was deleted",
};

const format = (options) => new Intl.NumberFormat("en", options).format;
const whole = format({ maximumFractionDigits: 0 });
const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
const fine = format({ notation: "compact", maximumSignificantDigits: 4 });
export const precise = format({ maximumSignificantDigits: 6 });
const fiveDigits = format({ maximumSignificantDigits: 5 });
const short = format({ maximumSignificantDigits: 3 });

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(1);
  return size >= 1e6 ? compact(value) : size >= 100 ? whole(value) : short(value);
}

/** A signal's value. 642.1 and 642.9 may be far apart. */
export const measured = (value) => (Math.abs(value) >= 10 && Math.abs(value) < 1e6 ? fiveDigits(value) : number(value));

export const tick = (value) => (value >= 1e5 && value < 1e15 ? fine : precise)(value);

export function percent(share) {
  if (share == null) return "–";
  if (share < 0.001) return "<0.1%";
  if (share > 0.99) return ">99%";
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const moment = (time) =>
  time ? new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "";

export const day = (date) => new Date(date).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** Without its year if it is near enough to be clear. */
export function shortDay(date) {
  const days = (Date.parse(date) - Date.now()) / 86_400_000;
  const year = days > -30 && days < 270 ? undefined : "numeric";
  return new Date(date).toLocaleDateString(undefined, { year, month: "short", day: "numeric", timeZone: "UTC" });
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

let critical = [];
let models = [];
export const learn = (summary) => ({ critical, models } = summary);

/** Where failures are rare, the risk says more than the life left. */
export const goesByRisk = (part) =>
  part.flags.includes("beyond_record") || models.some((model) => model.by_risk && model.component === part.component);

/** The span that a risk is over, if it is the same for all these parts. */
export function horizonOf(parts) {
  const serving = models.filter((model) => model.horizon && parts.some((part) => part.component === model.component));
  const spans = new Set(serving.map((model) => `${number(model.horizon)} ${model.unit}`));
  return spans.size === 1 ? [...spans][0] : null;
}

/** The colour of an action, or of a kind of alert: red if it is critical, and violet if it only says "cannot tell". */
export function toneOf(kind) {
  if (Object.hasOwn(ACTIONS, kind)) return kind;
  return critical.includes(kind) ? "replace" : ["silent", "sensor"].includes(kind) ? "unknown" : "plan";
}

export const pill = (kind) => el("span", { class: `pill ${toneOf(kind)}` }, KINDS[kind] ?? capital(kind));

/** With no model nobody expects a forecast, and a wall of "Unknown" would hide the alerts. */
export const actionPill = (part) => (hasNoModel(part) ? el("span", { class: "pill" }, "No forecast") : pill(part.action));

export function raised({ forecast: { time, age, unit } }) {
  return time ? `Raised ${moment(time)}` : `Raised at age ${number(age)} ${unit}`;
}

export function acknowledgement({ acknowledged }) {
  if (!acknowledged) return null;
  const { by, note, time } = acknowledged;
  return el("p", { class: "in-hand" }, "Acknowledged", by && [" by ", el("bdi", {}, by)], time && `, ${moment(time)}`, note && [": ", el("bdi", {}, note)]);
}

/** Each with its `name`, a `label` for a list, a `text`, and whether it `explains` an unknown condition. */
export const flagsOf = ({ flags }) =>
  flags.map((name) => ({ name, label: name, text: name, ...FLAGS[name] })).filter((flag) => !flags.includes(flag.covered_by));

export const hasNoModel = (part) => part.flags.includes("no_model");

export const hasLifeLeft = (part) => part.remaining_median != null && !part.flags.includes("beyond_record");

/** `bdi` keeps a right-to-left name from reordering its neighbours. */
export const partName = ({ machine, component }) => [
  el("bdi", { class: "machine", title: machine }, machine),
  component !== "main" && el("bdi", { class: "component" }, component),
];

export function replaceWhen(part) {
  if (part.action === "replace") return "now";
  if (part.failure_probability == null) return "–";
  return part.replace_in == null ? (part.flags.includes("run_to_failure") ? "at failure" : "not due") : `in ${number(part.replace_in)} ${part.unit}`;
}
