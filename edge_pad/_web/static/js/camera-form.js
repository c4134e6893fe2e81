// Adding, changing and removing a camera.
import { get, send } from "./api.js";
import { field, go, h, heading, isEdited, link, select, tick } from "./dom.js";
import { form, removeButton, toast } from "./feedback.js";

const NETWORK = "network";

export async function cameraForm({ camera: was }) {
  const settings = await get("settings");
  const old = was && settings.cameras[was];
  if (was && !old) throw new Error(`There is no camera named ${was}.`);

  const choices = [
    ...(old ? [["", `As it is: ${old.source}`]] : []),
    [NETWORK, "A network camera"],
    ...settings.sources,
  ];
  const name = h("input", { value: was, required: true, maxlength: 100, placeholder: "yard", autocapitalize: "none" });
  const source = select(choices, choices[0][0], { onchange: showFields });
  const address = h("input", {
    placeholder: "rtsp://192.168.1.20/stream2",
    oninput: showFields,
    inputmode: "url",
    autocapitalize: "none",
    spellcheck: "false",
  });
  const user = h("input", { value: old?.user, autocomplete: "off", autocapitalize: "none" });
  const password = h("input", { type: "password", autocomplete: "new-password" });
  const fingerprint = h("input", { autocapitalize: "none", spellcheck: "false" });
  const rate = h("input", {
    type: "number",
    step: "any",
    min: 0.001,
    max: 10_000,
    value: old ? old.max_fps : 5,
    placeholder: 10,
  });
  const loop = h("input", { type: "checkbox", checked: old ? old.loop || !old.is_file : true });

  const kept =
    old?.has_password && "Leave it empty to keep the stored one. That is never sent to another host or port.";
  const network = field(
    "Address",
    address,
    "It starts with rtsp:// or http://. A camera's small second stream costs far less to decode.",
  );
  const logIn = h(
    ".fields",
    field("User name", user, old?.has_password && "Emptying it removes the password too."),
    field("Password", password, kept),
  );
  const trust = field(
    "Certificate to trust",
    fingerprint,
    "If the camera signs its own, paste the SHA-256 fingerprint that the overview shows.",
  );
  const looping = tick("Play it again and again, like a camera", loop);

  function showFields() {
    network.hidden = source.value !== NETWORK;
    address.required = !network.hidden;
    logIn.hidden = source.value ? network.hidden : !old.is_network;
    trust.hidden = source.value ? network.hidden || !/^\w+s:/i.test(address.value) : !old.is_tls;
    looping.hidden = source.value ? !source.value.startsWith("videos/") : !old.is_file;
  }

  async function save() {
    const camera = name.value.trim();
    const where = network.hidden ? source.value || null : address.value;
    // Only what was changed is sent, so that a change from elsewhere stays.
    const change = { camera, was, source: where };
    if (!logIn.hidden) {
      if (isEdited(user) || (where && user.value)) change.user = user.value.trim();
      Object.assign(change, { password: password.value, fingerprint: trust.hidden ? "" : fingerprint.value.trim() });
    }
    if (!old || isEdited(rate)) change.max_fps = rate.value ? +rate.value : null;
    if (where || isEdited(loop)) change.loop = !looping.hidden && loop.checked;
    await send("PUT", "camera", change);
    toast(`Saved ${camera}.`);
    if (was) go("overview");
    else go("setup/sensor", { camera });
  }

  const remove = () => send("DELETE", "camera", { camera: was }).then(() => go("setup"));
  showFields();
  const fields = [
    field("Name", name, was ? "Under a new name, it is a new device in Home Assistant." : null),
    field("Source", source, "Files in the folder “videos”, beside the settings file, are offered too."),
    network,
    logIn,
    trust,
    looping,
    field("Frames a second to look at", rate, "Fewer cost less. Five are enough to see someone walk past."),
  ];
  const buttons = [
    h("button.primary", was ? "Save" : "Add camera"),
    h("a.button", { href: link("setup") }, "Cancel"),
    h(".grow"),
    was && removeButton(was, "Its sensors are removed too. Their history and lessons stay.", remove),
  ];
  return h(
    ".stack.narrow",
    heading(was ? `Camera ${was}` : "Add a camera"),
    form(".card.stack", save, fields, buttons),
  );
}
