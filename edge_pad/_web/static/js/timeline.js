// Each sensor's states over time, as a lane of coloured spans.
import { h } from "./dom.js";
import { clock, stateText } from "./words.js";

const COLOURS = 6; // as many as views.css has
const LEAST_SECONDS = 120; // a young history is stretched over the width, but no further than this
const MOST_IN_LEGEND = 6;

/** A tap on a lane calls `onPick` with the lane and that moment. */
export function timeline({ start: asked, end, lanes }, onPick) {
  const start = Math.max(asked, Math.min(end - LEAST_SECONDS, ...lanes.map(({ spans }) => spans[0].start)));
  const share = (seconds) => `${(100 * seconds) / (end - start)}%`;
  const ticks = [start, (start + end) / 2].map((time) => h("span", clock(time, false)));
  return [lanes.map(lane), h(".lane", h(".axis.faint", ticks, h("span", "now")))];

  function lane(one) {
    const { camera, sensor, subject, spans } = one;
    const text = ({ state }) => (subject == null ? state : stateText(subject, state));
    const isCalm = ({ state }) => state === 0 || state === "unknown";
    const lively = [...new Set(spans.filter((span) => !isCalm(span)).map(text))].sort();
    const colour = (span) => (isCalm(span) ? "calm" : `colour-${lively.indexOf(text(span)) % COLOURS}`);
    const legend = [...new Map(spans.map((span) => [text(span), colour(span)]))].sort().slice(0, MOST_IN_LEGEND);
    const bars = [...spans.filter(isCalm), ...spans.filter((span) => !isCalm(span))].map((span) => {
      const style = { left: share(span.start - start), width: share(span.end - span.start) };
      return h(`.${colour(span)}`, { style, title: `${text(span)}, from ${clock(span.start)} to ${clock(span.end)}` });
    });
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
      ),
    );
  }
}
