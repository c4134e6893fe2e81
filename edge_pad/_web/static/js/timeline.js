// Each sensor's states over time, as a lane of coloured spans.
// Where they are too many to tell apart, each is a column whose height is its state's share of that time.
import { h } from "./dom.js";
import { currentStatus } from "./status.js";
import { clock, percent, stateText } from "./words.js";

const COLOURS = 6; // as many as views.css has
const LEAST_SECONDS = 120; // a young history is stretched over the width, but no further than this
const MOST_IN_LEGEND = 6;

/** A tap on a lane calls `onPick` with the lane and that moment. */
export function timeline({ start: asked, end, lanes }, onPick) {
  const start = Math.max(asked, Math.min(end - LEAST_SECONDS, ...lanes.map(({ spans }) => spans[0].start)));
  const share = (seconds) => `${(100 * seconds) / (end - start)}%`;
  const isNow = currentStatus().time - end < LEAST_SECONDS;
  const ticks = [start, (start + end) / 2].map((time) => h("span", clock(time, false)));
  return [lanes.map(lane), h(".lane", h(".axis.faint", ticks, h("span", isNow ? "now" : clock(end, false))))];

  function lane(one) {
    const { camera, sensor, subject, spans } = one;
    const text = ({ state }) => (state == null ? "unavailable" : subject == null ? state : stateText(subject, state));
    const isCalm = ({ state }) => state === 0 || state === "unknown";
    const lively = [...new Set(spans.filter((span) => span.state && !isCalm(span)).map(text))].sort();
    const colour = (span) =>
      span.state == null ? "outage" : isCalm(span) ? "calm" : `colour-${lively.indexOf(text(span)) % COLOURS}`;
    const legend = [...new Map(spans.map((span) => [text(span), colour(span)]))].sort().slice(0, MOST_IN_LEGEND);
    const stacked = new Map(); // how much of each column is filled, from below
    const bar = (span) => {
      const style = { left: `min(${share(span.start - start)}, 100% - 2px)`, width: share(span.end - span.start) };
      let title = `${text(span)}, from ${clock(span.start)} to ${clock(span.end)}`;
      if (span.share && !isCalm(span)) {
        const below = stacked.get(span.start) ?? 0;
        if (span.state == null) style.top = 0;
        else stacked.set(span.start, below + span.share);
        Object.assign(style, { bottom: percent(below, 2), height: percent(span.share, 2) });
      }
      if (span.share) title += `: ${percent(span.share, 1)} of the time`;
      return h(`.${colour(span)}`, { style, title });
    };
    const layer = (span) => (isCalm(span) ? 0 : span.state == null ? 2 : 1); // a short outage must not be covered
    const bars = spans
      .toSorted((one, other) => layer(one) - layer(other) || text(one).localeCompare(text(other)))
      .map(bar);
    const onclick = ({ clientX, currentTarget }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      onPick(one, start + ((clientX - left + 4) / width) * (end - start));
    };
    return h(
      ".lane",
      h("div", h("strong", sensor), h("span.faint", ` on ${camera}`)),
      h(
        ".track",
        { role: "img", "aria-label": `Timeline of ${sensor}: ${legend.map(([name]) => name).join(", ")}`, onclick },
        bars,
      ),
      h(
        ".row.faint",
        legend.map(([name, shade]) => h("span", h(`span.swatch.${shade}`), name)),
        spans[0].share && h("span", "(the height is the share of the time)"),
      ),
    );
  }
}
