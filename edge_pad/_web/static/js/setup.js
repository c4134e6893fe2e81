// Set-up: the list of cameras and their sensors.
import { get } from "./api.js";
import { h, heading, link } from "./dom.js";
import { welcome } from "./overview.js";

export async function setupPage() {
  const { cameras, file, has_mqtt: hasMqtt } = await get("settings");
  const cards = Object.entries(cameras).map(([name, camera]) => cameraCard(name, camera));
  const broker = hasMqtt
    ? "It also names the MQTT broker."
    : "For Home Assistant, add a line such as “mqtt: mqtt://homeassistant.local” to that file.";
  return h(
    ".stack",
    heading("Set-up", cards.length > 0 && h("a.button.primary", { href: link("setup/camera") }, "Add a camera")),
    h(".cameras", cards.length ? cards : welcome()),
    h("p.faint", `Changes are saved in ${file}, which you can also edit by hand. ${broker}`),
  );
}

function cameraCard(camera, { source, sensors }) {
  const rows = Object.entries(sensors).map(
    ([sensor, { model, classes, region, zone, line, tiles, moving, notify }]) => {
      const facts = [
        model.split("/").at(-1),
        classes?.join(", "),
        region && "in a region",
        zone?.length && "with a zone",
        line && "with a line",
        tiles && "far objects too",
        moving && "only what moves",
        notify > 0 && "notifies",
      ];
      return item(".item", h("h3", sensor), facts, link("setup/sensor", { camera, sensor }), `Change sensor ${sensor}`);
    },
  );
  return h(
    "section.card.stack.tight",
    { "aria-label": camera },
    item("", h("h2", camera), [source], link("setup/camera", { camera }), `Change camera ${camera}`),
    rows,
    h(".item", h("a.button", { href: link("setup/sensor", { camera }) }, "Add a sensor")),
  );
}

function item(selector, title, facts, href, label) {
  const about = h(".grow", title, h("p.faint", facts.filter(Boolean).join(" · ")));
  return h(`${selector}.row`, about, h("a.button.quiet", { href, "aria-label": label }, "Change"));
}
