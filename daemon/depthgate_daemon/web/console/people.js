import { ask, query, request } from "./api.js";
import { day, limit, moment } from "./clock.js";
import { enrolAgain } from "./enrol.js";
import {
  $, action, aside, complain, confirmWith, drawRows, el, keepFilter, loader, name, pill, say, tell, valuesOf,
} from "./parts.js";
import "./staff.js";
import { STANDINGS, whyRefused } from "./standing.js";

const PAGE = 50;
const filter = $("#people-filter");
let offset = 0, total = 0;

for (const [value, [words]] of Object.entries(STANDINGS)) filter.elements.standing.add(new Option(words, value));

const load = loader($("#page-people"), () => request(`people?${query({ ...valuesOf(filter), offset, limit: PAGE })}`), (answer) => {
  total = Number(answer.headers.get("X-Total-Count"));
  if (offset && offset >= total) return turnTo(total - 1);
  const filtered = Object.values(valuesOf(filter)).some(Boolean);
  drawRows($("#people-rows"), answer.data, cells, filtered ? "Nobody fits that search." : "Nobody is enrolled yet.");
  const [first, last, all] = [offset + 1, offset + answer.data.length, total].map((number) => number.toLocaleString());
  say($("#people-place"), total ? `${first} to ${last} of ${all}` : "");
  $("#people-previous").ariaDisabled = !offset;
  $("#people-next").ariaDisabled = offset + PAGE >= total;
});

export const open = load;

export const logged = (entries) => entries.some((entry) => !entry.source) && load();

function cells(person) {
  const button = (text, key, act) => action(text, person.person, `${key} ${person.id}`, () => act(person));
  const cardRefusals = person.card_refusals && `${person.card_refusals} of ${person.card_attempts} card entries refused`;
  return [
    [name(person.person), aside(person.reference)],
    person.unusable ? [pill("Cannot be recognised", "bad"), aside(person.unusable)] : pill(...STANDINGS[person.standing]),
    person.credential,
    [limit(person.expires) || "Never", aside(person.starts && `from ${limit(person.starts)}`)],
    person.consent ? [person.consent, aside(day(person.consent_at))] : pill("Not recorded", "warn"),
    [person.last_seen ? moment(person.last_seen) : "Never", aside(cardRefusals || "")],
    person.scans,
    el(
      "div", { className: "actions" },
      button("Edit", "edit", edit), button("Enrol", "enrol", enrolAgain),
      button(person.suspended ? "Resume" : "Suspend", "suspend", suspend), button("Erase", "erase", erase),
    ),
  ];
}

async function save(path, method, body) {
  const person = await ask(path, { method, body });
  const why = whyRefused(person);
  await load();
  tell(`Saved. The door ${why ? `refuses ${person.person}: ${why}` : `lets ${person.person} in`}.`, why ? "warning" : "success");
}

// Only what was changed is sent, so an expiry keeps a time of day that the form cannot show.
function edit(person = {}) {
  const fields = $("#edit form").elements;
  const { reference, credential, consent } = person;
  const before = { name: person.person, reference, credential, consent, starts: day(person.starts), expires: day(person.expires) };
  for (const key in before) fields[key].value = before[key] ??= "";
  say($("#edit h2"), person.id ? "Edit details" : "Add a person without a face");
  confirmWith($("#edit"), () => {
    const changed = Object.keys(before).filter((key) => fields[key].value !== before[key]);
    const body = Object.fromEntries(changed.map((key) => [key, fields[key].value]));
    if (body.credential === "") body.credential = "none";
    return person.id ? save(`people/${person.id}`, "PATCH", body) : save("people", "POST", body);
  });
}

const suspend = (person) => save(`people/${person.id}`, "PATCH", { suspended: !person.suspended }).catch(complain);

function erase(person) {
  say($("#erase bdi"), person.person);
  confirmWith($("#erase"), async () => {
    await ask(`people/${person.id}`, { method: "DELETE" });
    say($("#erase bdi"), "");
    await load();
    tell("Erased.");
  });
}

function turnTo(place) {
  offset = PAGE * Math.floor(Math.max(0, Math.min(place, total - 1)) / PAGE);
  load();
}

keepFilter(filter, () => turnTo(0));
$("#people-previous").onclick = () => turnTo(offset - PAGE);
$("#people-next").onclick = () => turnTo(offset + PAGE);
$("#people-add").onclick = () => edit();
