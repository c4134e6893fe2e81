// Numbers, times and states in words.
import { h } from "./dom.js";

export const percent = (share, digits = 0) => `${+(100 * share).toFixed(digits)}%`;
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

/** The time of day, with the date unless it is today's. */
export function clock(seconds, precise = true) {
  const date = new Date(seconds * 1000);
  const day = date.toDateString() === new Date().toDateString() ? {} : { day: "numeric", month: "short" };
  return date.toLocaleString([], {
    ...day,
    hour: "numeric",
    minute: "2-digit",
    second: precise ? "2-digit" : undefined,
  });
}

/** `count` is null for a classifier, whose label is its state. */
export function stateText(label, count) {
  if (count == null || count === 1) return label;
  return count ? `${label} × ${count}` : `no ${label}`;
}

export function stateChip(label, count) {
  const tone = count === 0 ? "" : count == null && label === "unknown" ? ".warn" : ".on";
  return h(`span.chip${tone}`, stateText(label, count));
}

const MOST_ABSENT = 3; // more watched classes than this are summed up as "nothing"

/** A sensor's state: a label, or a count for each watched class. */
export function stateChips({ state, available, error, loading }, online) {
  if (error && !available) return h("span.chip.bad", "not running");
  if (loading) return h("span.chip", "loading the model");
  if (!online) return h("span.chip", "unavailable");
  if (!available) return h("span.chip", "deciding");
  if (typeof state === "string") return stateChip(state);
  const counts = Object.entries(state ?? {});
  const shown = counts.length > MOST_ABSENT ? counts.filter(([, count]) => count) : counts;
  return shown.length ? shown.map(([label, count]) => stateChip(label, count)) : h("span.chip", "nothing");
}
