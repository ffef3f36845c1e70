// What is on show lives in the URL's fragment, so that any view can be bookmarked or sent.

const NAMES = ["tab", "action", "search", "cursor", "machine", "component"];

export function query(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
}

export function view() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(NAMES.map((name) => [name, given.get(name) ?? ""]));
}

export const link = (changes) => `#${query({ ...view(), ...changes })}`;

/** Relative, for a proxy that serves the page under a prefix; and without any password that the page's URL had. */
export const api = (path, values = {}) => new URL(`api/${path}?${query(values)}`, location.origin + location.pathname);
