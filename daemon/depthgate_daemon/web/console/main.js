import * as alerts from "./alerts.js";
import { ask, repeat, session } from "./api.js";
import * as checks from "./checks.js";
import { age, setClock, site } from "./clock.js";
import * as enrol from "./enrol.js";
import * as live from "./live.js";
import * as log from "./log.js";
import * as operators from "./operators.js";
import { $, say, sentence, tell } from "./parts.js";
import * as people from "./people.js";
import { STALE_MS, isLive } from "./view.js";

// Each may have `open(signal)`; `update(status)`, where the status is null if it is too old; and `logged(entries)`.
const PAGES = { live, people, enrol, log, checks, operators };
const ADMIN_PAGES = ["enrol", "operators"];
let page, leaving, status, askedMs = Date.now();

function route(event) {
  if (location.hash.startsWith("#token=")) return location.reload();
  const allowed = Object.keys(PAGES).filter((each) => status.role === "admin" || !ADMIN_PAGES.includes(each));
  const name = allowed.find((each) => location.hash === `#${each}`) ?? "live";
  for (const each in PAGES) {
    $(`#page-${each}`).hidden = each !== name;
    $(`nav a[href="#${each}"]`).ariaCurrent = each === name ? "page" : null;
  }
  document.title = `${sentence(name)} · depthgate`;
  if (event) $(`#page-${name} h1`).focus();
  tell("");
  leaving?.abort();
  leaving = new AbortController();
  page = PAGES[name];
  page.open(leaving.signal);
  showHealth();
}

async function checkHealth() {
  const beganMs = Date.now();
  try {
    status = await ask("status", { ms: STALE_MS, priority: "high" });
  } catch (error) {
    if (error.status === 403) session.end("That token is for a card reader or a screen, and does not open the console.");
    throw error;
  }
  askedMs = beganMs;
  setClock(status);
  if (!page) begin();
  showHealth();
}

function showHealth() {
  const waitedMs = Date.now() - askedMs;
  const fresh = waitedMs < STALE_MS + 1000;
  if (fresh && !status) return;
  const silent = fresh ? status.sensors.filter((sensor) => sensor.up && !isLive(sensor)) : [];
  const troubles = fresh ? [...status.troubles, ...silent.map(({ name }) => `sensor ${name} sends no frames`)] : [];
  const well = fresh && !troubles.length;
  say($("#health"), well ? "Healthy" : fresh ? "Trouble" : "No contact", `pill ${well ? "good" : "bad"}`);
  say($("#troubles"), fresh ? troubles.map(sentence).join(". ") : "The daemon is not answering, so nothing here is live.");
  document.body.classList.toggle("offline", !fresh);
  page?.update?.(fresh ? status : null);
  for (const each of document.querySelectorAll("[data-age]")) say(each, age(each.dataset.age));
  for (const each of document.querySelectorAll(".zone")) say(each, site.zone);
}

// Every change to a person has an entry too, so this also tells the pages when a name has been erased.
function followLog() {
  let newest;
  repeat(null, 250, async () => {
    if (newest === undefined) {
      const [latest] = await ask("events?limit=1");
      await alerts.start();
      newest = latest?.seq ?? 0;
      if (latest) page.logged?.([latest]);
    }
    const entries = await ask(`events?after=${newest}&limit=200&wait_s=5`, { ms: 8000 });
    if (!entries.length) return;
    newest = entries.length < 200 ? entries.at(-1).seq : undefined; // too many to follow, as after an import
    alerts.add(entries);
    page.logged?.(entries);
  });
}

function begin() {
  $("#console").className = status.role;
  say($("#role"), status.operator.endsWith(status.role) ? status.operator : `${status.operator} (${status.role})`);
  window.onhashchange = route;
  route();
  followLog();
}

function enter() {
  $("#page-sign-in").hidden = true;
  $("#console").hidden = false;
  askedMs = Date.now();
  repeat(null, 300, checkHealth);
  repeat(null, 250, showHealth);
  document.onvisibilitychange = showHealth;
}

$("#sign-out").onclick = () => session.end();
$("#sign-in").oninput = () => say($("#sign-in .error"), "");
$("#sign-in").onsubmit = async (event) => {
  event.preventDefault();
  const token = encodeURIComponent(event.target.elements.token.value.trim()) || "none";
  try {
    await ask("status", { token });
    session.begin(token);
    enter();
  } catch (error) {
    say($("#sign-in .error"), error.status === 401 ? "That is not this daemon's token." : sentence(error.message));
  }
};

if (location.hash.startsWith("#token=")) {
  session.begin(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
window.onhashchange = () => location.reload();
if (session.token) {
  enter();
} else {
  $("#page-sign-in").hidden = false;
  say($("#sign-in .error"), sessionStorage.getItem("signed out"));
  $("#sign-in input").focus();
}
