import { get, request } from "./api.js";
import { $, details, el, emptyRow, label, notice, row, who } from "./parts.js";

const PAGE = 100;
const filter = $("#log-filter");
let latest = 0, typing;

const query = (extra = {}) =>
  new URLSearchParams([...new FormData(filter), ...Object.entries(extra)].filter(([, value]) => value));

export const open = () => load().catch(notice);

async function load(before) {
  const mine = ++latest;
  const entries = await get(`events?${query({ limit: PAGE, before })}`);
  if (mine !== latest) return;
  if (!before) $("#log-rows").replaceChildren(...(entries.length ? [] : [emptyRow("Nothing fits.")]));
  $("#log-rows").append(...entries.map(entryRow));
  $("#log-older").hidden = entries.length < PAGE;
  $("#log-older").onclick = () => load(entries.at(-1).seq).catch(notice);
}

function entryRow(entry) {
  const time = el("time", {}, new Date(entry.time).toLocaleString());
  return row(time, label(entry), el("bdi", {}, who(entry)), entry.source, details(entry).join(" · "));
}

async function download() {
  const href = URL.createObjectURL(await (await request(`events.csv?${query()}`)).blob());
  el("a", { href, download: "depthgate-events.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

filter.onsubmit = (event) => event.preventDefault();
filter.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(open, 200);
};
$("#log-export").onclick = () => download().catch(notice);
