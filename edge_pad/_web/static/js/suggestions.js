// The pictures that are most worth labelling.
import { get, url } from "./api.js";
import { fill, h, loading, problem } from "./dom.js";
import { labelButtons } from "./labelling.js";

/** `onLabel(picture, label)` resolves to whether it was taught. Call `.showStates` when the states change. */
export function suggestions(who, onLabel) {
  const place = h("div");
  let pictures = null,
    states = [];

  async function look() {
    pictures = null;
    fill(place, loading("Looking through recent pictures"));
    try {
      ({ pictures } = await get("suggestions", who));
      draw();
    } catch (failure) {
      fill(place, problem(failure.message));
    }
  }

  function draw() {
    if (!pictures) return;
    const none = h(
      "p.faint",
      "None for now. They come from the history, and from what the camera shows while this page is open.",
    );
    fill(place, pictures.length ? h(".tiles", pictures.map(tile)) : none);
  }

  function tile(picture) {
    const label = async (state) => {
      if (!(await onLabel(picture, state))) return;
      const at = pictures.indexOf(picture);
      pictures = pictures.filter((other) => other !== picture);
      draw();
      (place.querySelectorAll(".tile")[at]?.querySelector("button") ?? again).focus({ preventScroll: true });
    };
    const image = h("img.thumb", { src: url("teaching/picture", { ...who, picture }), alt: "A suggested picture" });
    return h(".tile.stack", image, labelButtons(states, label));
  }

  const again = h("button.quiet", { onclick: look }, "Look again");
  const element = h(
    "section.card.stack.tight",
    { "aria-label": "Suggested pictures" },
    h(".row.spread", h("h2", "Suggested pictures"), again),
    place,
  );
  look();
  return {
    element,
    showStates(now) {
      if (JSON.stringify(now) === JSON.stringify(states)) return;
      states = now;
      draw();
    },
  };
}
