// A line's crossings in each hour, as bars: "in" above the axis, and "out" below it.
import { get } from "./api.js";
import { h } from "./dom.js";
import { clock, percent } from "./words.js";

const HOUR = 3600;
const FEWEST_HOURS = 6;
const MOST_NUMBERED = 24; // hours; narrower bars have no room for their numbers
const WAYS = ["in", "out"];

const sum = (rows) => rows.reduce((total, { count }) => total + count, 0);
const going = (rows, way) => rows.filter(({ direction }) => direction === way);

/** For the whole hours, on this browser's clock, that cover the timeline. */
export async function crossingsByHour(who, { start, end }) {
  const last = new Date(end * 1000).setMinutes(0, 0, 0) / 1000;
  const length = Math.max(Math.round((end - start) / HOUR), FEWEST_HOURS);
  const starts = Array.from({ length }, (_, at) => last - (length - 1 - at) * HOUR);
  const rows = await get("crossings", { ...who, hours: (end - starts[0]) / HOUR, end }).catch(() => null);
  if (!rows) return null;
  const hours = starts.map((from) => rows.filter(({ quarter }) => quarter >= from && quarter < from + HOUR));
  const most = Math.max(1, ...hours.flatMap((own) => WAYS.map((way) => sum(going(own, way)))));

  const bar = (own, way, colour) => {
    const count = sum(going(own, way));
    const number = length <= MOST_NUMBERED && count > 0 && h("span", count);
    return h(`.${way}`, number, h(`.colour-${colour}`, { style: { height: percent((0.7 * count) / most, 1) } }));
  };
  const column = (own, at) => {
    const title = `From ${clock(starts[at], false)}: ${inWords(own)}`;
    return h(
      "div",
      { role: "img", "aria-label": title, title },
      WAYS.map((way, colour) => bar(own, way, colour)),
    );
  };
  const ticks = [starts[0], starts[length >> 1], last + HOUR].map((time) => h("span", clock(time, false)));
  const legend = WAYS.map((way, colour) => h("span", h(`span.swatch.colour-${colour}`), way));
  return h(
    "section.card.stack.tight",
    { "aria-label": `Crossings of ${who.sensor}` },
    h(
      ".row.spread",
      h("div", h("strong", who.sensor), h("span.faint", ` on ${who.camera}: crossings in each hour`)),
      h(".row.faint", legend),
    ),
    h(".hours", hours.map(column)),
    h("div", h(".axis.faint", ticks)),
    h("p", inWords(rows)),
  );
}

function inWords(rows) {
  const labels = [...new Set(rows.map(({ label }) => label))];
  const counts = (label) => WAYS.map((way) => `${sum(going(rows, way).filter((row) => row.label === label))} ${way}`);
  return labels.map((label) => `${label} ${counts(label).join(", ")}`).join(" · ") || "No crossings";
}
