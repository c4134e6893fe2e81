// The frame around the pages: logging in, choosing a page by the address, and notices.
import { send } from "./api.js";
import { cameraForm } from "./camera-form.js";
import { empty, field, fill, h, link, loading, problem, redraw } from "./dom.js";
import { form, toast } from "./feedback.js";
import { historyPage } from "./history.js";
import { overviewPage } from "./overview.js";
import { sensorForm } from "./sensor-form.js";
import { setupPage } from "./setup.js";
import { currentStatus, followStatus, onStatus, refreshStatus } from "./status.js";
import { teachPage } from "./teach.js";

// Each takes the address's query, and a signal that aborts when it is left. It returns its element.
const PAGES = new Map([
  ["overview", overviewPage],
  ["setup", setupPage],
  ["setup/camera", cameraForm],
  ["setup/sensor", sensorForm],
  ["history", historyPage],
  ["teach", teachPage],
]);

const main = document.querySelector("main");
const notices = document.getElementById("notices");
const logOut = document.getElementById("log-out");
const following = new AbortController();
let visit = new AbortController();

async function showPage() {
  if (following.signal.aborted) return;
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [path, query] = location.hash.slice(2).split("?");
  const name = PAGES.has(path) ? path : "overview";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === link(name.split("/")[0]) ? "page" : null;
    if (tab.ariaCurrent) document.title = `${tab.textContent} · edge-pad`;
  }
  fill(main, loading());
  try {
    await refreshStatus();
    const page = await PAGES.get(name)(Object.fromEntries(new URLSearchParams(query)), signal);
    if (!signal.aborted) fill(main, page);
  } catch (failure) {
    if (failure.status === 401) return showLogin();
    const again = h("button", { onclick: showPage }, "Try again");
    if (!signal.aborted) fill(main, empty("This page cannot be shown", problem(failure.message), again));
  }
}

function showLogin() {
  if (following.signal.aborted) return;
  following.abort();
  visit.abort();
  document.body.className = "logged-out";
  logOut.hidden = true;
  fill(notices);
  const password = h("input", { type: "password", autocomplete: "current-password", required: true });
  const logIn = () => send("POST", "session", { password: password.value }).then(() => location.reload());
  const fields = [h("h1", "Log in"), field("Password", password, "The one that EDGE_PAD_PAGE_PASSWORD holds.")];
  fill(main, form(".card.stack.narrow", logIn, fields, h("button.primary", "Log in")));
  password.focus();
}

/** A phone's first screen has room for one camera, so every page begins with those that are down. */
function outages({ cameras }) {
  const down = Object.keys(cameras).filter((name) => cameras[name].error);
  const stopped = Object.entries(cameras).flatMap(([camera, { sensors }]) =>
    Object.keys(sensors)
      .filter((name) => sensors[name].error && !sensors[name].available)
      .map((name) => `${name} on ${camera}`),
  );
  const list = (names) => new Intl.ListFormat("en").format(names);
  return [
    down.length > 0 && (down.length > 1 ? `The cameras ${list(down)} are down.` : `The camera ${down[0]} is down.`),
    stopped.length > 0 && `Not running: ${list(stopped)}.`,
  ].filter(Boolean);
}

function showNotices(texts, reachable) {
  document.body.classList.toggle("unreachable", !reachable && currentStatus() !== null);
  redraw(notices, texts, () => texts.map((text) => h("p.note.bad", text)));
}

onStatus((status) => {
  logOut.hidden = !status.has_password;
  showNotices([...status.problems, ...outages(status)], true);
}, following.signal);
followStatus((failure) => {
  if (failure.status === 401) showLogin();
  else if (currentStatus()) showNotices([`${failure.message} What you see is out of date. Trying again.`], false);
}, following.signal);

logOut.addEventListener("click", () =>
  send("DELETE", "session").then(
    () => location.reload(),
    (failure) => toast(`You are still logged in. ${failure.message}`),
  ),
);
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
  showPage();
});
showPage();
