import { ask, pause, plain } from "./api.js";
import { $, offer, say, sentence, valuesOf } from "./parts.js";
import { whyRefused } from "./standing.js";
import { isLive, streamView } from "./view.js";

const AWAITED_S = 60;
const GRADES = {
  good: ["good", ""],
  fair: ["warn", " They may sometimes be refused; enrolling them again adds views."],
  poor: ["bad", " They will often be refused; enrol them again, closer to the sensor."],
};
const form = $("#enrol-form");
const sensors = form.elements.sensor;
let capturing = null, live = false, prompt = "";
let awaited = { name: "", sinceMs: 0 };

const stop = () => capturing?.abort();
const tell = (text, className = "") => say($("#enrol-result"), text, className);

export function open(signal) {
  signal.addEventListener("abort", leave);
  streamView($("#enrol-view"), () => live && sensors.value, signal);
  awaitAt(sensors.value);
}

function leave() {
  if (!capturing) tell("");
  stop();
  awaitAt("");
}

export function update(status) {
  const chosen = sensors.value;
  offer(sensors, status?.sensors.map(({ name }) => name) ?? []);
  if (sensors.value !== chosen) awaitAt(sensors.value);
  const sensor = status?.sensors.find(({ name }) => name === sensors.value);
  live = isLive(sensor);
  const dead = !status ? "No contact with the daemon" : sensor ? "No frames from this sensor" : "No live sensor is connected";
  say($("#enrol-hint"), live ? (capturing ? prompt : sensor.hint) : dead);
  $("#enrol-start").ariaDisabled = !live || Boolean(capturing);
}

export function enrolAgain({ person, reference }) {
  form.reset();
  form.elements.name.value = person;
  form.elements.reference.value = reference ?? "";
  location.hash = "enrol";
}

// While the operator is at work here, whoever stands at the sensor is waiting to be enrolled, and is not refused.
function awaitAt(name) {
  const put = (sensor, seconds) => sensor && ask(
    `sensors/${encodeURIComponent(sensor)}/awaiting-enrolment?seconds=${seconds}`, { method: "PUT", keepalive: true },
  ).catch(() => {}); // the header tells of a sensor or a daemon that is away
  if (name === awaited.name && Date.now() - awaited.sinceMs < 2000) return;
  if (name !== awaited.name) put(awaited.name, 0);
  put(name, AWAITED_S);
  awaited = { name, sinceMs: Date.now() };
}

function showProgress(job) {
  Object.assign($("#enrol-progress"), { max: job?.wanted ?? 1, value: job?.scans ?? 0 });
  for (const step of $("#enrol-steps").children) step.ariaCurrent = step.dataset.step === job?.step ? "step" : null;
  $("#enrol-steps [data-step=closer]").hidden = job?.step !== "closer";
  const grade = job?.quality?.grade;
  say($("#enrol-quality"), grade && `Quality so far: ${grade}`, `pill ${GRADES[grade]?.[0] ?? ""}`);
  prompt = job?.hint ?? "";
}

// Without an answer nothing is known, so it asks until there is one. It gives null as soon as `giveUp` is true.
async function insist(path, options, giveUp = () => false) {
  while (!giveUp()) {
    try {
      return await ask(path, { ms: 3000, ...options });
    } catch (error) {
      if (error.status < 500) throw error;
      tell("The daemon is not answering. Waiting to learn whether they were enrolled…", "warning");
      await pause(300);
    }
  }
  return null;
}

// The daemon stores an attended capture only if it is asked about after its last view. So once `signal` has aborted,
// or the page is gone, nobody is stored even if the cancellation never arrives.
async function capture(body, signal) {
  let job;
  try {
    job = await ask("enrolments", { method: "POST", body: { ...body, attended: true }, ms: 10_000 });
  } catch (error) {
    return { state: "refused", reason: error.status ? error.message : "the daemon did not answer; try again" };
  }
  const path = `enrolments/${job.id}`;
  const cancel = () => insist(path, { method: "DELETE", keepalive: true }).then(() => true, () => false);
  let cancelled = signal.aborted && cancel();
  signal.onabort = () => (cancelled = cancel());
  while (["capturing", "storing"].includes(job.state)) {
    showProgress(job);
    tell(job.state === "storing" ? "Checking and storing…" : `Captured ${job.scans} of ${job.wanted}…`);
    await pause(150);
    if (await cancelled) return { state: "refused", reason: "cancelled" };
    const before = cancelled;
    job = (await insist(path, {}, () => cancelled !== before)) ?? job;
  }
  return job;
}

async function report({ state, reason, quality, person_id: id }, sensor) {
  if (state === "refused") return tell(`Not enrolled: ${plain(reason)}`, "error");
  const person = await insist(`people/${id}`);
  const why = whyRefused(person);
  const outcome = why ? `The face of ${person.person} is stored, but the door refuses them: ${why}.` : `${person.person} is enrolled.`;
  const grade = quality ? ` Quality: ${quality.grade}.${GRADES[quality.grade][1]}` : "";
  form.reset();
  sensors.value = sensor;
  const worrying = why || reason || (quality && quality.grade !== "good");
  tell(`${outcome}${grade}${reason ? ` ${sentence(plain(reason))}.` : ""}`, worrying ? "warning" : "success");
}

function setBusy(busy) {
  capturing = busy ? new AbortController() : null;
  if (document.activeElement === $("#enrol-cancel")) $("#enrol-start").focus();
  sensors.disabled = busy;
  $("#enrol-cancel").hidden = !busy;
}

$("#enrol-cancel").onclick = stop;
for (const leaving of ["pagehide", "signout"]) window.addEventListener(leaving, leave);
form.oninput = () => {
  awaitAt(sensors.value);
  if (!capturing) tell("");
};

form.onsubmit = async (event) => {
  event.preventDefault();
  if (capturing) return;
  if (!live) return tell("The capture cannot start while the sensor shows nothing.", "error");
  const body = Object.fromEntries(Object.entries(valuesOf(form)).filter(([, value]) => value));
  setBusy(true);
  $("#enrol-hint").scrollIntoView({ block: "nearest" }); // on a phone, it is above the form
  try {
    await report(await capture(body, capturing.signal), body.sensor);
  } catch {
    tell(`The daemon no longer knows of this capture. Look for ${body.name} under People to see if it was stored.`, "warning");
  }
  showProgress(null);
  setBusy(false);
  $("#enrol-result").scrollIntoView({ block: "nearest" });
};
