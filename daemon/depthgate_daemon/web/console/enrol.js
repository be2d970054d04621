import { get, pause, request } from "./api.js";
import { $, streamView } from "./parts.js";

const form = $("#enrol-form");
const sensors = form.elements.sensor;
let capturing = null;

const stop = () => capturing?.abort();

export function open(signal) {
  signal.addEventListener("abort", stop);
  streamView($("#enrol-view"), () => sensors.value, signal);
}

export function update(status) {
  for (const { name } of status.sensors) {
    if (![...sensors.options].some((option) => option.value === name)) sensors.add(new Option(name, name));
  }
  if (!$("#enrol-start").disabled) {
    $("#enrol-hint").textContent = status.sensors.find(({ name }) => name === sensors.value)?.hint ?? "";
  }
}

function tell(text, className = "") {
  Object.assign($("#enrol-result"), { textContent: text, className });
}

function setBusy(busy) {
  $("#enrol-start").disabled = sensors.disabled = busy;
  $("#enrol-cancel").hidden = !busy;
}

// The daemon stores an attended capture only if it is asked about after its last view. So once `signal` has aborted,
// or the page is gone, nobody is stored even if the cancellation never arrives.
async function capture(body, signal) {
  let job = await get("enrolments", { method: "POST", body: { ...body, attended: true } });
  const path = `enrolments/${job.id}`;
  const cancel = () => request(path, { method: "DELETE", keepalive: true }).then(() => true, (error) => error.status !== 409);
  let cancelled = signal.aborted && cancel();
  signal.onabort = () => (cancelled = cancel());
  while (["capturing", "storing"].includes(job.state)) {
    Object.assign($("#enrol-progress"), { max: job.wanted, value: job.scans });
    $("#enrol-hint").textContent = job.hint ?? "";
    tell(job.state === "storing" ? "Checking and storing…" : `Captured ${job.scans} of ${job.wanted}…`);
    await pause(150);
    if (await cancelled) throw new Error("cancelled");
    job = await get(path);
  }
  if (job.state === "refused") throw new Error(job.reason);
  return job;
}

$("#enrol-cancel").onclick = stop;
for (const leaving of ["pagehide", "signout"]) window.addEventListener(leaving, stop);

form.onsubmit = async (event) => {
  event.preventDefault();
  const body = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  setBusy(true);
  capturing = new AbortController();
  try {
    const { reason, quality } = await capture(body, capturing.signal);
    form.reset();
    sensors.value = body.sensor;
    tell(`${body.name} is enrolled${reason ? `; ${reason}` : ""}.${quality ? ` Quality: ${quality.grade}.` : ""}`, "success");
  } catch (error) {
    tell(`Not enrolled: ${error.message}`, "error");
  }
  capturing = null;
  $("#enrol-progress").value = 0;
  setBusy(false);
};
