// Adding, changing and removing a sensor.
import { get, send, url } from "./api.js";
import { field, fill, go, h, heading, link } from "./dom.js";
import { Drawing } from "./drawing.js";
import { form, removeButton, toast } from "./feedback.js";
import { livePicture } from "./live-picture.js";
import { ModelFields } from "./model-fields.js";
import { onStatus } from "./status.js";

// Each one's key, label, hint and the scale at which it is shown.
const NUMBERS = [
  ["hold", "Hold, in seconds", "How long a change must last to be an event.", 1],
  ["threshold", "Threshold, in %", "The score from which an object counts.", 100],
  ["min_confidence", "Least confidence, in %", "Under this, the state is “unknown”.", 100],
  ["budget", "Budget, in %", "The answers that may differ from the whole model's. More is faster.", 100],
];

export async function sensorForm({ camera, sensor: was }, signal) {
  const settings = await get("settings");
  const old = was ? settings.cameras[camera]?.sensors[was] : settings.cameras[camera] && {};
  if (!old) throw new Error(`There is no ${was ? `sensor named ${was}` : `camera named ${camera}`}.`);

  const name = h("input", { value: was, required: true, maxlength: 100, placeholder: "gate", autocapitalize: "none" });
  const crop = h("figure.row");
  const teachButton = h("button", { type: "submit", onclick: () => (next = "teach"), hidden: true }, "Save and teach");
  const drawing = new Drawing(old.region, old.zone, old.drawn_on, showCrop);
  const model = new ModelFields(old, settings, showModel);
  const numbers = Object.fromEntries(
    NUMBERS.map(([key, ...about]) => [key, numberField(old[key], settings.defaults[key], ...about)]),
  );
  const picture = livePicture(camera, signal, () => false);
  picture.append(drawing.layer);
  let next = "overview";
  let online = false;
  let newestCrop;

  function showModel() {
    const isDetector = model.facts?.kind === "detector";
    drawing.allowsZone = isDetector;
    teachButton.hidden = model.facts?.kind !== "classifier";
    numbers.threshold.element.hidden = !model.facts?.takes_classes;
    numbers.min_confidence.element.hidden = isDetector;
    showCrop();
  }

  function showCrop() {
    if (!model.facts || !online) return fill(crop);
    const region = drawing.region ?? [];
    const src = url("crop", { camera, ...model.query, ...(region.length && { region }), at: Date.now() });
    const caption = h(
      "figcaption.grow",
      h("strong", "What the model gets"),
      h("p.faint", `${model.facts.size.join("×")} pixels. If you cannot tell from this, nor can it.`),
    );
    const image = h("img.crop", {
      src,
      alt: "The crop that the model gets",
      onerror: () => fill(crop, h("p.note.bad", "The region does not fit in the picture.")),
    });
    newestCrop = image;
    image.addEventListener("load", () => image === newestCrop && fill(crop, image, caption));
  }

  async function save() {
    const sensor = name.value.trim();
    const applies = ({ element }) => !element.hidden || model.model.value === old.model;
    const values = Object.entries(numbers).map(([key, number]) => [key, applies(number) ? number.read() : null]);
    const zone = drawing.zone.length && model.facts?.kind !== "classifier" ? drawing.zone : null;
    const drawn_on = zone || drawing.region ? drawing.drawnOn : null;
    await send("PUT", "sensor", {
      camera,
      sensor,
      was,
      settings: { ...model.values, region: drawing.region, zone, drawn_on, ...Object.fromEntries(values) },
    });
    toast(`Saved ${sensor}.`);
    go(next, next === "teach" ? { camera, sensor } : {});
  }

  onStatus(({ cameras: { [camera]: state } }) => {
    if (state?.size) drawing.size = state.size;
    if (!state || online === state.online) return;
    online = state.online;
    showCrop();
  }, signal);

  const remove = () => send("DELETE", "sensor", { camera, sensor: was }).then(() => go("setup"));
  const tuning = h(
    "details",
    h("summary", "Fine-tuning"),
    h(
      ".stack",
      Object.values(numbers).map(({ element }) => element),
    ),
  );
  const fields = [
    h(".card.stack", field("Name", name), model.element, tuning),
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

function numberField(value, usual, label, hint, scale) {
  const shown = (number) => (number == null ? null : +(number * scale).toPrecision(10));
  const input = h("input", {
    type: "number",
    step: "any",
    min: 0,
    value: shown(value),
    placeholder: shown(usual) ?? "the model's own",
  });
  return {
    element: field(label, input, hint),
    read: () => (input.value ? +(input.value / scale).toPrecision(10) : null),
  };
}
