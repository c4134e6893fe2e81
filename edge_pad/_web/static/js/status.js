// The service's present state, fetched once for all that show it.
import { get, repeat } from "./api.js";

const PAUSE_MS = 300; // an event should be on the page within a second
const PATIENCE_MS = 8000;
const listeners = new Set();
let latest = null;

export function onStatus(listener, signal) {
  if (signal?.aborted) return;
  listeners.add(listener);
  signal?.addEventListener("abort", () => listeners.delete(listener));
  if (latest) listener(latest);
}

export async function refreshStatus() {
  latest = await get("status", {}, PATIENCE_MS);
  listeners.forEach((listener) => listener(latest));
}

export const followStatus = (onFailure, signal) => repeat(() => refreshStatus().catch(onFailure), PAUSE_MS, signal);
export const currentStatus = () => latest;
