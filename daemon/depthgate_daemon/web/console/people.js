import { get, request } from "./api.js";
import { $, el, emptyRow, notice, pill, row } from "./parts.js";

const SHOWN = 200;
let people = [];

const day = (time) => (time ? new Date(time).toLocaleDateString("sv") : ""); // Swedish dates are YYYY-MM-DD

export async function open() {
  people = await get("people").catch((error) => notice(error) ?? []);
  show();
}

function show() {
  const part = $("#people-search").value.trim().toLowerCase();
  const found = people.filter((person) => `${person.person}\n${person.credential}`.toLowerCase().includes(part));
  const rows = found.slice(0, SHOWN).map(personRow);
  if (!found.length) rows.push(emptyRow(people.length ? "Nobody fits that search." : "Nobody is enrolled yet."));
  if (found.length > SHOWN) rows.push(emptyRow(`Search to see the other ${found.length - SHOWN}.`));
  $("#people-count").textContent = people.length.toLocaleString();
  $("#people-rows").replaceChildren(...rows);
}

function personRow(person) {
  return row(
    el("bdi", {}, person.person),
    person.credential,
    person.consent ? `${person.consent} (${day(person.consent_at)})` : pill("not recorded", "warn"),
    person.expired ? pill("expired", "bad") : day(person.expires) || "Never",
    day(person.enrolled_at),
    person.scans,
    el(
      "div", { className: "actions admin" },
      el("button", { onclick: () => edit(person) }, "Edit"),
      el("button", { onclick: () => erase(person) }, "Remove"),
    ),
  );
}

function edit(person) {
  const fields = $("#edit form").elements;
  const before = { name: person.person, credential: person.credential, consent: person.consent ?? "", expires: day(person.expires) };
  for (const key in before) fields[key].value = before[key];
  ask($("#edit"), () => {
    const changed = Object.keys(before).filter((key) => fields[key].value !== before[key]);
    const body = Object.fromEntries(changed.map((key) => [key, fields[key].value]));
    return request(`people/${person.id}`, { method: "PATCH", body });
  });
}

function erase(person) {
  $("#erase bdi").textContent = person.person;
  ask($("#erase"), () => request(`people/${person.id}`, { method: "DELETE" }));
}

function ask(dialog, act) {
  const problem = dialog.querySelector(".error");
  problem.textContent = "";
  dialog.querySelector(".close").onclick = () => dialog.close();
  dialog.querySelector("form").onsubmit = async (event) => {
    event.preventDefault();
    try {
      await act();
      dialog.close();
      open();
    } catch (error) {
      problem.textContent = error.message;
    }
  };
  dialog.showModal();
}

$("#people-search").oninput = show;
