// Talking to the server.
import { h } from "./dom.js";

export function queryOf(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== "")).toString();
}

/** An error has the server's message, and `moved` if a recording is not in its place. */
export async function request(path, query = {}, options = {}) {
  const reply = await fetch(`api/${path}?${queryOf(query)}`, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("earbird does not answer. Is `earbird serve` still running?");
  });
  if (reply.ok) return reply;
  const said = await reply.json().catch(() => ({ error: `earbird has a fault (${reply.status}). The terminal shows more` }));
  throw Object.assign(new Error(said.error ?? said.detail), { moved: said.moved });
}

export const get = async (...given) => (await request(...given)).json();
export const remove = (path) => get(path, {}, { method: "DELETE" });

export function post(path, body = {}) {
  // With `keepalive`, a verdict arrives even if the tab is closed right after it.
  const headers = { "Content-Type": "application/json" };
  return get(path, {}, { method: "POST", headers, body: JSON.stringify(body), keepalive: true });
}

/** A `get` whose every call cancels the one before, so that a slow answer never replaces a newer one. */
export function latest() {
  let last;
  return (path, query) => {
    last?.abort();
    last = new AbortController();
    return get(path, query, { signal: last.signal });
  };
}

export async function download(path, query) {
  const reply = await request(path, query);
  const [, name] = reply.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await reply.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
