// What the model expects of a part: its remaining life so far, its survival curve and the cost of replacing it.

import { el } from "./dom.js";
import { plot } from "./plot.js";
import { number, percent } from "./words.js";

export function outlook(part) {
  if (!part.history || part.action === "unknown") return null;
  return [remainingLife(part), el("div", { class: "paired" }, part.survival && survival(part), part.cost && cost(part))];
}

function remainingLife({ history: { age, low, median, high }, unit, flags }) {
  if (median.filter((value) => value != null).length < 2 || flags.includes("beyond_record")) return null;
  return plot("remaining life", {
    title: "Remaining life, with its 5–95% band",
    caption: `age, in ${unit}`,
    height: 170,
    fromZero: true,
    x: age,
    y: median,
    low,
    high,
    dot: { x: age.at(-1), y: median.at(-1) },
    say: (k) => `At age ${number(age[k])}: ${number(median[k])} ${unit} left (${number(low[k])} to ${number(high[k])})`,
  });
}

function survival({ survival: { ahead, probability }, policy, unit }) {
  return plot("survival", {
    title: "Survival",
    caption: `${unit} from now`,
    height: 155,
    fromZero: true,
    x: ahead,
    y: probability,
    marks: [{ x: policy.horizon, label: "horizon" }],
    yLabel: (share) => `${Math.round(100 * share)}%`,
    say: (k) => `${percent(probability[k])} to last ${number(ahead[k])} ${unit}`,
  });
}

/** Nothing can be done within the lead time, so the advice need not be the curve's lowest point. */
function cost({ cost: { ahead, expected }, policy, unit, action, replace_in: due }) {
  const best = action === "replace" ? policy.lead_time : due;
  const advice =
    action !== "replace" ? (due == null ? "never is cheapest" : `best in ${number(due)}`) : best > 0 ? `the soonest is ${number(best)}` : "due now";
  const place = best == null ? -1 : ahead.findIndex((x) => x >= best * 0.99999);
  return plot("cost", {
    title: "Expected cost of replacing",
    caption: `${unit} from now; ${advice}`,
    height: 155,
    x: ahead,
    y: expected,
    marks: policy.lead_time > 0 ? [{ x: policy.lead_time, label: "lead time", shaded: true }] : [],
    dot: { x: ahead[place], y: expected[place] },
    say: (k) => `In ${number(ahead[k])} ${unit}: ${number(expected[k])} (a failure: ${number(policy.failure_cost)})`,
  });
}
