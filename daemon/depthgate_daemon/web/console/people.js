import { request } from "./api.js";
import { $, el, emptyRow, notice, pill, row } from "./parts.js";

const SHOWN = 200;
let latest = 0, typing;

const day = (time) => (time ? new Date(time).toLocaleDateString("sv") : ""); // Swedish dates are YYYY-MM-DD

export const open = () => load().catch(notice);

async function load() {
  const mine = ++latest;
  const search = $("#people-search").value.trim();
  const response = await request(`people?${new URLSearchParams({ search, limit: SHOWN })}`);
  const rows = (await response.json()).map(personRow);
  if (mine !== latest) return;
  const found = Number(response.headers.get("X-Total-Count"));
  if (!found) rows.push(emptyRow(search ? "Nobody fits that search." : "Nobody is enrolled yet."));
  if (found > SHOWN) rows.push(emptyRow(`Search to see the other ${(found - SHOWN).toLocaleString()}.`));
  $("#people-count").textContent = found.toLocaleString();
  $("#people-rows").replaceChildren(...rows);
}

function personRow(person) {
  return row(
    el("bdi", {}, person.person),
    person.credential,
    person.consent ? `${person.consent} (${day(person.consent_at)})` : pill("not recorded", "warn"),
    person.expired ? pill("expired", "bad") : day(person.expires) || "Never",
    day(person.enrolled_at),
    person.unusable ? Object.assign(pill("cannot be recognised", "bad"), { title: person.unusable }) : person.scans,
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

$("#people-search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(open, 200);
};
