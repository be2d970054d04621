import { ask, query } from "./api.js";
import { moment } from "./clock.js";
import { OUTCOMES, TYPES, details, label, who } from "./entries.js";
import { $, aside, download, drawRows, el, keepFilter, loader, name, offer, say, valuesOf } from "./parts.js";

const PAGE = 100;
const filter = $("#log-filter");
let befores = []; // where each page after the first begins
let entries = [];

for (const [field, kinds] of Object.entries({ outcome: OUTCOMES, type: TYPES })) {
  for (const [value, [words]] of Object.entries(kinds)) filter.elements.event.add(new Option(words, `${field}=${value}`));
}

function wanted(extra) {
  const { event, ...fields } = valuesOf(filter);
  return query({ ...fields, ...Object.fromEntries(new URLSearchParams(event)), ...extra });
}

const load = loader(
  $("#page-log"),
  () => Promise.all([ask(`events?${wanted({ limit: PAGE + 1, before: befores.at(-1) })}`), ask("events/sensors")]),
  ([found, sensors]) => {
    entries = found.slice(0, PAGE);
    offer(filter.elements.source, sensors);
    drawRows($("#log-rows"), entries, cells, "No entry fits.");
    $("#log-older").ariaDisabled = found.length <= PAGE;
    $("#log-newer").ariaDisabled = !befores.length;
    say($("#log-place"), `Page ${befores.length + 1}`);
  },
);

// A busy door logs faster than a search of a long log is answered, so refreshes wait for each other.
let refreshing = Promise.resolve(), waiting = false;

export function logged() {
  if (waiting) return;
  waiting = true;
  refreshing = refreshing.then(() => {
    waiting = false;
    return load();
  });
}

export const open = load;

const cells = (entry) => [
  el("time", { dateTime: entry.time }, moment(entry.time)),
  label(entry),
  [name(who(entry)), aside(entry.subject_reference)],
  entry.source,
  details(entry),
];

function turnTo(pages) {
  befores = pages;
  load();
}

keepFilter(filter, () => turnTo([]));
$("#log-older").onclick = ({ target }) => target.ariaDisabled === "true" || turnTo([...new Set([...befores, entries.at(-1).seq])]);
$("#log-newer").onclick = () => turnTo(befores.slice(0, -1));
$("#log-export").onclick = () => download(`events.csv?${wanted()}`, "depthgate-events.csv");
