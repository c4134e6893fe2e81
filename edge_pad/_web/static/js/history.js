// History: the timeline, and the list of events and near misses.
import { get, repeat } from "./api.js";
import { empty, field, fill, h, heading, link, loading, problem, select } from "./dom.js";
import { entryCard } from "./entries.js";
import { currentStatus, onStatus } from "./status.js";
import { timeline } from "./timeline.js";
import { clock } from "./words.js";

const KINDS = [
  ["", "Everything"],
  ["event", "Events"],
  ["near_miss", "Near misses"],
];
const SPANS = [
  ["0.25", "15 minutes"],
  ["1", "1 hour"],
  ["6", "6 hours"],
  ["24", "24 hours"],
  ["168", "7 days"],
];
const TIMELINE_MS = 5000;
const MOST_CARDS = 300; // on a page that is left open

export async function historyPage({ camera, sensor }, signal) {
  const sensors = Object.entries(currentStatus().cameras).flatMap(([owner, { sensors }]) =>
    Object.keys(sensors).map((name) => [JSON.stringify({ camera: owner, sensor: name }), `${name} on ${owner}`]),
  );
  const which = select([["{}", "All sensors"], ...sensors], JSON.stringify({ camera, sensor }), {
    onchange: () => showAll(),
  });
  const kind = select(KINDS, "", { onchange: () => showAll() });
  const hours = select(SPANS, "1", { onchange: showTimeline });
  const lanes = h(".card.stack.tight");
  const moment = h(".row");
  const list = h(".entries");
  const ending = h("div");
  let entries = []; // those in the list, the newest first
  let until = null; // the moment that was picked on the timeline
  let asked = 0; // rises with each request, so that a late answer is dropped
  let changes = currentStatus().history_changes;

  const entriesFor = (more) =>
    get("history", { ...JSON.parse(which.value), kind: kind.value, ...(until && { until }), ...more });

  async function showTimeline() {
    const found = await get("timeline", { ...JSON.parse(which.value), hours: hours.value }).catch(() => null);
    if (found) fill(lanes, timeline(found, pick)).hidden = !found.lanes.length;
  }

  function pick({ camera, sensor }, time) {
    which.value = JSON.stringify({ camera, sensor });
    which.value ||= "{}";
    showAll(time);
  }

  async function showAll(time = null) {
    until = time;
    entries = [];
    fill(
      moment,
      until && [h("strong", `Up to ${clock(until)}`), h("button.quiet", { onclick: () => showAll() }, "Back to now")],
    ).hidden = !until;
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
    const newer = found.entries.filter(({ id }) => id > (entries[0]?.id ?? 0));
    if (!entries.length && newer.length) fill(ending);
    if (found.more && newer.length === found.entries.length) return showAll(); // more came than one answer holds
    entries.unshift(...newer);
    list.prepend(...newer.map(entryCard));
    if (entries.length > MOST_CARDS && scrollY === 0) showAll();
  }

  const olderButton = () => h("button", { onclick: showOlder }, "Show older");

  await showAll();
  onStatus((status) => {
    if (status.history_changes === changes) return;
    changes = status.history_changes;
    if (!until) showNewer();
    showTimeline();
  }, signal);
  repeat(showTimeline, TIMELINE_MS, signal);
  const filters = h(".filters", field("Sensor", which), field("Show", kind), field("Timeline, up to", hours));
  return h(".stack", heading("History"), filters, lanes, moment, list, ending);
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
