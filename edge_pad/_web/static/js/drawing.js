// Drawing a region, a zone and a line on a picture, by mouse, finger or keyboard. All are in the frame's own pixels.
// A finger on the picture scrolls the page, so it draws only by tapping, and by dragging the points that are there.
import { field, fill, h, same } from "./dom.js";
import { lineMark, place, regionMark, zoneMark } from "./marks.js";

const LEAST_SIDE = 12; // pixels of the screen; a smaller drag was a slip
const SNAP = 0.025; // of the picture; a zone that just misses the edge would miss all who are cut off by it
const STEP = 0.01; // of the picture, for each press of an arrow key
const REACH = 0.25; // of the picture, from the middle of a new shape to its sides
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// Each one's name, the button that begins it, and its hint.
const TOOLS = {
  region: [
    "Region",
    "Place a region",
    "The model sees only the region. Draw it with the mouse, or tap to place one and drag its corners.",
  ],
  zone: [
    "Zone",
    "Add a corner",
    "Tap the corners of the ground that matters: an object counts only if it stands there.",
  ],
  line: [
    "Line",
    "Place a line",
    "Objects that cross the line are counted: “in” along the arrow, and “out” against it. Tap to place it, and drag its ends.",
  ],
};

const pairs = (numbers) => numbers.flatMap((x, at) => (at % 2 ? [] : [[x, numbers[at + 1]]]));

export class Drawing {
  layer = h(".layer.drawing", { onpointerdown: (event) => this.#press(event) });
  controls = h(".stack.tight");
  #marks = h(".layer.marks");
  #handles = h("div");
  #numbers = ["Left", "Top", "Width", "Height"].map((name) => [
    name,
    h("input", { type: "number", min: 0, oninput: () => this.#typed() }),
  ]);
  #undoButton = button("Undo", () => this.#undo());
  #removeButton = button("Remove the corner", () => this.#removeCorner());
  #turnButton = button("Turn the arrow", () => this.#edit(this.#points.toReversed()));
  #tool = "region";
  #isDetector = false;
  #corner = -1; // the one that was touched last
  #shapes; // each is a flat list of numbers, as in the settings, or null
  #steps; // the shapes at first, and after each change
  #size = null;
  #drawnOn;

  constructor({ region, zone, line, drawn_on: drawnOn }, onChange) {
    this.#shapes = { region: region ?? null, zone: zone?.length ? zone.flat() : null, line: line ?? null };
    this.#steps = [this.#shapes];
    this.#drawnOn = drawnOn ?? null;
    this.onChange = onChange;
    fill(this.layer, this.#marks, this.#handles);
    this.#drawAll();
  }

  get shapes() {
    return this.#shapes;
  }

  /** The settings that differ from those at first. On a picture of another size, no shape can stay as it was. */
  get changes() {
    const typed = this.#numbers.filter(([, input]) => input.value).length;
    if (typed % 4) throw new Error("Give all four numbers of the region, or none.");
    const [, , width, height] = this.#shapes.region ?? [];
    if (width === 0 || height === 0) throw new Error("A region needs a width and a height of more than 0.");
    const all = Object.entries(this.#shapes).filter(([key, shape]) => shape || this.#steps[0][key]);
    const changed = all.filter(([key, shape]) => !same(shape, this.#steps[0][key]));
    if (!changed.length) return {};
    const size = this.#size ?? this.#drawnOn;
    const fits = same(this.#drawnOn ?? size, size);
    const drawn = changed.some(([, shape]) => shape) || !fits ? { drawn_on: size } : {};
    return { ...Object.fromEntries(fits ? changed : all), ...drawn };
  }

  set size(size) {
    if (same(size, this.#size)) return;
    const from = this.#size ?? this.#drawnOn ?? size;
    const scaled = (shape) => shape?.map((value, at) => Math.floor((value * size[at % 2]) / from[at % 2])) ?? null;
    this.#steps = this.#steps.map((step) =>
      Object.fromEntries(Object.entries(step).map(([key, shape]) => [key, scaled(shape)])),
    );
    this.#shapes = this.#steps.at(-1);
    this.#size = size;
    this.#drawAll();
  }

  /** Only a detector has a zone and a line. */
  set isDetector(isDetector) {
    this.#isDetector = isDetector;
    if (!isDetector) this.#tool = "region";
    this.#drawAll();
  }

  /** The points that can be dragged: a zone's corners, a line's ends, or two opposite corners of the region. */
  get #points() {
    const points = pairs(this.#shapes[this.#tool] ?? []);
    if (this.#tool !== "region" || !points.length) return points;
    return [points[0], points[0].map((value, axis) => value + points[1][axis])];
  }

  set #points(points) {
    const inside = points.map((point) =>
      point.map((value, axis) => Math.round(Math.min(Math.max(value, 0), this.#size[axis]))),
    );
    let shape = inside.length ? inside.flat() : null;
    if (shape && this.#tool !== "zone") {
      const [x0, y0, x1, y1] = shape;
      const sides = [Math.abs(x1 - x0), Math.abs(y1 - y0)];
      const extent = this.#tool === "region" ? Math.min(...sides) : Math.hypot(...sides);
      if (extent < (LEAST_SIDE * this.#size[0]) / this.layer.clientWidth) return;
      if (this.#tool === "region") shape = [Math.min(x0, x1), Math.min(y0, y1), ...sides];
    }
    this.#shapes = { ...this.#shapes, [this.#tool]: shape };
    this.#drawShapes();
  }

  #edit(points) {
    this.#points = points;
    this.#endStep();
  }

  #endStep() {
    if (!same(this.#shapes, this.#steps.at(-1))) this.#steps.push(this.#shapes);
    this.#drawButtons();
    this.onChange();
  }

  #undo() {
    this.#steps.pop();
    this.#shapes = this.#steps.at(-1);
    this.#drawShapes();
    this.#endStep();
  }

  #press(event) {
    if (!this.#size || event.button) return;
    const frame = this.layer.getBoundingClientRect();
    const snapped = (share, axis) => (share < SNAP ? 0 : share > 1 - SNAP ? 1 : share) * this.#size[axis];
    const at = ({ clientX, clientY }) =>
      [(clientX - frame.left) / frame.width, (clientY - frame.top) / frame.height].map(snapped);
    const held = [...this.#handles.children].indexOf(event.target);
    const fresh = this.#tool === "zone" ? [...this.#points, at(event)] : [at(event), at(event)];
    const [points, index] = held < 0 ? [fresh, fresh.length - 1] : [this.#points, held];
    const mayDrag = held >= 0 || event.pointerType === "mouse";
    let isTap = held < 0;
    this.#corner = index;
    this.layer.setPointerCapture(event.pointerId);
    this.layer.onpointermove = (move) => {
      isTap &&= Math.hypot(move.clientX - event.clientX, move.clientY - event.clientY) < LEAST_SIDE;
      if (mayDrag && !isTap) this.#points = points.with(index, at(move));
    };
    this.layer.onpointercancel = () => (isTap = false); // the page has begun to scroll
    this.layer.onlostpointercapture = () => {
      this.layer.onpointermove = null;
      if (isTap && this.#tool === "zone") this.#points = fresh;
      else if (isTap && !this.#points.length) this.#points = this.#around(at(event));
      this.#endStep();
    };
  }

  #key(event, index) {
    const step = (value, axis) => value + ARROWS[event.key][axis] * Math.ceil(STEP * this.#size[axis]);
    if (ARROWS[event.key]) this.#edit(this.#points.with(index, this.#points[index].map(step)));
    else if (this.#tool === "zone" && ["Delete", "Backspace"].includes(event.key)) this.#removeCorner();
    else return;
    event.preventDefault();
  }

  #removeCorner() {
    this.#edit(this.#points.toSpliced(this.#corner, 1));
    this.#handles.lastChild?.focus({ preventScroll: true });
  }

  #typed() {
    const numbers = this.#numbers.map(([, input]) => input.valueAsNumber);
    if (numbers.some(Number.isNaN) && !numbers.every(Number.isNaN)) return;
    this.#shapes = { ...this.#shapes, region: numbers.some(Number.isNaN) ? null : numbers };
    this.#drawShapes();
    this.#endStep();
  }

  /** The points of a new shape with this middle. */
  #around([x, y]) {
    const [dx, dy] = this.#size.map((side) => REACH * side);
    if (this.#tool === "zone") return pairs([x - dx, y, x + dx, y, x + dx, y + 1.6 * dy, x - dx, y + 1.6 * dy]);
    return pairs(this.#tool === "line" ? [x - dx, y, x + dx, y] : [x - dx, y - dy, x + dx, y + dy]);
  }

  /** For the keyboard: a first shape in the middle, or one more corner on the zone's last side. */
  #add() {
    const points = this.#points;
    const between = () => points[0].map((value, axis) => (value + points.at(-1)[axis]) / 2);
    this.#edit(points.length < 3 ? this.#around(this.#size.map((side) => side / 2)) : [...points, between()]);
    this.#handles.lastChild?.focus();
  }

  #drawAll() {
    const tool = ([key, [name]]) => {
      const choose = () => {
        this.#tool = key;
        this.#drawAll();
        this.controls.querySelector("[aria-pressed=true]").focus();
      };
      return button(name, choose, { "aria-pressed": String(this.#tool === key) });
    };
    const [, begin, hint] = TOOLS[this.#tool];
    fill(
      this.controls,
      this.#isDetector && h(".row", Object.entries(TOOLS).map(tool)),
      h("p.faint", hint),
      h(
        ".row",
        button(begin, () => this.#add(), { disabled: !this.#size }),
        this.#tool === "zone" && this.#removeButton,
        this.#tool === "line" && this.#turnButton,
        button("Clear", () => this.#edit([])),
        this.#undoButton,
      ),
      this.#tool === "region" &&
        h(
          ".fields.four",
          this.#numbers.map(([name, input]) => field(name, input)),
        ),
    );
    this.#corner = -1;
    fill(this.#handles);
    this.#drawShapes();
  }

  #drawButtons() {
    this.#undoButton.disabled = this.#steps.length < 2;
    this.#removeButton.disabled = !this.#points[this.#corner];
    this.#turnButton.disabled = !this.#shapes.line;
    [...this.#handles.children].forEach((handle, index) => handle.classList.toggle("chosen", index === this.#corner));
  }

  #drawShapes() {
    const { region, zone, line } = this.#shapes;
    this.#numbers.forEach(([, input], index) => (input.value = region?.[index] ?? ""));
    this.layer.hidden = !this.#size;
    if (this.#size) {
      const detectorMarks = this.#isDetector && [zoneMark(zone, this.#size), lineMark(line, this.#size)];
      fill(this.#marks, detectorMarks, regionMark(region, this.#size));
      this.#drawHandles();
    }
    this.#drawButtons();
  }

  #drawHandles() {
    const points = this.#points;
    const handle = (_, index) =>
      h(`button.handle.${this.#tool}`, {
        type: "button",
        "aria-label": `${this.#tool === "line" ? "End" : "Corner"} ${index + 1} of the ${this.#tool}`,
        title: "Drag it, or move it with the arrow keys",
        onkeydown: (event) => this.#key(event, index),
        onfocus: () => {
          this.#corner = index;
          this.#drawButtons();
        },
      });
    if (points.length !== this.#handles.children.length) fill(this.#handles, points.map(handle));
    points.forEach((point, index) => Object.assign(this.#handles.children[index].style, place(point, this.#size)));
  }
}

function button(text, onclick, more) {
  return h("button", { type: "button", onclick, ...more }, text);
}
