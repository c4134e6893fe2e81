// Numbers, times and states in words.
import { h } from "./dom.js";

export const percent = (share, digits = 0) => `${+(100 * share).toFixed(digits)}%`;
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text[0].toUpperCase() + inPageTerms(text).slice(1) + (/[.?]$/.test(text) ? "" : ".");

// The service's messages name the flags of `watch`. These are the page's fields for them.
const FIELDS = {
  classes: "Class to watch for",
  count: "Count them",
  family: "Detector family",
  labels: "Class names",
  line: "Line",
  mean: "Pixel range",
  "min-confidence": "Least confidence",
  moving: "Only what moves",
  region: "Region",
  std: "Pixel range",
  threshold: "Threshold",
  budget: "Budget",
  tiles: "Look for far objects",
  zone: "Zone",
};
const FLAG = new RegExp(`--(${Object.keys(FIELDS).join("|")})(?![\\w-])( FILE)?`, "g");

export const inPageTerms = (text) =>
  text
    .replace(/ Give [\w ]+ in the pixels of the whole frame.*/, "")
    .replace(/^between is/, "“Only between” takes")
    .replace("--mean and --std", "--mean")
    .replace(FLAG, (_, key) => `“${FIELDS[key]}”`);

export function duration(seconds) {
  if (seconds < 100) return `${+seconds.toFixed(seconds < 20 ? 1 : 0)} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${+(seconds / 3600).toFixed(1)} hours` : `${Math.round(seconds / 86_400)} days`;
}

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
export function stateChips({ state, totals, available, error, loading }, online) {
  if (error && !available) return h("span.chip.bad", "not running");
  if (loading) return h("span.chip", "loading the model");
  if (!online) return h("span.chip", "unavailable");
  if (!available) return h("span.chip", "deciding");
  if (typeof state === "string") return stateChip(state);
  const counts = Object.entries(state ?? {});
  const shown = counts.length > MOST_ABSENT ? counts.filter(([, count]) => count) : counts;
  const chips = [...shown.map(([label, count]) => stateChip(label, count)), totalChips(totals)].flat();
  return chips.length ? chips : h("span.chip", "nothing");
}

/** The crossings of a line so far, of all its classes together. */
function totalChips(totals) {
  const classes = Object.entries(totals ?? {});
  const chip = (way) => {
    const title = classes
      .map(([label, own]) => own[way] > 0 && `${label}: ${own[way]}`)
      .filter(Boolean)
      .join(", ");
    return h("span.chip.on", { title }, `${classes.reduce((sum, [, own]) => sum + own[way], 0)} ${way}`);
  };
  return classes.length ? [chip("in"), chip("out")] : [];
}
