// The left half of the page: counts, tabs, and a page of one list.

import { el } from "./dom.js";
import { alerts, parts, rejected } from "./rows.js";
import { trackRecord } from "./track.js";
import { api, link } from "./view.js";
import { ACTIONS, number } from "./words.js";

export const PAGE = 25;
const HINTS = { replace: "order now", plan: "due soon", unknown: "cannot tell", run: "nothing to do" };

export const total = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

// By tab. `ask` has parameters for the API's `path`, and `none` is shown in place of an empty list.
export const LISTS = new Map([
  ["", {
    title: "Parts",
    count: (summary) => total(summary.parts),
    path: "machines",
    ask: { alerts: true },
    draw: parts,
    none: "No machine has reported yet. Each appears here with its first reading.",
  }],
  ["alerts", { title: "Alerts", count: (summary) => total(summary.alerts), path: "alerts", draw: alerts, none: "No alert is open." }],
  ["record", {
    title: "Track record",
    path: "track-record",
    draw: trackRecord,
    none: "No failure is on record, and no inspection has found an alert needless.",
  }],
  ["rejected", {
    title: "Rejected",
    count: (summary) => summary.rejected,
    path: "rejected",
    ask: { group: true },
    draw: rejected,
    none: "No message has been rejected.",
  }],
]);

/** In place of the counts by action, which would all be "unknown". */
function firstSteps({ models }) {
  const command = (text) => el("code", {}, text);
  const learnt = models.some((model) => model.normal);
  return el("div", { class: "card first-steps" },
    el("b", {}, learnt ? "This model knows normal behaviour, and cannot yet forecast life." : "No model is loaded, so nothing is forecast."),
    el("p", { class: "muted" },
      `Wearline keeps each machine's history, and alerts on ${learnt ? "changes, " : ""}alarm limits and silence. `,
      learnt ? "Record each failure here. After a few, run " : "Record each repair here. After a few weeks, run ",
      command("wearline export"), " and ", command("wearline train"), "."));
}

export function tiles(summary, view) {
  if (!summary.models.some((model) => model.horizon)) return firstSteps(summary);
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
  return [...LISTS].map(([tab, { title, count }]) =>
    el(
      "a",
      { href: link({ tab, cursor: "", action: "" }), "aria-current": view.tab === tab, "data-key": title },
      title,
      count && el("span", { class: "count" }, number(count(summary))),
    ),
  );
}

export function list(page, view, shown) {
  const { draw, none } = LISTS.get(view.tab);
  if (page.items.length) return draw(page, shown);
  const empty = el("p", { class: "empty" }, view.search || view.action || page.total ? "Nothing matches." : none);
  return [page.components && draw(page, shown), empty];
}

/** A cursor is a position, followed by the id of the order that the first page had. */
export function pager(page, view) {
  const start = parseInt(view.cursor) || 0;
  const earlier = Math.max(Math.min(start, page.total) - PAGE, 0);
  const step = (title, cursor) =>
    el("a", { class: "button", href: cursor != null && link({ cursor }), "data-key": title }, title);
  const download = api("machines.csv", { search: view.search, action: view.action });
  return [
    page.items.length > 0 &&
      el("span", { class: "muted" }, `${number(start + 1)}–${number(start + page.items.length)} of ${number(page.total)}`),
    (start > 0 || page.next) && [
      step("Previous", start ? earlier && view.cursor.replace(/^\d+/, earlier) : null),
      step("Next", page.next),
    ],
    !view.tab && page.total > 0 && el("a", { class: "button download", href: download, "data-key": "csv" }, "Download CSV"),
  ];
}
