// Drawing a region and a zone on a picture, by mouse, finger or keyboard. Both are in the frame's own pixels.
import { field, fill, h } from "./dom.js";
import { place, regionMark, zoneMark } from "./marks.js";

const LEAST_SIDE = 8; // pixels; a smaller drag was a tap
const SNAP = 0.025; // of the picture; a zone that just misses the edge would miss all who are cut off by it
const STEP = 0.01; // of the picture, for each press of an arrow key
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HINTS = {
  region: "Drag a rectangle around what matters. The model sees only that part. Arrow keys move a chosen corner.",
  zone: "Tap the corners of the ground that matters: an object counts only if it stands there. Delete removes a chosen corner.",
};

export class Drawing {
  layer = h(".layer.drawing", { onpointerdown: (event) => this.#press(event) });
  controls = h(".stack.tight");
  #shapes = h(".layer.marks");
  #handles = h("div");
  #numbers = ["Left", "Top", "Width", "Height"].map((name) => [
    name,
    h("input", { type: "number", min: 0, onchange: () => this.#typed() }),
  ]);
  #tool = "region";
  #allowsZone = false;
  #size = null;

  constructor(region, zone, drawnOn, onChange) {
    Object.assign(this, { region: region ?? null, zone: zone ?? [], drawnOn: drawnOn ?? null, onChange });
    fill(this.layer, this.#shapes, this.#handles);
    this.#drawAll();
  }

  set size(size) {
    if (String(size) === String(this.#size)) return;
    const from = this.drawnOn ?? size;
    const scaled = (numbers) => numbers.map((value, at) => Math.floor((value * size[at % 2]) / from[at % 2]));
    this.region &&= scaled(this.region);
    this.zone = this.zone.map(scaled);
    this.#size = this.drawnOn = size;
    this.#drawAll();
  }

  set allowsZone(allowed) {
    this.#allowsZone = allowed;
    if (!allowed) this.#tool = "region";
    this.#drawAll();
  }

  /** The points that can be dragged: a zone's corners, or two opposite ones of the region. */
  get #points() {
    if (this.#tool === "zone") return this.zone;
    const [x, y, width, height] = this.region ?? [];
    return this.region
      ? [
          [x, y],
          [x + width, y + height],
        ]
      : [];
  }

  set #points(points) {
    const inside = points.map((point) =>
      point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.#size[axis]))),
    );
    if (this.#tool === "zone") this.zone = inside;
    else {
      const [[x0, y0], [x1, y1]] = inside;
      const region = [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
      if (Math.min(region[2], region[3]) >= LEAST_SIDE) this.region = region;
    }
    this.#drawShapes();
  }

  #press(event) {
    if (!this.#size || event.button) return;
    const frame = this.layer.getBoundingClientRect();
    const snapped = (share, axis) => (share < SNAP ? 0 : share > 1 - SNAP ? 1 : share) * this.#size[axis];
    const at = ({ clientX, clientY }) =>
      [(clientX - frame.left) / frame.width, (clientY - frame.top) / frame.height].map(snapped);
    let points = this.#points;
    let index = [...this.#handles.children].indexOf(event.target);
    if (index < 0) {
      points = this.#tool === "zone" ? [...points, at(event)] : [at(event), at(event)];
      index = points.length - 1;
      this.#points = points;
    }
    this.layer.setPointerCapture(event.pointerId);
    this.layer.onpointermove = (move) => (this.#points = points.with(index, at(move)));
    this.layer.onlostpointercapture = () => {
      this.layer.onpointermove = null;
      this.onChange();
    };
  }

  #key(event, index) {
    const points = this.#points;
    if (ARROWS[event.key]) {
      this.#points = points.with(
        index,
        points[index].map((value, axis) => value + ARROWS[event.key][axis] * Math.ceil(STEP * this.#size[axis])),
      );
    } else if (this.#tool === "zone" && ["Delete", "Backspace"].includes(event.key)) {
      this.#points = points.toSpliced(index, 1);
      this.#handles.lastChild?.focus();
    } else return;
    event.preventDefault();
    this.onChange();
  }

  #typed() {
    const numbers = this.#numbers.map(([, input]) => input.valueAsNumber);
    if (numbers.every(Number.isNaN)) this.region = null;
    else if (numbers.some(Number.isNaN)) return;
    else this.region = numbers;
    this.#drawShapes();
    this.onChange();
  }

  /** For the keyboard: a first shape in the middle, or one more corner on the zone's last side. */
  #add() {
    const scaled = (shares) => shares.map((point) => point.map((share, axis) => share * this.#size[axis]));
    if (this.#tool === "region")
      this.#points = scaled([
        [0.25, 0.25],
        [0.75, 0.75],
      ]);
    else if (this.zone.length < 3)
      this.#points = scaled([
        [0.25, 0.5],
        [0.75, 0.5],
        [0.75, 0.9],
        [0.25, 0.9],
      ]);
    else this.#points = [...this.zone, this.zone[0].map((value, axis) => (value + this.zone.at(-1)[axis]) / 2)];
    this.#handles.lastChild.focus();
    this.onChange();
  }

  #clear() {
    Object.assign(this, this.#tool === "zone" ? { zone: [] } : { region: null });
    this.#drawShapes();
    this.onChange();
  }

  #drawAll() {
    const button = (text, onclick, more) => h("button", { type: "button", onclick, ...more }, text);
    const tool = (name, text) => {
      const choose = () => {
        this.#tool = name;
        this.#drawAll();
        this.controls.querySelector("[aria-pressed=true]").focus();
      };
      return button(text, choose, { "aria-pressed": String(this.#tool === name) });
    };
    const isZone = this.#tool === "zone";
    fill(
      this.controls,
      h(
        ".row.spread",
        this.#allowsZone && h(".row", tool("region", "Region"), tool("zone", "Zone")),
        h(
          ".row",
          button(isZone ? "Add a corner" : "Place a region", () => this.#add(), { disabled: !this.#size }),
          button("Clear", () => this.#clear()),
        ),
      ),
      h("p.faint", HINTS[this.#tool]),
      !isZone &&
        h(
          ".fields.four",
          this.#numbers.map(([name, input]) => field(name, input)),
        ),
    );
    fill(this.#handles);
    this.#drawShapes();
  }

  #drawShapes() {
    this.#numbers.forEach(([, input], index) => (input.value = this.region?.[index] ?? ""));
    this.layer.hidden = !this.#size;
    if (!this.#size) return;
    fill(this.#shapes, this.#allowsZone && zoneMark(this.zone, this.#size), regionMark(this.region, this.#size));
    const points = this.#points;
    const handle = (index) => {
      const attributes = {
        type: "button",
        "aria-label": `Corner ${index + 1} of the ${this.#tool}`,
        onkeydown: (event) => this.#key(event, index),
      };
      return h(`button.handle.${this.#tool}`, attributes);
    };
    if (points.length !== this.#handles.children.length)
      fill(
        this.#handles,
        points.map((_, index) => handle(index)),
      );
    points.forEach((point, index) => Object.assign(this.#handles.children[index].style, place(point, this.#size)));
  }
}
