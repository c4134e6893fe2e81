// Adding, changing and removing a sensor.
import { get, send, url } from "./api.js";
import { field, fill, go, h, heading, isEdited, link, tick } from "./dom.js";
import { Drawing } from "./drawing.js";
import { form, removeButton, toast } from "./feedback.js";
import { livePicture } from "./live-picture.js";
import { messageFields } from "./message-fields.js";
import { ModelFields } from "./model-fields.js";
import { onStatus } from "./status.js";

const DAY = 86_400;
const PERCENT = { scale: 100, unit: "%" };
// A number's `range` is in the unit that the page shows.
const NUMBERS = {
  come: { name: "Hold when something comes", hint: "How long a change must last to be an event.", range: [0, DAY] },
  go: { name: "Hold when it goes", hint: "How long it must be gone. Empty, it is the same as above.", range: [0, DAY] },
  threshold: { name: "Threshold", hint: "The score from which an object counts.", range: [1, 99], ...PERCENT },
  min_confidence: {
    name: "Least confidence",
    hint: "Under this, the state is “unknown”.",
    range: [0, 100],
    ...PERCENT,
  },
  budget: {
    name: "Budget",
    hint: "The answers that may differ from the whole model's. More is faster.",
    range: [0, 99],
    ...PERCENT,
  },
};
// What only a detector can do.
const SWITCHES = {
  count: "Count them, and not only say whether there is one",
  tiles: "Look for far objects too, in parts of the picture",
  moving: "Only what moves: ignore what is parked",
};
const WITH_TILES = "For far objects, it also gets parts of the picture, each at this size.";
const WITHOUT_TILES = "If you cannot tell from this, nor can it.";
const FAR_FROM = 3; // times the model's size; in so large a frame, it misses what is far away

export async function sensorForm({ camera, sensor: was }, signal) {
  const settings = await get("settings");
  const old = was ? settings.cameras[camera]?.sensors[was] : settings.cameras[camera] && {};
  if (!old) throw new Error(`There is no ${was ? `sensor named ${was}` : `camera named ${camera}`}.`);

  const name = h("input", { value: was, required: true, maxlength: 100, placeholder: "gate", autocapitalize: "none" });
  const crop = h("figure.row");
  const teachButton = h("button", { type: "submit", onclick: () => (next = "teach"), hidden: true }, "Save and teach");
  const drawing = new Drawing(old, showCrop);
  const model = new ModelFields(old, settings, showModel);
  const [come, going] = [old.hold].flat();
  const [given, usual] = [
    { ...old, come, go: going },
    { ...settings.defaults, come: settings.defaults.hold, go: "" },
  ];
  const numbers = mapValues(NUMBERS, (about, key) => numberField(given[key], usual[key], about));
  const switches = mapValues(SWITCHES, (label, key) => switchField(old[key], label));
  const clips = switchField(old.clips, "Keep a video clip of each arrival");
  clips.element.hidden = false;
  const messages = messageFields({ camera, sensor: was }, old);
  const picture = livePicture(camera, signal, () => false);
  picture.append(drawing.layer);
  let next = "overview";
  let online = false;
  let newestCrop, frameSize, hasChosenTiles;
  switches.tiles.input.addEventListener("change", () => {
    hasChosenTiles = true;
    showCrop();
  });

  function showModel() {
    const isDetector = model.facts?.kind === "detector";
    drawing.isDetector = isDetector;
    for (const { element } of Object.values(switches)) element.hidden = !isDetector;
    teachButton.hidden = model.facts?.kind !== "classifier";
    numbers.threshold.element.hidden = !model.facts?.takes_classes;
    numbers.go.element.hidden = !model.facts?.takes_classes;
    numbers.min_confidence.element.hidden = isDetector;
    suggestTiles();
    showCrop();
  }

  function suggestTiles() {
    if (was || hasChosenTiles || !frameSize || !model.facts) return;
    switches.tiles.input.checked = Math.max(...frameSize) >= FAR_FROM * Math.max(...model.facts.size);
  }

  function showCrop() {
    if (!model.facts || !online) return fill(crop);
    const region = drawing.shapes.region ?? [];
    const src = url("crop", { camera, ...model.query, ...(region.length && { region }), at: Date.now() });
    const caption = h(
      "figcaption.grow",
      h("strong", "What the model gets"),
      h(
        "p.faint",
        `${model.facts.size.join("×")} pixels. ${switches.tiles.input.checked && !switches.tiles.element.hidden ? WITH_TILES : WITHOUT_TILES}`,
      ),
    );
    const image = h("img.crop", {
      src,
      alt: "The crop that the model gets",
      onerror: () => fill(crop, h("p.note.bad", "The region does not fit in the picture.")),
    });
    newestCrop = image;
    image.addEventListener("load", () => image === newestCrop && fill(crop, image, caption));
  }

  /** Only what the user has changed, so that a change from elsewhere stays. What another model lacks is cleared. */
  function changes() {
    const isLost = ({ element }) => model.isAnother && element.hidden;
    const read = (one) => (isLost(one) ? null : one.read());
    const edited = Object.entries({ ...numbers, ...switches, clips }).filter(
      ([, one]) => isLost(one) || isEdited(one.input),
    );
    const { come, go, ...values } = Object.fromEntries(edited.map(([key, one]) => [key, read(one)]));
    if (come !== undefined || go !== undefined) {
      const holds = [read(numbers.come), read(numbers.go)];
      values.hold = holds[1] == null ? holds[0] : [holds[0] ?? usual.come, holds[1]];
    }
    const lost = model.isAnother && model.facts && model.facts.kind !== "detector" ? { zone: null, line: null } : {};
    return { ...model.changes, ...drawing.changes, ...messages.changes, ...lost, ...values };
  }

  async function save() {
    await model.opened;
    const sensor = name.value.trim();
    await send("PUT", "sensor", { camera, sensor, was, settings: changes() });
    toast(`Saved ${sensor}.`);
    go(next, next === "teach" ? { camera, sensor } : {});
  }

  onStatus(({ cameras: { [camera]: state } }) => {
    if (state?.size) drawing.size = frameSize = state.size;
    suggestTiles();
    if (!state || online === state.online) return;
    online = state.online;
    showCrop();
  }, signal);

  const remove = () => send("DELETE", "sensor", { camera, sensor: was }).then(() => go("setup"));
  const elements = (controls) => Object.values(controls).map(({ element }) => element);
  const tuning = h("details", h("summary", "Fine-tuning"), h(".stack", elements(numbers)));
  const fields = [
    h(
      ".card.stack",
      field("Name", name),
      model.element,
      h("div", elements(switches), clips.element),
      tuning,
      messages.element,
    ),
    h(".card.stack", h("h2", "Where to look"), picture, drawing.controls, crop),
  ];
  const buttons = [
    h("button.primary", { onclick: () => (next = "overview") }, "Save"),
    teachButton,
    h("a.button", { href: link("setup") }, "Cancel"),
    h(".grow"),
    was && removeButton(was, "Its history and lessons stay.", remove),
  ];
  const title = heading(
    was ? `Sensor ${was}, on ${camera}` : `Add a sensor to ${camera}`,
    h("a.button.quiet", { href: link("setup/camera", { camera }) }, "Change the camera"),
  );
  return h(".stack", title, form(".beside", save, fields, buttons));
}

function mapValues(object, make) {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, make(value, key)]));
}

function numberField(value, usual, { name, hint, range: [least, most], scale = 1, unit = "seconds" }) {
  const shown = (number) => number && +(number * scale).toPrecision(10);
  const placeholder = shown(usual) ?? "the model's own";
  const input = h("input", { type: "number", step: "any", value: shown(value), placeholder });
  function read() {
    if (input.valueAsNumber < least || input.valueAsNumber > most) {
      input.closest("details").open = true;
      throw new Error(`“${name}” must be from ${least} to ${most}${unit === "%" ? "" : " "}${unit}.`);
    }
    return input.value ? +(input.value / scale).toPrecision(10) : null;
  }
  return { element: field(`${name}, in ${unit}`, input, hint), input, read };
}

function switchField(value, label) {
  const input = h("input", { type: "checkbox", checked: value });
  return { element: Object.assign(tick(label, input), { hidden: true }), input, read: () => input.checked };
}
