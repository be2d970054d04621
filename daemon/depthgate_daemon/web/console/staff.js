// Importing the staff list, always after a dry run whose outcome is shown, and exporting it.

import { ask, plain, query } from "./api.js";
import { changesInWords } from "./entries.js";
import { $, confirmWith, download, draw, el, name, pill, say, sentence, tell } from "./parts.js";

const MOST_ROWS = 200;
const TONES = { added: "good", changed: "info", error: "bad" };
const form = $("#import form");
let latest = 0;

function send(dryRun) {
  const path = `people.csv?${query({ dry_run: dryRun, dates: form.elements.dates.value })}`;
  return ask(path, { method: "POST", body: form.elements.file.files[0], ms: 600_000 });
}

const summary = ({ counts }) =>
  `${counts.added} added, ${counts.changed} changed, ${counts.unchanged} unchanged, ${counts.error} left out for errors`;

function show(text, rows = [], className = "") {
  say($("#import-summary"), text, className);
  draw($("#import-rows"), rows, () => rows.map((row) => el(
    "li", {}, pill(row.action, TONES[row.action]), ` Line ${row.line}, `, name(row.person), ": ",
    [row.reason && plain(row.reason), ...changesInWords(row.changes)].filter(Boolean).join(" · "),
  )));
  $("#import-rows").hidden = !rows.length;
}

form.onchange = async () => {
  const mine = ++latest;
  $("#import .primary").disabled = true;
  if (!form.elements.file.files.length) return show("");
  show("Checking the file…");
  try {
    const report = await send(true);
    if (mine !== latest) return;
    const notes = [
      `Nothing is stored yet. It would give ${summary(report)}.`,
      report.not_listed && `${report.not_listed} people have no row, and stay as they are.`,
      report.unused_columns.length && `These columns are not used: ${report.unused_columns.join(", ")}.`,
      report.rows.length > MOST_ROWS && `The first ${MOST_ROWS} rows are shown, with errors and warnings first.`,
    ];
    const rows = report.rows.sort((one, other) => !one.reason - !other.reason).slice(0, MOST_ROWS);
    show(notes.filter(Boolean).join(" "), rows);
    $("#import .primary").disabled = !(report.counts.added || report.counts.changed);
  } catch (error) {
    if (mine === latest) show(error.status ? sentence(error.message) : "The file could not be checked. Choose it again.", [], "error");
  }
};

$("#people-import").onclick = () => {
  form.reset();
  form.onchange();
  confirmWith($("#import"), async () => {
    const report = await send(false);
    tell(`Imported: ${summary(report)}.`, report.counts.error ? "warning" : "success");
  });
};
$("#people-export").onclick = () => download("people.csv", "depthgate-staff.csv");
