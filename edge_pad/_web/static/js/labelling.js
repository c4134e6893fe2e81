// Changing a sensor's lessons with one tap, and taking that back.
import { send } from "./api.js";
import { adder, h } from "./dom.js";
import { once, toast } from "./feedback.js";
import { plural } from "./words.js";

const MOST_BUTTONS = 12; // a model's thousand classes are typed instead
const underWay = new Set(); // a second tap does not send the same request again

/** Tells of each change to a sensor's lessons, with an event named "change". */
export const lessons = new EventTarget();

export function labelButtons(states, onLabel, selector = "") {
  if (states.length > MOST_BUTTONS) return h(".labels", adder("State or class", "Teach", onLabel, states));
  return h(
    ".labels",
    states.map((state) => h(`button${selector}`, { onclick: once(() => onLabel(state)) }, state)),
  );
}

/** `picture` is "live", or the name that the service gave to a kept one. Resolves to whether it was taught. */
export function teach(who, picture, label, ownStates) {
  return change("POST", "lesson", { ...who, picture, label, own_states: ownStates }, ({ undo, replaced }) => {
    if (!undo) return `This picture is a lesson of ${label} already.`;
    const others = replaced.filter((other) => other !== label);
    const gone = `${plural(others.length, "lesson")} of ${[...new Set(others)].join(" and ")}`;
    return others.length ? `Taught as ${label}, in place of ${gone} that looked the same.` : `Taught as ${label}.`;
  });
}

export const forget = (who, lesson) => change("DELETE", "lesson", { ...who, lesson }, () => "Lesson removed.");
export const rename = (who, was, label) =>
  change("PUT", "state", { ...who, was, label }, () => `Renamed ${was} to ${label}.`);

async function change(method, path, body, describe) {
  const key = JSON.stringify([method, path, body]);
  if (underWay.has(key)) return false;
  underWay.add(key);
  toast("One moment…");
  try {
    const result = await send(method, path, body);
    const { undo } = result;
    toast(describe(result), undo && (() => change("POST", `undo/${undo}`, {}, () => "Undone.")));
    lessons.dispatchEvent(new Event("change"));
    return true;
  } catch (failure) {
    toast(failure.message);
    return false;
  } finally {
    underWay.delete(key);
  }
}
