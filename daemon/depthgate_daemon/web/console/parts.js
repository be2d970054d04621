// Pieces that several pages show. Text only ever becomes text nodes, so a name is never markup.

import { repeat, request } from "./api.js";

export const $ = (selector) => document.querySelector(selector);

export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== undefined));
  return element;
}

export const pill = (text, tone = "") => el("span", { className: `pill ${tone}` }, text);

export const row = (...cells) => el("tr", {}, ...cells.map((cell) => el("td", {}, cell)));

export const emptyRow = (text) => el("tr", {}, el("td", { colSpan: 9, className: "muted" }, text));

export function notice(error) {
  $("#notice").hidden = !error;
  $("#notice").textContent = error?.message ?? "";
}

const LABELS = {
  match: ["Recognised", "good"], unknown: ["Refused", "bad"], unsure: ["Unsure", "warn"], no_face: ["No face"],
  error: ["Error", "bad"], alert: ["Alert", "warn"], enrolment: ["Enrolled", "info"], amendment: ["Changed", "info"],
  removal: ["Removed", "info"], restore: ["Restored", "info"], addition: ["Added", "info"], growth: ["View added", "info"],
  operator: ["Token", "info"], granted: ["Granted", "good"], denied: ["Denied", "bad"],
  unanswered: ["No answer", "warn"], not_sent: ["Not sent", "warn"],
};

export const label = (entry) => pill(...LABELS[entry.outcome ?? entry.type]);

export const who = (entry) => entry.person ?? entry.refused ?? (entry.erased ? "(erased)" : null);

export const details = (entry) => [
  entry.reason,
  entry.former_name && `then named ${entry.former_name}`,
  entry.claimed && `card of ${entry.claimed}`,
  entry.occluded >= 0.1 && `${Math.round(100 * entry.occluded)}% covered`,
  entry.follower && "someone close behind",
  entry.repeat && "a repeat",
  entry.hint && `“${entry.hint}”`,
].filter(Boolean);

// Several views share the daemon's time for one: each is smaller and slower.
export function streamView(canvas, sensor, signal, views = 1) {
  const width = views > 2 ? 320 : 640;
  repeat(signal, 70 * views, async () => {
    if (!sensor()) return;
    const response = await request(`sensors/${encodeURIComponent(sensor())}/view?width=${width}`, { signal });
    const picture = await createImageBitmap(await response.blob());
    Object.assign(canvas, { width: picture.width, height: picture.height });
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
  });
}
