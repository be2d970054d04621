import { ask } from "./api.js";
import { age, moment } from "./clock.js";
import { details, headline, kindOf, label } from "./entries.js";
import { $, aside, draw, el, loader, name, percent, say } from "./parts.js";
import { isLive, streamView } from "./view.js";

const panels = new Map();
let pageSignal;

// Read afresh each time, so that a name that was erased or changed goes from the page too.
export const logged = loader($("#page-live"), () => ask("events?at_sensors=true&limit=40"), (entries) =>
  draw($("#decisions"), entries, () => (entries.length ? entries.map(item) : [el("li", { className: "muted" }, "Nobody has come yet.")])));

export function open(signal) {
  pageSignal = signal;
  panels.clear();
  $("#sensors").replaceChildren();
  logged();
}

export function update(status) {
  const sensors = status?.sensors ?? [];
  const up = sensors.filter(isLive);
  const figures = {
    "Sensors up": status && `${up.length} of ${sensors.length}`,
    "Frame to result": up.length ? `${Math.round(Math.max(...up.map((sensor) => sensor.latency_ms)))} ms` : null,
    "People enrolled": status?.people.toLocaleString(),
    Workers: status?.workers,
  };
  for (const output of status?.outputs ?? []) figures[output.name] = output.trouble ? `${output.waiting} waiting` : "Up";
  const tile = ([title, value]) => el("div", { className: "card" }, el("dt", {}, title), el("dd", {}, value ?? "–"));
  draw($("#figures"), Object.entries(figures), (all) => all.map(tile));
  for (const sensor of sensors) {
    if (!panels.has(sensor.name)) panels.set(sensor.name, panel(sensor.name, sensors.length));
  }
  for (const [title, show] of panels) show(sensors.find((sensor) => sensor.name === title), Boolean(status));
}

function panel(title, views) {
  const [hint, mode, facts, verdict] = ["figcaption", "span", "span", "div"].map((tag) => el(tag, {}));
  const canvas = el("canvas", { className: "stale", role: "img", ariaLabel: `What ${title} sees` });
  const legend = [el("span", { className: "bare" }, "Bare face"), el("span", { className: "covered" }, "Covered")];
  let live = false, sensor, inContact, pictured = new Headers();
  $("#sensors").append(el(
    "div", { className: "card" },
    el("div", { className: "toolbar" }, el("h2", {}, title), mode),
    verdict,
    el("figure", {}, canvas, hint),
    el("div", { className: "legend" }, ...legend, facts),
  ));
  streamView(canvas, () => live && title, pageSignal, views, (headers) => {
    pictured = headers;
    show();
  });
  return (...state) => {
    [sensor, inContact] = state;
    show();
  };

  function show() {
    live = isLive(sensor);
    const dead = [inContact ? "No frames from this sensor" : "No contact", "off"];
    const waiting = canvas.classList.contains("stale") && ["Waiting for a picture", ""];
    const [text, tone, about] = live ? waiting || verdictOf(sensor, pictured) : dead;
    say(mode, live ? sensor.mode : inContact ? "down" : "unknown", `pill ${live ? "info" : "bad"}`);
    say(hint, live ? sensor.hint : "");
    say(facts, live && sensor.face ? `${percent(sensor.occluded)} covered` : "");
    verdict.className = `verdict ${tone}`;
    draw(verdict, [text, about], () => [el("strong", {}, text), name(about)]);
  }
}

// The status and the picture arrive apart, so an outcome is shown only with a picture that it is about.
function verdictOf({ decision, mode, awaiting_enrolment: awaiting }, pictured) {
  if (mode === "enrolling") return ["Being enrolled", "info"];
  if (decision && decision.id === pictured.get("X-Decision")) {
    return [...kindOf(decision), [headline(decision), details(decision)].filter(Boolean).join(" · ")];
  }
  if (pictured.get("X-Face") === "true") return [awaiting ? "Waiting to be enrolled" : "Not decided yet", "info"];
  return [mode === "verifying" ? "A card was shown" : "No face in view", ""];
}

function item(entry) {
  return el(
    "li", {}, label(entry),
    el("div", {}, name(headline(entry)), aside([entry.source, details(entry)].filter(Boolean).join(" · "))),
    el("time", { dateTime: entry.time }, el("span", { data: { age: entry.time } }, age(entry.time)), aside(moment(entry.time))),
  );
}
