// The last day's alerts stay above every page until they are dismissed. Those of one kind and sensor share a line.

import { ask, query } from "./api.js";
import { moment, now } from "./clock.js";
import { details, headline } from "./entries.js";
import { $, action, draw, el } from "./parts.js";

const alerts = new Map();
const keyOf = (entry) => `alert ${entry.alert} ${entry.source}`;
let newest = 0;

export async function start() {
  const since = new Date(now() - 86_400_000).toISOString();
  add((await ask(`events?${query({ type: "alert", since, limit: 1000 })}`)).reverse());
}

// Oldest first.
export function add(entries) {
  for (const entry of entries.filter(({ type, seq }) => type === "alert" && seq > newest)) {
    const key = keyOf(entry);
    if (entry.seq > Number(localStorage.getItem(key))) alerts.set(key, { entry, count: 1 + (alerts.get(key)?.count ?? 0) });
    newest = entry.seq;
  }
  const urgency = ({ entry }) => entry.seq * (entry.alert === "follower" ? 2 : 1);
  draw($("#alerts"), [...alerts.values()].sort((one, other) => urgency(other) - urgency(one)), (all) => all.map(line));
}

function line({ entry, count }) {
  const title = `${headline(entry)} at ${entry.source}`;
  const about = `${moment(entry.time)} · ${details(entry)}${count > 1 ? ` · ${count} times` : ""}`;
  const dismiss = () => {
    localStorage.setItem(keyOf(entry), entry.seq);
    alerts.delete(keyOf(entry));
    add([]);
  };
  return el(
    "div", { className: `alert ${entry.alert === "follower" ? "bad" : "warn"}` },
    el("div", {}, el("strong", {}, title), el("p", { className: "small" }, about)),
    action("Dismiss", title, keyOf(entry), dismiss),
  );
}
