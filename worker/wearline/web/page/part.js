// The right half of the page: one part's forecast and what lies behind it.

import { chart } from "./chart.js";
import { el } from "./dom.js";
import { link } from "./view.js";
import { FLAGS, day, moment, number, partName, percent, pill, precise, replaceWhen } from "./words.js";

const GAP = 20; // between two charts side by side, as in part.css
const back = () => el("a", { class: "back", href: link({ machine: "", component: "" }) }, "← Fleet");
const section = (title, ...content) => el("section", {}, el("h3", {}, title), content);

export const missing = (name) => [
  back(),
  el("p", { class: "empty" }, "No machine named ", el("bdi", { class: "machine" }, name), " is in service."),
];

export function detail(machine, part, width) {
  const ours = machine.alerts.filter((alert) => alert.component === part.component || alert.kind === "silent");
  const alerts = ours.filter(({ kind }) => kind !== "plan" || part.action !== "replace");
  const [attributes, unknown] = [Object.entries(machine.attributes), part.action === "unknown"];
  return [
    back(),
    el("header", {}, el("h2", {}, partName(part)), pill(part.action), part.time && el("small", {}, `as of ${moment(part.time)}`)),
    machine.components.length > 1 && siblings(machine, part),
    unknown && el("p", { class: "note unknown" }, "This part's condition is unknown. Do not rely on the figures below."),
    figures(part),
    alerts.map((alert) =>
      el("p", { class: `note ${alert.kind}` }, el("b", {}, `Alert at age ${number(alert.forecast.age)}: `), alert.summary)),
    part.flags.length > 0 && el("ul", { class: "flags" }, part.flags.map((flag) => el("li", {}, FLAGS[flag] ?? flag))),
    part.history ? charts(part, width) : el("p", { class: "empty" }, "This worker has no model that can explain this part."),
    part.signals?.length > 0 && [!unknown && section("Reasons", reasons(part)), section("Latest values", signals(part))],
    attributes.length > 0 &&
      section("Attributes", el("dl", { class: "pairs" }, attributes.map(([name, value]) => pair(name, String(value))))),
  ];
}

const pair = (name, value, style) => el("div", { class: style }, el("dt", {}, name), el("dd", {}, value));

function siblings(machine, part) {
  const byName = [...machine.components].sort((a, b) => a.component.localeCompare(b.component));
  return el("nav", { class: "siblings", "aria-label": "Components" }, byName.map(({ component, action }) => {
    const href = link({ machine: part.machine, component });
    const attributes = { class: `button ${action}`, href, "aria-current": component === part.component };
    return el("a", { ...attributes, "data-key": component }, component);
  }));
}

function figures(part) {
  const { unit, policy } = part;
  const figure = (name, value, hint) => pair(name, [el("strong", {}, value), el("small", {}, hint)]);
  const amount = (value) => [number(value), el("span", {}, ` ${unit}`)];
  const dated = part.replace_date && ["plan", "run"].includes(part.action);
  const lead = part.action === "replace" && policy?.lead_time > 0 && `lead time ${number(policy.lead_time)} ${unit}`;
  return el(
    "dl",
    { class: `figures ${part.action}` },
    figure("Life left", amount(part.remaining_median), `${number(part.remaining_low)} to ${number(part.remaining_high)}`),
    figure("Risk", percent(part.failure_probability), `within ${policy ? `${number(policy.horizon)} ${unit}` : "the horizon"}`),
    figure("Replace", dated ? amount(part.replace_in) : replaceWhen(part), dated ? `around ${day(part.replace_date)}` : lead),
    figure("Age", amount(part.age), `hazard ${number(part.hazard)}`),
  );
}

function charts(part, width) {
  const paired = width >= 460;
  const size = { width: paired ? (width - GAP) / 2 : width, height: 165 };
  return [
    history(part, { width, height: 185 }),
    part.survival && el("div", { class: paired ? "charts paired" : "charts" }, survival(part, size), cost(part, size)),
  ];
}

function history({ history: past, unit }, size) {
  const points = past.age.map((x, k) => ({ x, y: past.median[k], low: past.low[k], high: past.high[k] }));
  if (points.length < 2) return el("p", { class: "muted" }, "The remaining-life history appears as this part ages.");
  return chart({
    title: "Remaining life, with its 5–95% band",
    axis: `age, in ${unit}`,
    points,
    dot: points.at(-1).y != null && points.at(-1),
    say: (p) => `At age ${number(p.x)}: ${number(p.y)} ${unit} left (${number(p.low)} to ${number(p.high)})`,
    ...size,
  });
}

function survival({ survival: curve, policy, unit }, size) {
  return chart({
    title: "Survival",
    axis: `${unit} from now`,
    points: curve.ahead.map((x, k) => ({ x, y: curve.probability[k] })),
    mark: { x: policy.horizon, label: "horizon" },
    yLabel: (share) => `${Math.round(100 * share)}%`,
    say: (p) => `${percent(p.y)} to last ${number(p.x)} ${unit}`,
    ...size,
  });
}

function cost({ cost: curve, policy, unit, replace_in: best }, size) {
  const points = curve.ahead.map((x, k) => ({ x, y: curve.expected[k] }));
  return chart({
    title: "Expected cost of replacing",
    axis: `${unit} from now; ${best == null ? "never is cheapest" : `cheapest at ${number(best)}`}`,
    points,
    mark: { x: policy.lead_time, label: "lead time", shaded: true },
    dot: points.find((point) => point.x === best),
    fromZero: false,
    say: (p) => `In ${number(p.x)} ${unit}: ${number(p.y)} (a failure: ${number(policy.failure_cost)})`,
    ...size,
  });
}

function reasons({ reasons: found, unit }) {
  if (!found.length) return el("p", { class: "muted" }, "No signal has drifted in a way that shortens this part's life.");
  return el("ul", { class: "reasons" }, found.map(({ signal, drift, life_lost: lost }) =>
    el("li", {},
      el("span", {}, el("bdi", { class: "machine" }, signal), ` ${drift > 0 ? "up" : "down"} ${number(Math.abs(drift))} since early life`),
      el("span", { class: "range" }, el("i", { style: { width: `${(100 * lost) / found[0].life_lost}%` } })),
      el("span", { class: "figure" }, `costs ${number(lost)} ${unit}`))));
}

function signals(part) {
  return el("dl", { class: "pairs" }, part.signals.map(({ signal, value, fault }) =>
    pair(signal, fault ?? (value == null ? "–" : precise(value)), fault && "faulty")));
}
