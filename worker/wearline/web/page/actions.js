// Acknowledging alerts and recording events. The form is a dialog, so that no refresh can disturb what is typed.

import { post } from "./api.js";
import { byId, el } from "./dom.js";
import { moment } from "./words.js";

const EVENTS = {
  replaced: "Replaced before it failed",
  failed: "Failed, and was repaired",
  inspected: "Inspected, and in good order",
  installed: "Installed",
  retired: "Retired: the whole machine",
};

let writing = "off"; // as the summary has it
let clockAhead = 0; // milliseconds by which the worker's clock leads this browser's
let token = ""; // kept only while the page is open
let name = "";

export function follow(summary) {
  writing = summary.writing;
  clockAhead = Date.parse(summary.time) - Date.now();
}

const button = (title, key, onclick, style = "button") =>
  writing !== "off" && el("button", { class: style, "data-key": key, onclick }, title);

export const acknowledgeButton = (alert) =>
  !alert.acknowledged && button("Acknowledge", `acknowledge ${alert.id}`, () => acknowledge(alert));

export const recordButton = (part, modes) => button("Record an event", "record", () => record(part, modes));

export const undoButton = (event) => button("Undo", `undo ${event.component}`, () => undo(event), "chip");

const field = (title, control) => el("label", {}, el("span", {}, title), control);
const input = (name, attributes = {}) => el("input", { name, maxlength: 256, autocomplete: "off", ...attributes });
const signature = (required) => [
  field("Your name", input("by", { value: name, required, autocomplete: "name" })),
  field("Note", el("textarea", { name: "note", rows: 2, maxlength: 1000 })),
];
const partOf = ({ machine, component }) => (!component || component === "main" ? machine : `the ${component} of ${machine}`);

function acknowledge(alert) {
  const hint = el("p", { class: "muted" }, "The alert stays open, and others see that it is in hand.");
  ask(`Acknowledge the ${alert.kind} alert of ${partOf(alert)}`, "Acknowledge", [hint, signature(true)], async ({ by, note }) => {
    const reply = await post(`alerts/${encodeURIComponent(alert.id)}/acknowledge`, { by, note }, token);
    const first = reply.alert.acknowledged?.by;
    return worded(reply, first && first !== by ? `${first} had already acknowledged it.` : "Acknowledged.");
  });
}

/** A machine that is not in service has no `component`, and can only be installed. */
function record(part, modes = []) {
  const kinds = Object.entries(EVENTS).filter(([kind]) => part.component || kind === "installed");
  const mode = field("How it failed", input("mode", { list: "modes" }));
  mode.hidden = true;
  const onchange = ({ target }) => (mode.hidden = target.value !== "failed");
  const fields = [
    field("What happened", el("select", { name: "event", onchange }, kinds.map(([value, text]) => el("option", { value }, text)))),
    mode,
    el("datalist", { id: "modes" }, modes.map((value) => el("option", { value }))),
    el("div", { class: "paired" },
      field("When, if not now", input("time", { type: "datetime-local" })),
      field("Meter then, if known", input("meter", { type: "number", min: 0, step: "any" }))),
    signature(false),
  ];
  let now; // fixed at the first try, so that a second is a repeat of the same event
  ask(`Record an event for ${partOf(part)}`, "Record", fields, async (typed) => {
    now ??= Date.now() + clockAhead;
    const event = {
      ...typed,
      machine: part.machine,
      component: typed.event === "retired" ? undefined : part.component,
      mode: typed.event === "failed" ? typed.mode : undefined,
      meter: typed.meter && Number(typed.meter),
      time: new Date(typed.time ?? now).toISOString(),
    };
    const reply = await post("events", event, token);
    const done = `${reply.outcome === "applied" ? "Recorded" : "Already recorded"}: ${partOf(event)} ${event.event}.`;
    return [worded(reply, done), undoButton({ ...event, kind: event.event })];
  });
}

function undo({ machine, component, kind, time, meter }) {
  const what = `${partOf({ machine, component })} ${kind}, ${time ? moment(time) : `at meter ${meter}`}`;
  const fields = el("p", {}, `This takes back the event: ${what}.`);
  ask("Undo an event", "Undo", fields, async () => {
    const event = { machine, component: kind === "retired" ? undefined : component, event: "retracted", ...(time ? { time } : { meter }) };
    return worded(await post("events", event, token), `Taken back: ${what}.`);
  });
}

const worded = (reply, done) =>
  reply.outcome === "forwarded" ? `Stored in Kafka, but not yet confirmed: ${reply.reason}.` : done;

/** Opens the form. `send` gets the fields that were filled in, and returns what to say once it has succeeded. */
function ask(title, verb, fields, send) {
  const dialog = byId("dialog");
  const problem = el("p", { class: "note replace", role: "alert", hidden: true });
  const submit = el("button", { class: "button primary" }, verb);

  async function onsubmit(event) {
    event.preventDefault();
    const filled = [...new FormData(event.target)].map(([key, value]) => [key, value.trim()]).filter(([, value]) => value);
    const { token: typedToken = token, ...typed } = Object.fromEntries(filled);
    [token, name] = [typedToken, typed.by ?? name];
    [submit.disabled, problem.hidden] = [true, true];
    try {
      const done = await send(typed);
      if (submit.isConnected) dialog.close();
      notify(done);
    } catch (error) {
      const text = error.status ? `${error.message}.` : `Not confirmed: ${error.message}. It is safe to send again.`;
      problem.replaceChildren(el("span", {}, text[0].toUpperCase() + text.slice(1)));
      problem.hidden = false;
      if (!dialog.open || !submit.isConnected) notify(`${title}: ${text}`);
    }
    submit.disabled = false;
    dispatchEvent(new Event("recorded"));
    dispatchEvent(new Event("stale"));
  }

  const cancel = el("button", { class: "button", type: "button", onclick: () => dialog.close() }, "Cancel");
  const secret = writing === "needs_token" && field("Operator token", input("token", { type: "password", required: true }));
  if (secret) secret.lastChild.value = token;
  dialog.replaceChildren(el("form", { onsubmit }, el("h2", { id: "question" }, title), fields, secret, problem, el("footer", {}, cancel, submit)));
  dialog.showModal();
}

let fading;
function notify(content) {
  byId("notice").replaceChildren(el("p", { class: "card" }, content));
  clearTimeout(fading);
  fading = setTimeout(() => byId("notice").replaceChildren(), 12_000);
}
