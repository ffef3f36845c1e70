// Figures and codes as people read them.

import { el } from "./dom.js";

export const ACTIONS = { replace: "Replace", plan: "Plan", unknown: "Unknown", run: "Run" };
const KINDS = { ...ACTIONS, silent: "Silent", sensor: "Sensor" };

export const FLAGS = {
  age_assumed: "No installation is on record, so the age is assumed.",
  assumed: "The model's lifetimes were assumed, not fitted.",
  extrapolated: "The forecast reaches past the oldest age seen in training.",
  unseen_category: "An attribute has a value that training never saw.",
  missing_attribute: "An attribute that the model uses is missing.",
  missing_signal: "A signal that the model uses has no usable value.",
  sensor_fault: "A sensor is faulty, and its values are left out.",
  unfamiliar: "The inputs are unlike any in training.",
  stale: "The machine has stopped reporting.",
  idle: "The machine is not running, so the part does not age.",
  no_meter: "The model's unit needs a meter, and the machine sends none.",
  run_to_failure: "No planned replacement is cheaper than running to failure.",
  model_error: "The model gave no usable curve for this part.",
};

const format = (options) => new Intl.NumberFormat("en", options).format;
const whole = format({ maximumFractionDigits: 0 });
const compact = format({ notation: "compact", maximumSignificantDigits: 3 });
const fine = format({ notation: "compact", maximumSignificantDigits: 4 });
export const precise = format({ maximumSignificantDigits: 6 });
const short = format({ maximumSignificantDigits: 3 });

export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-3)) return value.toExponential(1);
  return size >= 1e6 ? compact(value) : size >= 100 ? whole(value) : short(value);
}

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

export const pill = (kind) => el("span", { class: `pill ${kind}` }, KINDS[kind]);

/** `bdi` keeps a right-to-left name from reordering its neighbours. */
export const partName = ({ machine, component }) => [
  el("bdi", { class: "machine", title: machine }, machine),
  component !== "main" && el("bdi", { class: "component" }, component),
];

export function replaceWhen(part) {
  if (part.action === "replace") return "now";
  if (part.action === "unknown") return "–";
  return part.replace_in == null ? "at failure" : `in ${number(part.replace_in)} ${part.unit}`;
}
