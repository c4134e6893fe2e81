// The part of a sensor's form that says where and when its messages go.
import { send } from "./api.js";
import { field, fill, h, isEdited, loading, problem, tick } from "./dom.js";

/** The service never shows an address, since it holds a token. `old.notify` is only their number. */
export function messageFields(who, old) {
  const plain = { autocapitalize: "none", autocomplete: "off", spellcheck: "false" };
  const placeholder = old.notify ? "Stored, and not shown" : "ntfys://a-topic-that-nobody-can-guess";
  const address = h("input", { placeholder, inputmode: "url", ...plain });
  const between = h("input", { value: old.between, placeholder: "All day", ...plain });
  const stop = h("input", { type: "checkbox" });
  const outcome = h("div", { role: "status" });

  async function test() {
    const typed = address.value.trim();
    if (!typed && !old.notify) return fill(outcome, problem("Give an address first."));
    fill(outcome, loading("Sending"));
    try {
      await send("POST", "test-message", { ...who, address: typed });
      fill(outcome, h("p.note", "The test was sent."));
    } catch (failure) {
      fill(outcome, problem(failure.message));
    }
  }

  const hint = old.notify
    ? "Leave it empty to keep what is stored. A new address replaces all of that."
    : "For your phone, install the ntfy app and subscribe to the same topic. Telegram, e-mail and others work too.";
  const fields = h(
    ".stack",
    field("Send a picture to", address, hint),
    field("Only between", between, "Such as 22:00-06:00, on the clock of the machine that runs edge-pad."),
    old.notify > 0 && tick("Send no more, and forget the address", stop),
    h(".row", h("button", { type: "button", onclick: test }, "Send a test")),
    outcome,
  );
  return {
    element: h("details", h("summary", old.notify ? "Notifications: on" : "Notifications"), fields),
    get changes() {
      return {
        ...(address.value.trim() && { notify: [address.value.trim()] }),
        ...(stop.checked && { notify: null }),
        ...(isEdited(between) && { between: between.value.trim() || null }),
      };
    },
  };
}
