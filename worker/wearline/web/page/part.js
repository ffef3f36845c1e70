// The right half of the page: one part's forecast, its alerts and what lies behind them.

import { acknowledgeButton, recordButton } from "./actions.js";
import { el } from "./dom.js";
import { link } from "./view.js";
import {
  acknowledgement, actionPill, day, flagsOf, hasLifeLeft, hasNoModel, horizonOf, measured, moment, number, partName, percent, precise, raised, replaceWhen, toneOf,
} from "./words.js";

const back = () => el("a", { class: "back", href: link({ machine: "", component: "" }), "data-key": "back" }, "← Fleet");
const section = (title, ...content) => el("section", {}, el("h3", {}, title), content);
const pair = (name, value, style) => el("div", { class: style }, el("dt", {}, name), el("dd", {}, value));

/** A machine that is `known` from its history has been retired, and can be brought back. */
export const missing = (name, known) => [
  back(),
  el("p", { class: "empty" }, "No machine named ", el("bdi", { class: "machine" }, name), " is in service."),
  known && el("div", {}, recordButton({ machine: name })),
];

/** `modes` are the ways in which the machine has failed before. */
export function standing(machine, part, modes) {
  // Silence and limits concern the whole machine.
  const alerts = machine.alerts.filter((alert) => alert.component === part.component || ["silent", "limit"].includes(alert.kind));
  const unknown = part.action === "unknown";
  // A finding says more exactly what is missing.
  const flags = flagsOf(part).filter((flag) => flag.name !== "missing_signal" || !part.findings?.length);
  const isCause = (flag) => unknown && !hasNoModel(part) && flag.explains;
  const isNote = (flag) => !isCause(flag) && !alerts.some((alert) => alert.kind === flag.name);
  const bullets = (texts) => texts.length > 0 && el("ul", { class: "flags" }, texts.map((text) => el("li", {}, text)));
  const causes = [...flags.filter(isCause).map((flag) => flag.text), ...(part.findings ?? [])];
  return [
    back(),
    el("header", {},
      el("h2", {}, partName(part)),
      actionPill(part),
      part.time && el("small", {}, `as of ${moment(part.time)}`),
      recordButton(part, modes)),
    machine.components.length > 1 && siblings(machine, part),
    causes.length > 0 &&
      el("div", { class: "note cause unknown" }, el("b", {}, unknown ? "This part's condition is unknown." : "Its input is in doubt."), bullets(causes)),
    figures(part),
    alerts.map((alert) =>
      el("div", { class: `note alert ${toneOf(alert.kind)}` },
        el("div", {}, el("p", {}, el("b", {}, `${raised(alert)}: `), alert.summary), acknowledgement(alert)),
        acknowledgeButton(alert))),
    bullets(flags.filter(isNote).map((flag) => flag.text)),
    part.reasons?.length > 0 && !unknown && section("Reasons", reasons(part)),
  ];
}

export function particulars(machine, part) {
  const attributes = Object.entries(part.attributes ?? machine.attributes ?? {});
  const value = ({ signal, value, fault }) => pair(signal, fault ?? (value == null ? "–" : precise(value)), fault && "faulty");
  return [
    part.signals?.length > 0 && section("Latest values", el("dl", { class: "pairs" }, part.signals.map(value))),
    attributes.length > 0 &&
      section("Attributes", el("dl", { class: "pairs" }, attributes.map(([name, text]) => pair(name, String(text))))),
  ];
}

function siblings(machine, part) {
  const byName = [...machine.components].sort((a, b) => a.component.localeCompare(b.component));
  return el("nav", { class: "siblings", "aria-label": "Components" }, byName.map(({ component, action }) => {
    const href = link({ machine: part.machine, component });
    const attributes = { class: `button ${action}`, href, "aria-current": component === part.component };
    return el("a", { ...attributes, "data-key": `part ${component}` }, component);
  }));
}

function figures(part) {
  const { unit, policy } = part;
  const figure = (name, value, hint) => pair(name, [el("strong", {}, value), el("small", {}, hint)]);
  const amount = (value) => [number(value), el("span", {}, ` ${unit}`)];
  const age = figure("Age", amount(part.age), part.hazard != null && `hazard ${number(part.hazard)}`);
  if (part.failure_probability == null) return el("dl", { class: "figures" }, age);
  const ahead = part.action !== "replace" && part.replace_in != null;
  const lead = part.action === "replace" && policy?.lead_time > 0 && `lead time ${number(policy.lead_time)} ${unit}`;
  return el(
    "dl",
    { class: "figures" },
    hasLifeLeft(part)
      ? figure("Life left", amount(part.remaining_median), `${number(part.remaining_low)} to ${number(part.remaining_high)}`)
      : figure("Life left", "–", "cannot be told"),
    figure("Risk", percent(part.failure_probability), `within ${policy ? `${number(policy.horizon)} ${unit}` : (horizonOf([part]) ?? "the horizon")}`),
    figure(ahead ? "Replace in" : "Replace", ahead ? amount(part.replace_in) : replaceWhen(part), ahead ? part.replace_date && `around ${day(part.replace_date)}` : lead),
    age,
  );
}

function reasons(part) {
  return el("ul", { class: "reasons" }, part.reasons.map((reason) =>
    el("li", {},
      el("span", {}, el("bdi", { class: "machine" }, reason.signal), ` ${behaviour(reason)}`),
      hasLifeLeft(part) && el("span", { class: "figure muted" }, `costs ${number(reason.life_lost)} ${part.unit}`))));
}

function behaviour({ drift, value, fleet_low: low, fleet_high: high }) {
  const shown = high - low < Math.abs(high) / 20 ? measured : number; // a narrow range needs more digits
  const usual = low === high ? shown(low) : `${shown(low)} to ${shown(high)}`;
  const level = value != null && `is ${shown(value)}${low == null ? "" : ` (fleet: ${usual})`}`;
  const change = drift && `${drift > 0 ? "up" : "down"} ${number(Math.abs(drift))} since early life`;
  return [level, change].filter(Boolean).join(", ");
}
