// The states that a sensor may be taught. One is its bundle's from its first lesson, and until then this browser's.

const folded = (state) => state.toLowerCase();

export class States {
  #key;
  #stored;

  /** `course` is what the service says of the sensor's teaching. Replace it when that changes. */
  constructor(who, course) {
    this.course = course;
    this.#key = `states ${JSON.stringify(who)}`;
    this.#stored = JSON.parse(localStorage.getItem(this.#key) ?? "[]");
  }

  /** Do the taught states replace the model's classes? Before the first lesson, the user may choose. */
  get areOwn() {
    return this.course.may_choose ? !localStorage.getItem(`${this.#key} keep classes`) : this.course.own_states;
  }

  set areOwn(own) {
    localStorage.setItem(`${this.#key} keep classes`, own ? "" : "yes");
  }

  /** Those that the user has named. A name that differs from another only in letter case is that other. */
  get named() {
    const all = [...this.#known, ...this.#stored];
    return [...new Set(this.#stored.map((state) => all.find((other) => folded(other) === folded(state))))];
  }

  set named(states) {
    localStorage.setItem(this.#key, JSON.stringify((this.#stored = states)));
  }

  get all() {
    return [...new Set([...this.named, ...this.#known])];
  }

  get #known() {
    return this.areOwn === this.course.own_states ? this.course.states : [];
  }

  /** For a first lesson where none are named: one of the model's own classes corrects it, and any other replaces them. */
  areOwnWith(label) {
    const isClass = this.course.states.some((name) => [name, name.split(",")[0]].map(folded).includes(folded(label)));
    return this.areOwn && (this.all.length > 0 || !this.course.may_choose || !isClass);
  }
}
