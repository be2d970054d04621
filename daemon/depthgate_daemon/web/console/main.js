import { get, repeat, session } from "./api.js";
import * as enrol from "./enrol.js";
import * as live from "./live.js";
import * as log from "./log.js";
import { $, notice } from "./parts.js";
import * as people from "./people.js";

const PAGES = { live, people, enrol, log };
let page, leaving, status;

function route() {
  if (location.hash.startsWith("#token=")) return location.reload();
  const name = Object.keys(PAGES).find((each) => location.hash === `#${each}`) ?? "live";
  for (const each in PAGES) {
    $(`#page-${each}`).hidden = each !== name;
    $(`nav a[href="#${each}"]`).ariaCurrent = each === name;
  }
  notice(null);
  leaving?.abort();
  leaving = new AbortController();
  page = PAGES[name];
  page.open(leaving.signal);
  if (status) page.update?.(status);
}

async function checkHealth() {
  let troubles;
  try {
    status = await get("status");
    troubles = status.troubles;
    $("#console").className = $("#role").textContent = status.role;
    page.update?.(status);
  } catch {
    troubles = ["the daemon cannot be reached"];
  }
  $("#health").className = `pill ${troubles.length ? "bad" : "good"}`;
  $("#health").textContent = troubles.join(", ") || "Healthy";
}

function enter() {
  $("#sign-in").hidden = true;
  $("#console").hidden = false;
  $("#sign-out").onclick = session.end;
  window.onhashchange = route;
  route();
  repeat(new AbortController().signal, 300, checkHealth);
}

$("#sign-in").onsubmit = async (event) => {
  event.preventDefault();
  const token = event.target.elements.token.value.trim() || "none";
  try {
    await get("status", { token });
    session.begin(token);
    enter();
  } catch (error) {
    $("#sign-in .error").textContent = error.status === 401 ? "That is not this daemon's token." : error.message;
  }
};

if (location.hash.startsWith("#token=")) {
  session.begin(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
window.onhashchange = () => location.reload();
if (session.token) enter();
else $("#sign-in").hidden = false;
