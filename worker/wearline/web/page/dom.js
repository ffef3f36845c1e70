// Everything on the page is built from nodes, never from markup, so a name can only ever be text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

/** Redraws only when `data` has changed, and keeps the keyboard's focus on the same link. */
export function show(host, data, build) {
  const text = JSON.stringify(data);
  if (host.shown === text) return;
  host.shown = text;
  const focused = host.contains(document.activeElement) && document.activeElement.dataset.key;
  host.replaceChildren();
  fill(host, {}, [build()]);
  if (focused) {
    [...host.querySelectorAll("[data-key]")].find((node) => node.dataset.key === focused)?.focus({ preventScroll: true });
  }
}
