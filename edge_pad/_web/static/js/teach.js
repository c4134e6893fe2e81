// Teach: name the states, label pictures, and see how well the lessons agree.
import { get, repeat, send, url } from "./api.js";
import { adder, empty, field, go, h, heading, link, problem, redraw, select } from "./dom.js";
import { dialog, form, once } from "./feedback.js";
import { forget, labelButtons, lessons, rename, teach } from "./labelling.js";
import { livePicture } from "./live-picture.js";
import { States } from "./states.js";
import { currentStatus, onStatus } from "./status.js";
import { suggestions } from "./suggestions.js";
import { plural, stateChips } from "./words.js";

const GLIMPSE_MS = 3000; // how often the service keeps a picture to suggest later

export async function teachPage({ camera, sensor }, signal) {
  const teachable = Object.entries(currentStatus().cameras).flatMap(([owner, { sensors }]) =>
    Object.keys(sensors)
      .filter((name) => sensors[name].can_be_taught)
      .map((name) => ({ camera: owner, sensor: name })),
  );
  const who = sensor ? { camera, sensor } : teachable[0];
  if (!who) {
    const about =
      "Show a sensor five pictures of each state, such as “open” and “closed”, and it tells them apart. It needs a classifier as its model: a detector cannot be taught.";
    return h(
      ".stack",
      heading("Teach"),
      empty("No sensor to teach yet", h("p", about), h("a.button.primary", { href: link("setup") }, "Set one up")),
    );
  }
  const choices = teachable.map((one) => [JSON.stringify(one), `${one.sensor} on ${one.camera}`]);
  const chooser = select(choices, JSON.stringify(who), { onchange: () => go("teach", JSON.parse(chooser.value)) });
  const body = await classroom(who, signal).catch((failure) => [
    problem(failure.message),
    h("a", { href: link("setup/sensor", who) }, "Change this sensor"),
  ]);
  return h(".stack", heading(`Teach ${who.sensor}`), choices.length > 1 && field("Sensor", chooser), body);
}

async function classroom(who, signal) {
  const choice = new States(who, await get("teaching", who));
  let stamp = currentStatus().cameras[who.camera]?.sensors[who.sensor]?.model_stamp;
  let asked = 0; // rises with each request, so that a late answer is dropped

  const [mode, chips, buttons, check, taught] = [h(".row"), h(".row"), h("div"), h(".stack.tight"), h(".stack.tight")];
  const says = h(".row", { "aria-live": "polite" });
  const label = (picture, state) => teach(who, picture, state, choice.areOwn);
  const suggested = suggestions(who, label);

  function setNamed(states) {
    choice.named = states;
    draw();
  }

  function draw() {
    const { course, named, all: states } = choice;
    const counts = new Map(course.counts);
    redraw(
      mode,
      [course.may_choose, choice.areOwn],
      () => course.may_choose && [modeButton(true, "My own states"), modeButton(false, "Its classes")],
    );
    mode.hidden = !course.may_choose;
    redraw(chips, [states, course.counts], () =>
      states
        .filter((state) => counts.has(state) || named.includes(state))
        .map((state) => chip(state, counts.get(state))),
    );
    redraw(buttons, states, () =>
      states.length
        ? labelButtons(states, (state) => label("live", state), ".primary")
        : h("p.note", "Name the states first."),
    );
    redraw(check, [course.check, course.lessons], () => checkText(course));
    redraw(taught, course.lessons, () => lessonList(who, course));
    suggested.showStates(states);
  }

  function modeButton(own, text) {
    const onclick = () => {
      choice.areOwn = own;
      draw();
      mode.querySelector("[aria-pressed=true]").focus();
    };
    return h("button", { "aria-pressed": String(own === choice.areOwn), onclick }, text);
  }

  function chip(state, count) {
    if (count) {
      const onclick = () => dialog(".narrow", `Rename ${state}`, (close) => renaming(state, close));
      return h("button", { title: `Rename ${state}`, onclick }, `${state} · ${plural(count, "lesson")}`, pencil());
    }
    return h("button", { "aria-label": `Remove the state ${state}`, onclick: () => dropName(state) }, state, " ×");
  }

  const pencil = () => h("span.faint", { "aria-hidden": "true" }, "✎");
  const dropName = (state) => setNamed(choice.named.filter((other) => other !== state));

  function renaming(state, close) {
    const name = h("input", { value: state, required: true, maxlength: 100, autocapitalize: "none", autofocus: true });
    const action = async () => {
      close();
      const named = choice.named.filter((other) => other !== state);
      if (await rename(who, state, name.value.trim())) setNamed(named);
    };
    const hint = "Under the name of another state, the two become one.";
    return form(".stack", action, field("New name", name, hint), h("button.primary", "Rename"));
  }

  async function refresh() {
    const turn = ++asked;
    const course = await get("teaching", who).catch(() => null); // the status says why
    if (!course || turn !== asked) return;
    choice.course = course;
    draw();
  }

  lessons.addEventListener("change", refresh, { signal });
  onStatus(({ cameras: { [who.camera]: owner } }) => {
    const state = owner?.sensors[who.sensor];
    if (!state) return;
    redraw(says, [state.state, state.available, state.error, state.loading, owner.online], () => [
      h("span.faint", "It says"),
      stateChips(state, owner.online),
    ]);
    if (stamp !== state.model_stamp) refresh(); // it may have been taught elsewhere
    stamp = state.model_stamp;
  }, signal);
  repeat(() => send("POST", "glimpse", { camera: who.camera }).catch(() => {}), GLIMPSE_MS, signal);
  draw();

  const naming = adder("A state, such as open", "Add", (text) =>
    setNamed([
      ...choice.named,
      ...text
        .split(",")
        .map((state) => state.trim())
        .filter(Boolean),
    ]),
  );
  const card = (title, ...content) => h("section.card.stack.tight", { "aria-label": title }, h("h2", title), content);
  const present = h(
    "section.card.stack.tight",
    { "aria-label": "The present picture" },
    h(".row.spread", h("h2", "2. Tap what it is now"), says),
    livePicture(who.camera, signal, (name) => name === who.sensor),
    buttons,
  );
  return [
    h(".beside", card("1. Name the states", mode, naming, chips), present, card("3. The check", check)),
    suggested.element,
    card("Lessons", taught),
  ];
}

function checkText({ check: [verdict, ...advice], lessons: all }) {
  if (!verdict)
    return h(
      "p.faint",
      "Give about five lessons for each state, at different times of day. Each is then left out in turn, to see if the others predict it.",
    );
  const doubtful = all.filter((lesson) => lesson.looks_like).length;
  return [
    h("p", verdict),
    doubtful > 0 && h("p.note.warn", `${plural(doubtful, "lesson")} may be mislabelled: see the marks below.`),
    advice.map((text) => h("p.faint", text)),
  ];
}

function lessonList(who, course) {
  if (!course.lessons.length) return h("p.faint", "None yet.");
  const tile = (lesson) =>
    h(
      ".tile.stack",
      h("img.thumb", {
        src: url("teaching/picture", { ...who, picture: `lesson:${lesson.name}` }),
        alt: `A lesson of ${lesson.label}`,
        loading: "lazy",
      }),
      h(
        "button.remove",
        {
          "aria-label": `Remove this lesson of ${lesson.label}`,
          onclick: once(() => forget(who, lesson.name)),
        },
        "×",
      ),
      lesson.looks_like && h("span.chip.warn", `looks like ${lesson.looks_like}`),
    );
  const labels = [...new Set(course.lessons.map(({ label }) => label))];
  return labels.map((label) => [
    h("h3", label),
    h(".tiles.small", course.lessons.filter((lesson) => lesson.label === label).map(tile)),
  ]);
}
