import { get, pause, request } from "./api.js";
import { $, notice, streamView } from "./parts.js";

const form = $("#enrol-form");
const sensors = form.elements.sensor;

export function open(signal) {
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

async function capture(body) {
  let job = await get("enrolments", { method: "POST", body });
  $("#enrol-cancel").onclick = () => request(`enrolments/${job.id}`, { method: "DELETE" }).catch(notice);
  while (["capturing", "storing"].includes(job.state)) {
    Object.assign($("#enrol-progress"), { max: job.wanted, value: job.scans });
    $("#enrol-hint").textContent = job.hint ?? "";
    tell(job.state === "storing" ? "Checking and storing…" : `Captured ${job.scans} of ${job.wanted}…`);
    await pause(150);
    job = await get(`enrolments/${job.id}`);
  }
  if (job.state === "refused") throw new Error(job.reason);
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const body = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  setBusy(true);
  try {
    await capture(body);
    form.reset();
    sensors.value = body.sensor;
    tell(`${body.name} is enrolled.`, "success");
  } catch (error) {
    tell(`Not enrolled: ${error.message}`, "error");
  }
  $("#enrol-progress").value = 0;
  setBusy(false);
};
