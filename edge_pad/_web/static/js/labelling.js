// Giving a picture a label with one tap, and taking that back.
import { send } from "./api.js";
import { adder, h } from "./dom.js";
import { toast } from "./feedback.js";

const MOST_BUTTONS = 12; // a model's thousand classes are typed instead

/** Tells of each change to a sensor's lessons, with an event named "change". */
export const lessons = new EventTarget();

export function labelButtons(states, onLabel, selector = "") {
  if (states.length > MOST_BUTTONS) return h(".labels", adder("Class", "Teach", onLabel, states));
  return h(
    ".labels",
    states.map((state) => h(`button${selector}`, { onclick: () => onLabel(state) }, state)),
  );
}

/** `picture` is "live", or the name that the service gave to a kept one. Resolves to whether it was taught. */
export async function teach(who, picture, label, ownStates) {
  toast("Teaching…");
  const taught = await change("POST", { ...who, picture, label, own_states: ownStates });
  if (!taught) return false;
  const { lesson, was } = taught;
  const undo = () =>
    was ? change("POST", { ...who, picture: `lesson:${lesson}`, label: was }) : change("DELETE", { ...who, lesson });
  toast(`Taught as ${label}.`, async () => (await undo()) && toast("Undone."));
  return true;
}

export async function forget(who, { name, label }, ownStates) {
  const removed = await change("DELETE", { ...who, lesson: name });
  if (removed) toast("Lesson removed.", removed.picture && (() => teach(who, removed.picture, label, ownStates)));
}

async function change(method, body) {
  try {
    const result = await send(method, "lesson", body);
    lessons.dispatchEvent(new Event("change"));
    return result;
  } catch (failure) {
    toast(failure.message);
    return null;
  }
}
