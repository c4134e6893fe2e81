// Requests to the service.
import { inPageTerms } from "./words.js";

const PATIENCE_MS = 120_000; // a board can take a minute to convert a large model

export const url = (path, query = {}) => `api/${path}?${new URLSearchParams(query)}`;
export const get = async (path, query, patience) => (await request(url(path, query), {}, patience)).json();

export async function send(method, path, body = {}) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`api/${path}`, options)).json();
}

/** Throws an Error whose message is fit to show, and whose `status` is 0 if no answer came. */
export async function request(address, options = {}, patience = PATIENCE_MS) {
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(patience) }).catch(() => {
    throw Object.assign(new Error("edge-pad does not answer. Is it still running?"), { status: 0 });
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The request failed (${response.status}).` }));
  throw Object.assign(new Error(inPageTerms(error)), { status: response.status });
}

/** Runs `step` again and again, with a pause between, until `signal` aborts. A hidden page asks for nothing. */
export async function repeat(step, pauseMs, signal) {
  while (!signal?.aborted) {
    if (document.hidden)
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    else await step().then(() => new Promise((wake) => setTimeout(wake, pauseMs)));
  }
}
