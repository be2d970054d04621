import { get, repeat } from "./api.js";
import { $, details, el, label, pill, streamView, who } from "./parts.js";

const HEADLINES = { unknown: "Not recognised", unsure: "Could not tell", no_face: "No usable face", error: "Fault" };
const ALERTS = {
  follower: "Follower", refusals: "Refusals", unknown_card: "Unknown card", card_paused: "Card paused",
  sensor_slowed: "Sensor slowed", camera_fault: "Camera fault",
};
const panels = new Map();
let pageSignal;

export function open(signal) {
  pageSignal = signal;
  panels.clear();
  $("#sensors").replaceChildren();
  let newest = null;
  repeat(signal, 50, async () => {
    if (newest !== null) await get(`events?after=${newest}&limit=1&wait_s=20`, { signal });
    // Read afresh each time, so that a name that was erased or changed goes from the page too.
    const entries = await get("events?limit=40", { signal });
    if ((entries[0]?.seq ?? 0) !== newest) $("#decisions").replaceChildren(...entries.filter((e) => e.source).map(item));
    newest = entries[0]?.seq ?? 0;
  });
}

export function update(status) {
  const up = status.sensors.filter((sensor) => sensor.up);
  const figures = {
    "Sensors up": `${up.length} of ${status.sensors.length}`,
    "Frame to result": up.length ? `${Math.round(Math.max(...up.map((sensor) => sensor.latency_ms)))} ms` : "–",
    "People enrolled": status.people.toLocaleString(),
    Workers: status.workers,
  };
  for (const output of status.outputs) figures[output.name] = output.trouble ? `${output.waiting} waiting` : "Up";
  const tile = ([name, value]) => el("div", { className: "card" }, el("dt", {}, name), el("dd", {}, value));
  $("#figures").replaceChildren(...Object.entries(figures).map(tile));
  for (const sensor of status.sensors) {
    if (!panels.has(sensor.name)) panels.set(sensor.name, panel(sensor.name, status.sensors.length));
  }
  for (const [name, show] of panels) show(status.sensors.find((sensor) => sensor.name === name) ?? {});
}

function panel(name, views) {
  const [canvas, hint, state, facts] = ["canvas", "figcaption", "span", "span"].map((tag) => el(tag));
  const legend = [el("span", { className: "bare" }, "Bare face"), el("span", { className: "covered" }, "Covered")];
  const card = el(
    "div", { className: "card" },
    el("div", { className: "toolbar" }, el("h2", {}, name), state),
    el("figure", {}, canvas, hint),
    el("div", { className: "legend" }, ...legend, facts),
  );
  $("#sensors").append(card);
  streamView(canvas, () => !card.classList.contains("down") && name, pageSignal, views);
  return (sensor) => {
    card.classList.toggle("down", !sensor.up);
    state.replaceChildren(sensor.up ? pill(sensor.mode, "info") : pill("down", "bad"));
    hint.textContent = sensor.up ? sensor.hint : "no frames";
    facts.textContent = sensor.face ? `${Math.round(100 * sensor.occluded)}% covered` : "No face in the zone";
  };
}

function item(entry) {
  const headline = who(entry) ?? HEADLINES[entry.outcome] ?? ALERTS[entry.alert] ?? "Alert";
  const about = [entry.source, ...details(entry).slice(entry.outcome === "match" ? 1 : 0)].join(" · ");
  return el(
    "li", {}, label(entry),
    el("div", {}, el("bdi", {}, headline), el("p", { className: "muted" }, about)),
    el("time", {}, new Date(entry.time).toLocaleTimeString()),
  );
}
