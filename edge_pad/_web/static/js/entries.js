// One entry of the history: its card in the list, and its picture at full size.
import { get, url } from "./api.js";
import { fill, h, link, problem } from "./dom.js";
import { dialog } from "./feedback.js";
import { labelButtons, teach } from "./labelling.js";
import { sensorMarks } from "./marks.js";
import { States } from "./states.js";
import { clock, duration, percent, sentence, stateChip, stateText } from "./words.js";

const NEAR_MISSES = {
  short: ({ seconds }) => `Too short: it lasted ${duration(seconds)}`,
  threshold: ({ confidence, count, seconds }) =>
    count
      ? `Under the threshold for too much of ${duration(seconds)}: ${percent(confidence)} at best`
      : `Under the threshold: ${percent(confidence)} at best`,
  zone: ({ count, seconds }) => (count ? `Outside the zone for too much of ${duration(seconds)}` : "Outside the zone"),
  unsteady: ({ seconds }) => `Seen only on and off, for ${duration(seconds)}`,
};

function chip(entry) {
  if (entry.kind === "event") return stateChip(entry.label, entry.count);
  if (entry.kind === "crossing") return h("span.chip.on", `${entry.label} ${entry.reason}`);
  if (entry.kind === "near_miss") return h("span.chip.warn", `nearly ${stateText(entry.label, entry.count || null)}`);
  return h("span.chip", "unavailable");
}

function explanation(entry) {
  if (entry.kind === "near_miss") return NEAR_MISSES[entry.reason](entry);
  if (entry.kind === "crossing") return `Crossed the line · ${entry.count} so far`;
  if (entry.kind === "gap") return `${sentence(entry.reason)} ${outageEnd(entry)}`;
  const before =
    entry.count == null ? entry.previous : entry.previous != null && stateText(entry.label, +entry.previous);
  return [
    before ? `Was ${before}` : "First state",
    entry.count !== 0 && entry.label !== "unknown" && `${percent(entry.confidence)} sure`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function outageEnd({ time, ended }) {
  return ended ? `Until ${clock(ended)}, for ${duration(ended - time)}.` : "";
}

export function entryCard(entry) {
  const src = url("history/picture", { id: entry.id, small: 1 });
  return h(
    "button.entry",
    { onclick: () => showEntry(entry) },
    entry.marks ? h("img.thumb", { src, alt: "", loading: "lazy" }) : h("span.thumb"),
    h(
      "span",
      chip(entry),
      h("span", explanation(entry)),
      h("span.faint", `${clock(entry.time)} · ${entry.sensor} on ${entry.camera}${entry.has_clip ? " · ▶ clip" : ""}`),
    ),
  );
}

function showEntry(entry) {
  const { camera, sensor, marks } = entry;
  dialog("", `${sensor} on ${camera}, ${clock(entry.time)}`, (close) => {
    const correction = h(".stack.tight");
    if (marks && entry.count == null) offerCorrection(entry, correction, close);
    const view = h("div", marks && picture(entry));
    return [
      view,
      h(".row", chip(entry), explanation(entry)),
      entry.has_clip > 0 && clipButtons(entry, view),
      correction,
    ];
  });
}

/** The clip is as the camera encoded it, and not every browser plays H.265. */
function clipButtons({ id, camera, sensor, time }, view) {
  const src = url("history/clip", { id });
  const onerror = () => fill(view, problem("The clip cannot be played here. Download it, if it is still kept."));
  const play = () => fill(view, h("video", { src, controls: true, autoplay: true, playsinline: true, onerror }));
  const download = `${camera} ${sensor} ${new Date(time * 1000).toLocaleString("sv").replaceAll(":", "-")}.mp4`;
  return h(".row", h("button", { onclick: play }, "Play the clip"), h("a.button", { href: src, download }, "Download"));
}

function picture({ id, marks }) {
  const image = h("img", { src: url("history/picture", { id }), alt: "The picture at that moment" });
  const element = h(".picture", image, h(".layer.marks", sensorMarks(marks, marks.size)));
  element.style.setProperty("--shape", marks.size.join(" / "));
  return element;
}

async function offerCorrection({ id, camera, sensor }, place, close) {
  const course = await get("teaching", { camera, sensor }).catch(() => null); // the sensor may be gone
  if (!course) return;
  const states = new States({ camera, sensor }, course);
  const correct = (label) => {
    close();
    teach({ camera, sensor }, `history:${id}`, label, states.areOwnWith(label));
  };
  const more = h("a", { href: link("teach", { camera, sensor }) }, "Teach it other states");
  const buttons = labelButtons(states.all.length ? states.all : course.states, correct);
  fill(place, h("h3", "Wrong? Say what it was"), buttons, more);
}
