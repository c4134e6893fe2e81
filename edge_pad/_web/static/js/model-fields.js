// The part of a sensor's form that chooses its model, and that model's classes.
import { get } from "./api.js";
import { adder, field, fill, h, loading, problem, same, select } from "./dom.js";
import { plural } from "./words.js";

const RANGES = [
  ["", "As the file says"],
  ["0/255", "0 to 1: Edge Impulse, Ultralytics"],
  ["127.5/127.5", "-1 to 1: MobileNet V1 and V2, Teachable Machine"],
  ["0/1", "0 to 255: EfficientNet, MobileNet V3"],
  ["123.675,116.28,103.53/58.395,57.12,57.375", "ImageNet's: torchvision, timm"],
];
const NO_RANGE =
  "This file does not say which pixel values it takes, and wrong ones spoil its answers. Choose the range that it was trained with, below.";
const NAMED = 4; // classes that a description lists

/** A menu that also holds the value that the settings file has, whatever that is. */
function menu(choices, chosen = "") {
  const known = choices.some(([value]) => value === chosen);
  return select(known ? choices : [...choices, [chosen, chosen]], chosen);
}

export class ModelFields {
  facts = null; // what the service says of the chosen model, once it has opened it
  opened; // a promise of that
  #about = h(".stack.tight");
  #chosen = h(".row");
  #picker = null;
  #asked = 0;
  #atFirst;

  constructor(old, { models, label_files: labelFiles, families }, onChange) {
    const pairs = (paths) =>
      paths.map((path) => {
        const name = path.replace(/^models\//, "");
        return [name === old.model || name === old.labels ? name : path, name]; // the file may leave out the folder
      });
    this.onChange = onChange;
    this.classes = old.classes ?? [];
    this.model = menu([["", "Choose a model"], ...pairs(models)], old.model ?? (models.length === 1 ? models[0] : ""));
    this.range = menu(RANGES, old.mean || old.std ? `${old.mean ?? 0}/${old.std ?? 1}` : "");
    this.labels = menu([["", "As the file says"], ...pairs(labelFiles)], old.labels ?? "");
    this.family = menu([["", "As the file says"], ...families.map((name) => [name, name])], old.family ?? "");
    this.#atFirst = { ...this.opening, model: old.model, classes: old.classes ?? null };
    this.model.required = true;
    const hints = h(
      ".stack.tight",
      field("Pixel range", this.range),
      field("Class names", this.labels),
      field("Detector family", this.family),
    );
    this.hints = h("details", h("summary", "If the file does not say"), hints);
    const advice = models.length
      ? "From the folder “models”, beside the settings file."
      : "Put a .tflite, .onnx or .pad file in the folder “models”, beside the settings file. Then reload this page.";
    this.element = h(".stack.tight", field("Model", this.model, advice), this.#about, this.hints);
    for (const control of [this.range, this.labels, this.family])
      control.addEventListener("change", () => (this.opened = this.#describe()));
    this.model.addEventListener("change", () => {
      this.hints.open = false;
      this.range.value = this.labels.value = this.family.value = "";
      this.opened = this.#describe();
    });
    this.opened = this.#describe();
  }

  /** The settings that say how to open the model. Those that are left to the file are null. */
  get opening() {
    const [mean = null, std = null] = this.range.value
      ? this.range.value.split("/").map((text) => text.split(",").map(Number))
      : [];
    return { model: this.model.value, mean, std, labels: this.labels.value || null, family: this.family.value || null };
  }

  get query() {
    return Object.fromEntries(Object.entries(this.opening).filter(([, value]) => value));
  }

  get isAnother() {
    return this.model.value !== this.#atFirst.model;
  }

  /** The settings that differ from those at first. A class that is typed, but not yet added, counts too. */
  get changes() {
    const typed = this.#picker?.firstChild.value.trim();
    if (typed && !this.#label(typed)) throw new Error(`This model has no class “${typed}”.`);
    if (typed) this.#picker.lastChild.click();
    const now = { ...this.opening, classes: this.#watched.length ? this.#watched : null };
    const differs = (key) => !same(now[key], this.#atFirst[key]);
    const isSent = (key) => this.isAnother || (["mean", "std"].includes(key) ? ["mean", "std"] : [key]).some(differs);
    return Object.fromEntries(Object.entries(now).filter(([key]) => isSent(key)));
  }

  /** Another model watches those of the chosen classes that it has. The others come back with their model. */
  get #watched() {
    if (!this.isAnother || !this.facts) return this.classes;
    return this.facts.takes_classes ? this.classes.map((name) => this.#label(name)).filter(Boolean) : [];
  }

  #label(name) {
    const plain = (text) => text.toLowerCase().replaceAll("_", " ");
    return this.facts.labels.find((label) => plain(label) === plain(name));
  }

  async #describe() {
    const asked = ++this.#asked;
    this.facts = this.#picker = null;
    this.hints.hidden = !this.model.value || this.model.value.endsWith(".pad");
    fill(this.#about, this.model.value && loading("Opening the model"));
    if (!this.model.value) return;
    const facts = await get("model", this.query).catch((failure) => ({ error: failure.message }));
    if (asked !== this.#asked) return;
    if (facts.error) {
      fill(this.#about, problem(facts.error.includes("range must be given") ? NO_RANGE : facts.error));
      this.hints.open = true;
    } else {
      this.facts = facts;
      fill(this.#about, h("p.note", description(facts)), facts.takes_classes && this.#classFields(facts));
    }
    this.onChange();
  }

  #classFields({ labels }) {
    const mistake = h("p.note.bad", { role: "alert" });
    const add = (typed) => {
      const label = this.#label(typed);
      fill(mistake, !label && `This model has no class “${typed}”.`);
      if (label) this.#choose([...new Set([...this.#watched, label])]);
    };
    const picker = (this.#picker = adder("Class to watch for", "Add", add, labels));
    // One that is picked from the list is added at once. Doing so on leaving the field would move what is being clicked.
    picker.addEventListener("input", ({ inputType }) => {
      if (!inputType || inputType === "insertReplacementText") picker.lastChild.click();
    });
    this.#choose(this.classes);
    return [picker, mistake, this.#chosen];
  }

  #choose(chosen) {
    this.classes = chosen;
    const classes = this.#watched;
    const chip = (label) => {
      const onclick = () => this.#choose(classes.filter((other) => other !== label));
      return h(
        "button",
        { type: "button", "aria-pressed": "true", "aria-label": `Watch for ${label}`, onclick },
        label,
        " ×",
      );
    };
    const none =
      this.facts.kind === "detector"
        ? "With none chosen, it watches for all, which is slower."
        : "With none chosen, its state is the likeliest one.";
    fill(this.#chosen, classes.length ? classes.map(chip) : h("p.faint", none));
  }
}

function description({ kind, labels }) {
  const names = `${labels
    .slice(0, NAMED)
    .map((label) => label.split(",")[0])
    .join(", ")}${labels.length > NAMED ? ", …" : "."}`;
  if (kind === "detector") return `A detector. It finds ${plural(labels.length, "kind")} of object: ${names}`;
  if (!labels.length) return "This model has no classes of its own. Teach it yours.";
  return `A classifier. You can teach it states of your own, or use the ${labels.length} that it has: ${names}`;
}
