// Telling the user what happened: toasts, dialogs, and forms that show their errors.
import { fill, h } from "./dom.js";

const TOAST_MS = 3000;
const LONG_TOAST_MS = 10_000; // long enough to reach Undo, or to read an error
const DOUBLE_TAP_MS = 400;
const DOUBLE_TAP_REACH = 24; // pixels
let toastTimer;

/** A click's listener, after which the second half of a double tap does nothing, whatever has moved under it. */
export function once(listener) {
  return (first) => {
    const swallow = (event) => {
      const isNear = Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) < DOUBLE_TAP_REACH;
      if (!event.detail || !isNear) return;
      event.preventDefault();
      event.stopPropagation();
    };
    addEventListener("click", swallow, { capture: true, signal: AbortSignal.timeout(DOUBLE_TAP_MS) });
    listener();
  };
}

export function toast(text, undo) {
  const place = document.getElementById("toast");
  fill(place, h("div", text, undo && h("button.quiet", { onclick: once(undo) }, "Undo")));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), undo || text.length > 40 ? LONG_TOAST_MS : TOAST_MS);
}

/** `make` gets a function that closes the dialog. The browser's Back closes it too, and stays on the page. */
export function dialog(selector, title, make) {
  const onclose = () => {
    element.remove();
    removeEventListener("popstate", close);
    if (history.state === "dialog") history.back();
  };
  const element = h(`dialog.card${selector}`, { "aria-label": title, onclose });
  const close = () => element.close();
  const closer = h("button.quiet", { onclick: close }, "Close");
  fill(element, h(".stack", h(".row.spread", h("h2.grow", title), closer), make(close)));
  if (history.state !== "dialog") history.pushState("dialog", "");
  addEventListener("popstate", close);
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
  const element = h(`form${selector}`, { onsubmit }, fields, error, h(".row", buttons));
  element.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  return element;
}

export function removeButton(what, consequence, remove) {
  const confirmation = () => form(".stack", remove, h("p", consequence), h("button.danger", "Remove"));
  return h(
    "button.danger",
    { type: "button", onclick: () => dialog(".narrow", `Remove ${what}?`, confirmation) },
    "Remove",
  );
}
