// The track record: how the alerts have done against what then happened.

import { el } from "./dom.js";
import { partLink } from "./rows.js";
import { moment, number } from "./words.js";

const OUTCOMES = { warned: ["run", "Warned of"], missed: ["replace", "Missed"], needless: ["plan", "Needless alert"] };

export function trackRecord(page, shown) {
  const entry = (item, place) => {
    const [tone, title] = OUTCOMES[item.outcome];
    return el("li", {},
      el("div", { class: "headline" },
        el("span", { class: `pill ${tone}` }, title), partLink(item, shown, place), el("small", {}, moment(item.time))),
      el("p", {}, story(item)));
  };
  return [page.components.map((one) => totals(one, page.components.length > 1)), el("ul", { class: "entries" }, page.items.map(entry))];
}

function story({ outcome, kind, mode, warning, unit }) {
  if (outcome === "needless") return `An inspection after a ${kind} alert found the part in good order.`;
  const failed = mode ? ["It failed (", el("bdi", {}, mode), ")"] : "It failed";
  if (outcome === "missed") return [failed, " with no alert open."];
  return [failed, warning == null ? "" : ` ${number(warning)} ${unit}`, ` after a ${kind} alert.`];
}

function totals(record, named) {
  const figure = (name, value, hint) => el("div", {}, el("dt", {}, name), el("dd", {}, el("strong", {}, number(value)), el("small", {}, hint)));
  const { median_warning: warning } = record;
  return el("section", { class: "totals" },
    named && el("h3", {}, record.component),
    el("dl", { class: "figures" },
      figure("Failures", record.failures, record.predicted != null && `${record.predicted.toFixed(1)} predicted${record.observed < record.failures ? `, against ${record.observed}` : ""}`),
      figure("Warned of", record.warned, warning != null && `median ${number(warning)} ${record.unit} ahead`),
      figure("Missed", record.missed),
      figure("Needless alerts", record.needless, "by inspection")));
}
