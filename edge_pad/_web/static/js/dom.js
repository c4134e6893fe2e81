// Building elements. Strings only ever become text nodes, so no name or label can become markup.

/** h("p.faint", {title: "..."}, child, ...). A name that starts with "on" is a listener. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...rest);
}

/** Replaces the children. Null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

const drawn = new WeakMap();

/** Fills the element only if `data` has changed, so that focus and selections last. */
export function redraw(element, data, make) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  fill(element, make(data));
}

export const link = (page, query = {}) => `#/${page}?${new URLSearchParams(query)}`.replace(/\?$/, "");
export const go = (page, query) => (location.hash = link(page, query));
export const loading = (text = "Loading") => h(".loading", { role: "status" }, text);
export const problem = (text) => h("p.note.bad", { role: "alert" }, text);
export const empty = (title, ...more) => h(".card.empty.stack", h("h2", title), ...more);
export const heading = (title, ...actions) => h(".row.spread", h("h1", title), h(".row", actions));

let ids = 0;

export function field(label, control, hint) {
  control.id = `field-${++ids}`;
  if (hint) control.setAttribute("aria-describedby", `hint-${ids}`);
  return h(
    ".field",
    h("label", { for: control.id }, label),
    control,
    hint && h("p.faint", { id: `hint-${ids}` }, hint),
  );
}

export const tick = (label, box) => h("label.tick", box, h("span", label));

/** Has the user changed it, since the form was opened? */
export const isEdited = (input) =>
  input.type === "checkbox" ? input.checked !== input.defaultChecked : input.value !== input.defaultValue;

/** `choices` are [value, text] pairs. */
export function select(choices, chosen, attributes = {}) {
  return h(
    "select",
    attributes,
    choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
}

/** A text field with a button, which calls `add` with what was typed. `offers` are completions. */
export function adder(label, verb, add, offers = []) {
  const list = h(
    "datalist",
    { id: `offers-${++ids}` },
    offers.map((value) => h("option", { value })),
  );
  const input = h("input", {
    "aria-label": label,
    placeholder: label,
    list: list.id,
    maxlength: 100,
    autocapitalize: "none",
  });
  const take = (event) => {
    event.preventDefault();
    const text = input.value.trim();
    input.value = "";
    if (text) add(text);
  };
  input.addEventListener("keydown", (event) => event.key === "Enter" && take(event));
  return h(".adder", input, list, h("button", { type: "button", onclick: take }, verb));
}
