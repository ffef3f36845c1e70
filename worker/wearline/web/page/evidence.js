// A machine's kept history: each signal over this life and earlier ones, and the timeline below them.

import { undoButton } from "./actions.js";
import { get } from "./api.js";
import { el } from "./dom.js";
import { plot } from "./plot.js";
import { RESOLUTIONS, acknowledgement, capital, measured, moment, number, pill, precise, toneOf } from "./words.js";

const FRESH = 10_000; // milliseconds for which a history is reused
const POINTS = 400;
const PLOTS = 3; // shown until others are chosen
const ENTRIES = 5; // of the timeline, until all are asked for

let key = null; // of the part on show
let choices; // what the viewer has chosen for that part
let loaded = {};

const choose = (changes) => {
  choices = { ...choices, ...changes };
  dispatchEvent(new Event("stale"));
};

addEventListener("recorded", () => (loaded = {}));

/** The history to draw. `version` changes when it must not be reused. */
export async function loadEvidence(machine, component, version) {
  if (key !== `${machine}\n${component}`) {
    key = `${machine}\n${component}`;
    choices = { range: null, span: {}, axis: null, signals: null, departure: false, everything: false };
    loaded = {};
  }
  const { span } = choices;
  const question = JSON.stringify([key, span, version]);
  if (loaded.question !== question || Date.now() > loaded.expires) {
    const history = await get("history/", { name: machine, component, points: POINTS, ...span });
    // A machine that has only just begun to report gains its first points within seconds.
    const young = !Object.values(history?.signals ?? {}).some((points) => points.length > 20);
    loaded = { question, history, expires: Date.now() + (young ? 0 : FRESH), at: Date.now() };
  }
  const history = loaded.history && { ...loaded.history, axis: choices.axis ?? loaded.history.axis };
  return { history, stamp: [loaded.at, choices] };
}

const place = (history, entry) => (history.axis === "time" ? Date.parse(entry.time) / 1000 : entry.position);

/** Shows a `range` of the axis, whose end may be null, and asks for the finer points of the times that it covers. */
function zoom(history, range) {
  const points = Object.values(history.signals).flat().filter((point) => point.time);
  const times = (wanted) => points.filter((point) => wanted(place(history, point))).map((point) => Date.parse(point.time) / 1000);
  const [before, after] = [times((x) => x < range?.[0]), times((x) => x > (range?.[1] ?? Infinity))];
  const span = {
    since: before.length ? before.reduce((a, b) => Math.max(a, b)) : range?.[0] >= choices.range?.[0] && choices.span.since,
    until: after.length ? after.reduce((a, b) => Math.min(a, b)) : range?.[1] != null && choices.span.until,
  };
  choose({ range, span });
}

export function signals(history, part) {
  const names = Object.keys(history.signals);
  if (!names.length && !choices.range) return null;
  const shown = choices.signals ?? telling(names, history, part);
  const toggle = (name) => choose({ signals: shown.includes(name) ? shown.filter((one) => one !== name) : [...shown, name] });
  const chip = (name) =>
    el("button", { class: "chip", "aria-pressed": String(shown.includes(name)), "data-key": `signal ${name}`, onclick: () => toggle(name) }, name);
  return [
    el("div", { class: "heading" }, el("h3", {}, "Signals"), zoomButtons(history, part)),
    names.length > PLOTS && el("div", { class: "chips" }, names.map(chip)),
    names.length > 0 && legend(history),
    names.length === 0 && el("p", { class: "muted" }, "No readings are kept from this span."),
    shown.filter((name) => names.includes(name)).map((name) => signalPlot(name, history, part)),
  ];
}

const hasNormal = (points) => points.some((point) => point.normal_low != null);

/** Where load moves a signal more than wear does, only its departure from normal shows the wear. */
function legend(history) {
  const normal = Object.values(history.signals).some(hasNormal);
  const entry = (style, text) => el("span", {}, el("i", { class: style }), text);
  const onchange = ({ target }) => choose({ departure: target.checked });
  return el("p", { class: "legend" },
    entry("mean", "mean and extremes"),
    normal && entry("normal", "normal"),
    history.alerts.length > 0 && entry("pin", "alert"),
    normal && el("label", {}, el("input", { type: "checkbox", checked: choices.departure, "data-key": "departure", onchange }), "Subtract normal"));
}

/** First the signals that an alert or a reason names, then those with limits, then the model's sensors. */
function telling(names, history, part) {
  const open = history.alerts.filter((alert) => !alert.resolution).reverse();
  const mention = (alert, name) => alert.summary.toLowerCase().indexOf(` ${name.toLowerCase()} `);
  const named = (alert) => names.filter((name) => mention(alert, name) >= 0).sort((a, b) => mention(alert, a) - mention(alert, b));
  const wanted = [
    ...open.flatMap(named),
    ...(part?.reasons ?? []).map((one) => one.signal),
    ...Object.keys(history.limits),
    ...names.filter((name) => hasNormal(history.signals[name])),
  ];
  const kept = wanted.map((one) => names.find((name) => name.toLowerCase() === one.toLowerCase())).filter(Boolean);
  return [...new Set([...kept, ...names])].slice(0, PLOTS);
}

/** Buttons as well as dragging, for a phone and a keyboard. */
function zoomButtons(history, part) {
  const button = (title, onclick, key = title) => el("button", { class: "chip", "data-key": key, onclick }, title);
  const ends = Object.values(history.signals).flatMap((points) => [points[0], points.at(-1)]);
  const xs = ends.map((point) => place(history, point));
  const [axis, title] = history.axis === "time" ? ["position", "By usage"] : ["time", "By date"];
  const [from, to] = choices.range ?? [Math.min(...xs), Math.max(...xs)];
  const renewal = history.events.findLast((one) => one.component === part?.component && !one.retracted && one.kind !== "inspected");
  const start = renewal && place(history, renewal);
  return el("div", { class: "chips" },
    choices.range && button("All", () => zoom(history, null)),
    Number.isFinite(start) && button("This life", () => zoom(history, [start, null])),
    xs.length > 0 && button("Zoom in", () => zoom(history, [(from + (to ?? Math.max(...xs))) / 2, choices.range ? to : null])),
    ends.every((point) => point.time) && button(title, () => choose({ axis, range: null, span: {} }), "axis"));
}

function signalPlot(name, history, part) {
  const points = history.signals[name];
  const departure = choices.departure && hasNormal(points);
  const origin = (point) => (!departure ? 0 : point.normal_low == null ? NaN : (point.normal_low + point.normal_high) / 2);
  const column = (field) => points.map((point) => (point[field] ?? NaN) - origin(point)).map((y) => (Number.isNaN(y) ? null : y));
  const [y, low, high] = ["mean", "low", "high"].map(column);
  const x = points.map((point) => place(history, point));
  const marks = marksOf(history, part);
  const last = Math.max(x.at(-1), ...marks.map((mark) => mark.x).filter((at) => at - x.at(-1) < x.at(-1) - x[0]));
  const [from, to] = [choices.range?.[0] ?? x[0], choices.range?.[1] ?? last];
  const { alarm_above: above, alarm_below: below } = (!departure && history.limits[name]) || {};
  const margin = history.axis === "time" ? 3600 : 1; // around a lone point
  return plot(`signal ${name}`, {
    title: departure ? `${name}, less normal` : name,
    caption: `${history.axis === "time" ? "" : "by the machine's usage; "}${choices.span.until ? "ends at" : "latest"} ${measured(y.at(-1))}`,
    height: 140,
    time: history.axis === "time",
    x,
    y,
    low,
    high,
    usualLow: column("normal_low"),
    usualHigh: column("normal_high"),
    levels: [above, below].filter((y) => y != null).map((y) => ({ y, label: `limit ${precise(y)}` })),
    marks,
    range: to > from ? [from, to] : [from - margin, from + margin],
    onZoom: (range) => zoom(history, range),
    say(k) {
      const { time, age } = points[k];
      const extremes = low[k] < high[k] ? ` (${measured(low[k])} to ${measured(high[k])})` : "";
      return `${measured(y[k])}${extremes}${age == null ? "" : ` at age ${number(age)}`}${time ? `, ${moment(time)}` : ""}`;
    },
  });
}

/** Events first and the newest first, since a label gives way to those before it. */
function marksOf(history, part) {
  const ours = (entries) => entries.filter((one) => !one.retracted && (!part || one.component === part.component)).reverse();
  const mark = (entry, style) => ({ x: place(history, entry), label: entry.kind, ...style });
  const marks = [
    ...ours(history.events).map((one) => mark(one, { tone: "muted" })),
    ...ours(history.alerts).map((one) => mark(one, { tone: toneOf(one.kind), pin: true })),
  ];
  return marks.filter(({ x }) => Number.isFinite(x));
}

/** Every part's events and alerts, newest first. */
export function timeline(history, unit) {
  const entries = [...history.alerts, ...history.events];
  if (!entries.length) return null;
  const order = (a, b) => Date.parse(a.time ?? a.received) - Date.parse(b.time ?? b.received) || a.position - b.position || 0;
  entries.sort(order).reverse();
  const named = new Set(entries.map((one) => one.component)).size > 1;
  const latest = new Map(history.events.filter((one) => !one.retracted).map((one) => [one.component, one]));
  const item = (entry) =>
    el("li", { class: entry.retracted && "retracted" },
      el("div", { class: "headline" },
        entry.id ? pill(entry.kind) : el("b", {}, capital(entry.kind)),
        named && el("bdi", { class: "component" }, entry.component),
        entry.mode && el("bdi", {}, entry.mode),
        entry.retracted && el("span", { class: "muted" }, "taken back"),
        latest.get(entry.component) === entry && undoButton(entry),
        el("small", {}, [moment(entry.time), entry.age > 0 && `age ${number(entry.age)} ${named ? "" : unit}`].filter(Boolean).join(" · "))),
      entry.id ? alertLines(entry) : (entry.by || entry.note) && el("p", {}, entry.by && [el("bdi", {}, entry.by), entry.note && ": "], el("bdi", {}, entry.note)));
  const more = !choices.everything && entries.length > ENTRIES;
  return [
    el("h3", {}, "Timeline"),
    el("ol", { class: "timeline" }, (more ? entries.slice(0, ENTRIES) : entries).map(item)),
    more && el("button", { class: "button", "data-key": "everything", onclick: () => choose({ everything: true }) }, `Show all ${entries.length}`),
  ];
}

function alertLines(alert) {
  const ending = alert.resolution && `Closed ${moment(alert.resolved_time)}: ${RESOLUTIONS[alert.resolution] ?? alert.resolution}.`;
  return [el("p", {}, alert.summary), acknowledgement(alert), el("p", { class: "muted" }, ending || "Still open.")];
}
