// Requests to the worker.

import { api } from "./view.js";

const PATIENCE = 60_000; // milliseconds

async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE) }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (body && response.ok) return body;
  throw Object.assign(new Error(body?.error ?? "the worker does not answer"), { status: body && response.status });
}

/** Null for what does not exist. */
export const get = (path, values) =>
  ask(api(path, values)).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export function post(path, body, token) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  return ask(api(path), { method: "POST", headers, body: JSON.stringify(body) });
}
