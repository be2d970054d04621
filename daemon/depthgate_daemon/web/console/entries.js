// The words for entries of the event log, which its rows, its filter and the live page all use.

import { limit } from "./clock.js";
import { percent, pill } from "./parts.js";

export const OUTCOMES = {
  match: ["Recognised", "good"], unknown: ["Refused", "bad"], unsure: ["Refused: unsure", "bad"],
  no_face: ["Refused: no face", "bad"], error: ["Refused: fault", "bad"], granted: ["Panel granted", "good"],
  denied: ["Panel denied", "bad"], unanswered: ["Panel silent", "warn"], not_sent: ["Not sent to panel", "warn"],
};
export const TYPES = {
  alert: ["Alert", "warn"], addition: ["Added", "info"], enrolment: ["Enrolled", "info"], amendment: ["Changed", "info"],
  growth: ["View added", "info"], removal: ["Erased", "info"], restore: ["Restored", "info"], operator: ["Token", "info"],
};
const HEADLINES = {
  unknown: "Not recognised", unsure: "Could not tell who", no_face: "No usable face", error: "Fault",
  follower: "Someone is following", refusals: "Repeated refusals", unknown_card: "Unknown card",
  card_paused: "Card paused", sensor_slowed: "Sensor slowed", camera_fault: "Camera fault",
};
const REASONS = { "nobody enrolled": "the face matches no enrolled person", recognised: "" };

export const kindOf = (entry) => OUTCOMES[entry.outcome] ?? TYPES[entry.type] ?? [entry.type];

export const label = (entry) => pill(...kindOf(entry));

export const who = (entry) => entry.person ?? entry.refused ?? (entry.erased ? "(erased)" : null);

export const headline = (entry) => who(entry) ?? HEADLINES[entry.alert ?? entry.outcome] ?? kindOf(entry)[0];

export function changesInWords(changes) {
  const word = (detail, value) => {
    if (typeof value === "boolean") return value ? "yes" : "no";
    return (["starts", "expires"].includes(detail) ? limit(value) : value) || "none";
  };
  return Object.entries(changes ?? {}).map(([detail, { before, after }]) =>
    before === null ? `${detail}: ${word(detail, after)}` : `${detail}: ${word(detail, before)} → ${word(detail, after)}`);
}

export const details = (entry) => [
  REASONS[entry.reason] ?? entry.reason,
  entry.former_name && `then named ${entry.former_name}`,
  entry.claimed && `card of ${entry.claimed}`,
  entry.occluded >= 0.1 && `${percent(entry.occluded)} covered`,
  entry.follower && "someone close behind",
  entry.repeat && "a repeat",
  entry.hint && `told “${entry.hint}”`,
  ...changesInWords(entry.changes),
  entry.by && `by ${entry.by}, via ${entry.via}`,
].filter(Boolean).join(" · ");
