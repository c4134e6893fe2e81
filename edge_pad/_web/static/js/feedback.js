// Telling the user what happened: toasts, dialogs, and forms that show their errors.
import { fill, h } from "./dom.js";

const TOAST_MS = 3000;
const LONG_TOAST_MS = 10_000; // long enough to reach Undo, or to read an error
let toastTimer;

export function toast(text, undo) {
  const place = document.getElementById("toast");
  const undoOnce = () => {
    fill(place);
    undo();
  };
  fill(place, h("div", text, undo && h("button.quiet", { onclick: undoOnce }, "Undo")));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), undo || text.length > 40 ? LONG_TOAST_MS : TOAST_MS);
}

/** `make` gets a function that closes the dialog. */
export function dialog(selector, title, make) {
  const element = h(`dialog.card${selector}`, { "aria-label": title, onclose: () => element.remove() });
  const close = () => element.close();
  const closer = h("button.quiet", { onclick: close }, "Close");
  fill(element, h(".stack", h(".row.spread", h("h2.grow", title), closer), make(close)));
  addEventListener("hashchange", close, { once: true });
  document.body.append(element);
  element.showModal();
}

/** A form whose `action` may fail. The error is shown above `buttons`, and what was typed stays. */
export function form(selector, action, fields, buttons) {
  const error = h("p.note.bad", { role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const button = event.target.querySelector("button:not([type])");
    if (button.hasAttribute("aria-busy")) return;
    button.setAttribute("aria-busy", "true");
    fill(error);
    try {
      await action();
    } catch (failure) {
      fill(error, failure.message).scrollIntoView({ block: "center" });
    }
    button.removeAttribute("aria-busy");
  }
  return h(`form${selector}`, { onsubmit }, fields, error, h(".row", buttons));
}

export function removeButton(what, consequence, remove) {
  const confirmation = () => form(".stack", remove, h("p", consequence), h("button.danger", "Remove"));
  return h(
    "button.danger",
    { type: "button", onclick: () => dialog(".narrow", `Remove ${what}?`, confirmation) },
    "Remove",
  );
}
