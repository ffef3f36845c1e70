// Everything on the page is built from nodes, never from markup, so a name can only ever be text.

// These characters would reverse the text around them, so they are spelt out.
const OVERRIDES = /[\u202a-\u202e\u2066-\u2069]/g;
export const plain = (text) => text.replace(OVERRIDES, (one) => `\\u${one.charCodeAt(0).toString(16)}`);

const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (typeof child === "string" ? plain(child) : child));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...nodes(children));
  return node;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const byKey = (host, key) => [...host.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key);

/** Redraws only when `data` has changed, and keeps the keyboard's focus on the control with the same `data-key`. */
export function show(host, data, build) {
  const text = JSON.stringify(data);
  if (host.shown === text) return;
  host.shown = text;
  const focused = host.contains(document.activeElement) && document.activeElement;
  host.replaceChildren(...nodes([build()]));
  if (!focused) return;
  byKey(host, focused.dataset.key)?.focus({ preventScroll: true });
  if (host.contains(document.activeElement)) return;
  host.tabIndex = -1; // the control has gone, and Tab should go on from here
  host.focus({ preventScroll: true });
}
