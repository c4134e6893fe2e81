// History: the timeline, and the list of events and near misses.
import { get, repeat } from "./api.js";
import { crossingsByHour } from "./crossings.js";
import { empty, field, fill, h, heading, link, loading, problem, same, select } from "./dom.js";
import { entryCard } from "./entries.js";
import { currentStatus, onStatus } from "./status.js";
import { timeline } from "./timeline.js";
import { clock } from "./words.js";

const KINDS = [
  ["", "Everything"],
  ["event", "Events"],
  ["crossing", "Crossings"],
  ["near_miss", "Near misses"],
  ["gap", "Outages"],
];
const SPANS = [
  ["0.25", "15 minutes"],
  ["1", "1 hour"],
  ["6", "6 hours"],
  ["24", "24 hours"],
  ["168", "7 days"],
];
const TIMELINE_MS = 5000;
const COLUMN_PIXELS = 8; // of the window, for each column of a crowded timeline
const MOST_CARDS = 300; // on a page that is left open

/** Its filters are kept in the address, so that they last through a reload, and can be sent to someone. */
export async function historyPage({ camera, sensor, ...filters }, signal) {
  const sensors = Object.entries(currentStatus().cameras).flatMap(([owner, { sensors }]) =>
    Object.keys(sensors).map((name) => [JSON.stringify({ camera: owner, sensor: name }), `${name} on ${owner}`]),
  );
  const which = select([["{}", "All sensors"], ...sensors], JSON.stringify({ camera, sensor }), {
    onchange: () => showAll(),
  });
  const kind = select(KINDS, filters.kind, { onchange: () => showAll() });
  const hours = select(SPANS, filters.hours ?? "1", { onchange: () => showAll(until) });
  const day = h("input", { type: "date", value: filters.day, onchange: goToDay });
  const lanes = h(".card.stack.tight");
  const counts = h(".stack");
  const moment = h(".row");
  const list = h(".entries");
  const ending = h("div");
  let entries = []; // those in the list, the newest first
  let until = null; // the moment that was picked on the timeline
  let asked = 0; // rises with each request, so that a late answer is dropped
  let changes = currentStatus().history_changes;

  const given = (values) => Object.fromEntries(Object.entries(values).filter(([, value]) => value));
  const endOfDay = () => day.value && new Date(`${day.value}T23:59:59.999`) / 1000;
  const entriesFor = (more) =>
    get("history", given({ ...JSON.parse(which.value), kind: kind.value, until: until ?? endOfDay(), ...more }));

  async function showTimeline() {
    const columns = Math.ceil(Math.min(innerWidth, 1000) / COLUMN_PIXELS);
    const query = () => given({ ...JSON.parse(which.value), hours: hours.value, end: endOfDay(), columns });
    const wanted = query();
    const found = await get("timeline", wanted).catch(() => null);
    const charts = found && (await Promise.all(withLines().map((who) => crossingsByHour(who, found))));
    if (!found || !same(wanted, query())) return;
    fill(lanes, timeline(found, pick)).hidden = !found.lanes.length;
    fill(counts, charts);
  }

  function withLines() {
    const chosen = which.value === "{}" ? sensors.map(([value]) => value) : [which.value];
    const totals = ({ camera, sensor }) => currentStatus().cameras[camera]?.sensors[sensor]?.totals ?? {};
    return chosen.map((value) => JSON.parse(value)).filter((who) => Object.keys(totals(who)).length);
  }

  function goToDay() {
    if (day.value) hours.value = "24";
    showAll();
  }

  function backToNow() {
    day.value = "";
    showAll();
  }

  function pick({ camera, sensor }, time) {
    which.value = JSON.stringify({ camera, sensor });
    which.value ||= "{}";
    showAll(time);
  }

  async function showAll(time = null) {
    until = time;
    entries = [];
    const query = { ...JSON.parse(which.value), kind: kind.value, hours: hours.value, day: day.value, until };
    if (!signal.aborted) history.replaceState(history.state, "", link("history", given(query)));
    const end = until ?? endOfDay();
    const back = h("button.quiet", { onclick: backToNow }, "Back to now");
    fill(moment, end && [h("strong", `Up to ${clock(end)}`), back]).hidden = !end;
    fill(list);
    await Promise.all([showTimeline(), showOlder()]);
  }

  async function showOlder() {
    const turn = ++asked;
    fill(ending, loading());
    const found = await entriesFor(entries.length ? { before: entries.at(-1).id } : {}).catch((failure) => failure);
    if (turn !== asked) return;
    if (found instanceof Error) return fill(ending, problem(found.message));
    const older = found.entries.filter(({ id }) => !entries.length || id < entries.at(-1).id);
    entries.push(...older);
    list.append(...older.map(entryCard));
    fill(ending, found.more ? olderButton() : !entries.length && nothing(sensors.length));
  }

  async function showNewer() {
    const turn = asked;
    const found = await entriesFor({}).catch(() => null);
    if (!found || turn !== asked) return;
    for (const entry of found.entries) {
      const at = entries.findIndex((old) => old.id === entry.id && !same(old, entry)); // its end or its clip has come
      if (at >= 0) list.children[at].replaceWith(entryCard((entries[at] = entry)));
    }
    const newer = found.entries.filter(({ id }) => id > (entries[0]?.id ?? 0));
    if (!entries.length && newer.length) fill(ending);
    if (found.more && newer.length === found.entries.length) return showAll(); // more came than one answer holds
    entries.unshift(...newer);
    list.prepend(...newer.map(entryCard));
    if (entries.length > MOST_CARDS && scrollY === 0) showAll();
  }

  const olderButton = () => h("button", { onclick: showOlder }, "Show older");

  await showAll(+filters.until || null);
  onStatus((status) => {
    if (status.history_changes === changes) return;
    changes = status.history_changes;
    if (!until) showNewer();
    showTimeline();
  }, signal);
  repeat(showTimeline, TIMELINE_MS, signal);
  const fields = [
    field("Sensor", which),
    field("Show", kind),
    field("Timeline, up to", hours),
    field("Go to a day", day),
  ];
  return h(".stack", heading("History"), h(".filters", fields), lanes, counts, moment, list, ending);
}

function nothing(hasSensors) {
  const about =
    "Events are kept here with their pictures. So are near misses, each with the reason why it gave no event.";
  return empty(
    "Nothing here yet",
    h("p", about),
    !hasSensors && h("a.button.primary", { href: link("setup") }, "Set up a sensor"),
  );
}
