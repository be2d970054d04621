// Whether the door lets a person in, in words.

import { limit } from "./clock.js";

export const STANDINGS = {
  active: ["Active", "good"], suspended: ["Suspended", "bad"], expired: ["Expired", "bad"],
  not_started: ["Not started", "warn"], no_face: ["No face yet", "warn"],
};

// Null if it does let them in.
export function whyRefused(person) {
  const reasons = {
    suspended: "they are suspended",
    expired: `they expired on ${limit(person.expires)}`,
    not_started: `they do not start until ${limit(person.starts)}`,
    no_face: "their face is not enrolled yet",
  };
  return reasons[person.standing] ?? person.unusable;
}
