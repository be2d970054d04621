// How well the site works: each sensor's figures, the expected rates, and the audit for duplicates.

import { ask } from "./api.js";
import { day, moment } from "./clock.js";
import { enrolAgain } from "./enrol.js";
import { $, action, aside, complain, draw, drawRows, el, loader, name, percent, pill, say, sentence } from "./parts.js";
import { isLive } from "./view.js";

const MOST_LISTED = 200;
const FINDINGS = { duplicate: "Likely duplicate", mixed: "Mixed scans", unusable: "Cannot be recognised" };
let polling;

const load = loader($("#page-checks"), () => Promise.all([ask("report"), ask("audit")]), ([rates, audit]) => {
  showState("report", rates, rates.report?.time);
  showState("audit", audit, audit.time);
  showRates(rates.report);
  showFindings(audit.findings);
  clearTimeout(polling);
  if ([rates.state, audit.state].includes("running")) polling = setTimeout(load, 1000);
});

export const open = load;

export const logged = (entries) => entries.some((entry) => !entry.source) && load();

export function update(status) {
  const signed = (error) => `${error > 0 ? "+" : ""}${percent(error, 1)}`;
  const rows = status?.sensors.map((sensor) => [
    sensor.name,
    isLive(sensor),
    sensor.attempts ? `${percent(sensor.accepted_share)} of the last ${sensor.attempts}` : "No attempts yet",
    sensor.scale_error === null ? "Not known yet" : `${signed(sensor.scale_error)}, corrected`,
  ]);
  const cells = ([title, live, ...figures]) => [title, live ? pill("up", "good") : pill("down", "bad"), ...figures];
  drawRows($("#sensor-rows"), rows ?? [], cells, status ? "No live sensor is configured or connected." : "No contact.");
}

function showState(job, { state, reason }, time) {
  const words = { none: "Not run since the daemon started.", running: "Working…", failed: `It failed: ${reason}` };
  say($(`#${job}-state`), words[state] ?? `As of ${moment(time)}.`, state === "failed" ? "error" : "muted");
  $(`#${job}-start`).ariaDisabled = state === "running";
  $(`#${job}-result`).hidden = !time;
}

const rate = (found) => found
  ? [percent(found.rate, 2), aside(`${percent(found.low, 2)} to ${percent(found.high, 2)}; ${found.count} of ${found.trials}`)]
  : "No trials";

function showRates(report) {
  if (!report) return;
  const scans = { ...report, name: "Stored scans", about: `of ${report.sampled} of ${report.people} people`, refused_without_card: report.refused };
  const sensors = report.sensors.map((sensor) => ({ ...sensor, about: `since ${day(sensor.since)}` }));
  drawRows($("#rate-rows"), [scans, ...sensors], (each) => [
    [each.name, aside(each.about)],
    "strangers_let_in" in each ? rate(each.strangers_let_in) : "A log cannot show it",
    rate(each.refused_without_card),
    rate(each.refused_with_card),
  ]);
  const limit = `Ranges are 95% intervals. The limit for strangers is ${percent(report.stranger_limit, 2)}.`;
  draw($("#caveats"), [limit, ...report.caveats], (all) => all.map(aside));
  say($("#again-count"), counted(report.enrol_again));
  drawRows($("#again-rows"), report.enrol_again.slice(0, MOST_LISTED), (each) => [
    name(each.person),
    sentence(each.reasons.join("; ")),
    action("Enrol", each.person, `again ${each.id}`, () => ask(`people/${each.id}`).then(enrolAgain, complain)),
  ], "Nobody.");
}

function showFindings(findings) {
  if (!findings) return;
  say($("#finding-count"), counted(findings));
  drawRows($("#finding-rows"), findings.slice(0, MOST_LISTED), (each) => [
    pill(FINDINGS[each.finding], "warn"), [name(each.person), each.other && " and ", name(each.other)], sentence(each.reason),
  ], "Nothing was found.");
}

const counted = ({ length }) => (length > MOST_LISTED ? `the first ${MOST_LISTED} of ${length}` : String(length));

for (const job of ["report", "audit"]) $(`#${job}-start`).onclick = () => ask(job, { method: "POST" }).then(load, complain);
