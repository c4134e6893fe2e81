// Overview: each camera's live picture, and each sensor's state and cost.
import { get, repeat } from "./api.js";
import { empty, fill, h, heading, link, redraw } from "./dom.js";
import { livePicture } from "./live-picture.js";
import { onStatus } from "./status.js";
import { clock, percent, sentence, stateChips } from "./words.js";

const OTHERS_MS = 10_000; // each time costs a run of the model
const MOST_OTHERS = 3;

export function overviewPage(_query, signal) {
  const summary = h(".row");
  const cameras = h(".cameras");
  let cards = new AbortController();
  signal.addEventListener("abort", () => cards.abort());

  onStatus((status) => {
    const names = Object.entries(status.cameras).map(([name, camera]) => [name, Object.keys(camera.sensors)]);
    redraw(summary, [percent(status.load), status.mqtt], ([load, mqtt]) => [
      h("span.chip", { title: "All that edge-pad does, decoding and this page included" }, `Load ${load} of a core`),
      mqtt && h(`span.chip.${mqtt.connected ? "on" : "bad"}`, mqtt.connected ? "MQTT connected" : "MQTT down"),
    ]);
    redraw(cameras, names, () => {
      cards.abort();
      cards = new AbortController();
      return names.length ? names.map(([name, sensors]) => cameraCard(name, sensors, cards.signal)) : welcome();
    });
  }, signal);
  return h(".stack", heading("Overview", summary), cameras);
}

export function welcome() {
  const steps = [
    "Add a camera.",
    "Give it a sensor: a model, and the part of the picture to look at.",
    "Watch for people or cars, or teach it states of your own, such as open and closed.",
  ];
  const add = h("a.button.primary", { href: link("setup/camera") }, "Add a camera");
  return empty(
    "No cameras yet",
    h(
      "ol.steps",
      steps.map((step) => h("li", step)),
    ),
    add,
  );
}

function cameraCard(camera, sensors, signal) {
  const facts = h(".row");
  const work = h("div");
  onStatus(({ cameras: { [camera]: state } }) => {
    if (!state) return;
    redraw(work, state.online && shares(state), (rows) => rows && figureList(rows));
    redraw(
      facts,
      [state.online, state.error, state.size, +state.fps.toPrecision(state.fps < 9.5 ? 1 : 2)],
      ([online, error, size, fps]) => [
        online && size && h("span.faint", size.join("×"), fps > 0 && ` · ${fps} a second`),
        online ? h("span.chip.on", "live") : h(`span.chip${error ? ".bad" : ""}`, error ? "down" : "connecting"),
        error && h("a", { href: link("setup/camera", { camera }) }, "Change"),
      ],
    );
  }, signal);
  return h(
    "section.card.stack.tight",
    { "aria-label": camera },
    h(".row.spread", h("h2", camera), facts),
    livePicture(camera, signal),
    work,
    sensors.map((sensor) => sensorRow(camera, sensor, signal)),
    !sensors.length && h("a.button.primary", { href: link("setup/sensor", { camera }) }, "Add a sensor"),
  );
}

function sensorRow(camera, sensor, signal) {
  const chips = h(".row", { "aria-live": "polite" });
  const since = h("span.faint");
  const details = h("div");
  onStatus(({ cameras: { [camera]: owner } }) => {
    const state = owner?.sensors[sensor];
    if (!state) return;
    const running = state.available;
    redraw(chips, [state.state, state.totals, running, state.error, state.loading, owner.online], () =>
      stateChips(state, owner.online),
    );
    redraw(since, running && lastChange(state), (time) => time && `since ${clock(time)}`);
    redraw(details, [state.error, running && figures(state)], ([error, rows]) => [
      error &&
        h("p.note.bad", sentence(error), " ", h("a", { href: link("setup/sensor", { camera, sensor }) }, "Change")),
      rows && figureList(rows),
    ]);
  }, signal);
  const name = h("h3", h("a", { href: link("history", { camera, sensor }), title: "Show its history" }, sensor));
  return h(
    ".item.stack.tight",
    { role: "group", "aria-label": sensor },
    h(".row.spread", name, h(".row", since, chips)),
    otherSightings(camera, sensor, signal),
    details,
  );
}

/** Where a sensor sees nothing that it watches, its model may take that for something else. */
function otherSightings(camera, sensor, signal) {
  const element = h("div");
  let seesNothing = false;
  let due = 0;
  onStatus(({ cameras: { [camera]: owner } }) => {
    const { available, labels, state, totals } = owner?.sensors[sensor] ?? {};
    const counts = [...Object.values(state ?? {}), ...Object.values(totals ?? {}).flatMap(Object.values)];
    seesNothing = available && labels.length > 0 && !counts.some(Boolean);
    if (!seesNothing) fill(element);
  }, signal);

  async function look() {
    const place = element.parentElement?.getBoundingClientRect();
    if (!seesNothing || Date.now() < due || !place || place.bottom < 0 || place.top > innerHeight) return;
    const others = Object.entries(await get("others", { camera, sensor }).catch(() => ({})));
    const names = others.slice(0, MOST_OTHERS).map(([label, confidence]) => `${label} ${percent(confidence)}`);
    fill(element, seesNothing && names.length > 0 && h("p.faint", `The model also sees: ${names.join(", ")}`));
    due = Date.now() + OTHERS_MS;
  }

  repeat(look, 500, signal);
  return element;
}

function figureList(rows) {
  return h(
    "dl.figures",
    rows.map(([name, value, title]) => h("div", { title }, h("dt", name), h("dd", value))),
  );
}

function shares({ decoded }) {
  return [["Decoded", `${percent(decoded)} of frames`, "While nothing happens, the other frames are not even decoded"]];
}

/** A detector has a time for each class. */
function lastChange({ since }) {
  return typeof since === "number" ? since : Math.max(0, ...Object.values(since ?? {})) || null;
}

function figures({ load, speed_up: speedUp, changed, budget, model_share: share }) {
  return [
    [
      "Model runs on",
      `${percent(share)} of frames`,
      "Of those that it looks at. The others get the last answer again.",
    ],
    ["Load", percent(load, 1), "The share of one core that its answers take"],
    ["Speed-up", `${speedUp.toFixed(1)}×`, "Against running the whole model on every frame"],
    [
      "Changed",
      `${percent(changed, 1)} of ${percent(budget, 1)} allowed`,
      "An estimate of the answers that differ from the whole model's",
    ],
  ];
}
