// Teach: name the states, label pictures, and see how well the lessons agree.
import { get, repeat, send, url } from "./api.js";
import { adder, empty, field, go, h, heading, link, problem, redraw, select } from "./dom.js";
import { forget, labelButtons, lessons, teach } from "./labelling.js";
import { livePicture } from "./live-picture.js";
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
  let course = await get("teaching", who);
  let ownStates = course.own_states || course.may_choose;
  const storeKey = `states ${JSON.stringify(who)}`; // a state is the bundle's from its first lesson, and till then ours
  let named = JSON.parse(localStorage.getItem(storeKey) ?? "[]");

  const [mode, chips, buttons, check, taught] = [h(".row"), h(".row"), h("div"), h(".stack.tight"), h(".stack.tight")];
  const says = h(".row", { "aria-live": "polite" });
  const label = (picture, state) => teach(who, picture, state, ownStates);
  const suggested = suggestions(who, label);

  function setNamed(states) {
    localStorage.setItem(storeKey, JSON.stringify((named = [...new Set(states)])));
    draw();
  }

  function draw() {
    const known = ownStates === course.own_states ? course.states : [];
    const states = [...new Set([...named, ...known])];
    const counts = new Map(course.counts);
    redraw(
      mode,
      [course.may_choose, ownStates],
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
      ownStates = own;
      draw();
      mode.querySelector("[aria-pressed=true]").focus();
    };
    return h("button", { "aria-pressed": String(own === ownStates), onclick }, text);
  }

  function chip(state, count) {
    if (count) return h("span.chip.on", `${state} · ${plural(count, "lesson")}`);
    return h(
      "button",
      { "aria-label": `Remove the state ${state}`, onclick: () => setNamed(named.filter((other) => other !== state)) },
      state,
      " ×",
    );
  }

  async function refresh() {
    course = await get("teaching", who);
    draw();
  }

  lessons.addEventListener("change", refresh, { signal });
  onStatus(({ cameras: { [who.camera]: owner } }) => {
    const state = owner?.sensors[who.sensor];
    if (state)
      redraw(says, [state.state, state.available, state.error, state.loading, owner.online], () => [
        h("span.faint", "It says"),
        stateChips(state, owner.online),
      ]);
  }, signal);
  repeat(() => send("POST", "glimpse", { camera: who.camera }).catch(() => {}), GLIMPSE_MS, signal);
  draw();

  const naming = adder("A state, such as open", "Add", (text) =>
    setNamed([
      ...named,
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
          onclick: () => forget(who, lesson, course.own_states),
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
