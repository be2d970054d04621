import { ask } from "./api.js";
import { day } from "./clock.js";
import { $, action, confirmWith, drawRows, loader, name, offer, say, tell, valuesOf } from "./parts.js";

const form = $("#issue form");

const load = loader($("#page-operators"), () => ask("operators"), (operators) =>
  drawRows($("#operator-rows"), operators, (each) => [
    name(each.name), each.role, each.sensor, day(each.added_at),
    action("Revoke", each.name, `revoke ${each.name}`, () => revoke(each)),
  ]));

export function open(signal) {
  signal.addEventListener("abort", () => showToken(null));
  load();
}

export const logged = (entries) => entries.some((entry) => entry.type === "operator") && load();

export const update = (status) => offer(form.elements.sensor, status?.sensors.map((sensor) => sensor.name) ?? []);

function showToken(issued) {
  $("#issued").hidden = !issued;
  say($("#issued bdi"), issued?.name);
  $("#issued input").value = issued?.token ?? "";
}

function revoke(operator) {
  say($("#revoke bdi"), operator.name);
  confirmWith($("#revoke"), async () => {
    await ask(`operators/${encodeURIComponent(operator.name)}`, { method: "DELETE" });
    showToken(null);
    await load();
    tell(`The token of ${operator.name} is revoked.`);
  });
}

form.onchange = () => (form.elements.sensor.disabled = !["card-reader", "screen"].includes(form.elements.role.value));
$("#issued input").onfocus = ({ target }) => target.select();
$("#operator-add").onclick = () => {
  form.reset();
  form.onchange();
  confirmWith($("#issue"), async () => {
    const { sensor, ...body } = valuesOf(form);
    showToken(await ask("operators", { method: "POST", body: { ...body, sensor: sensor || null } }));
    await load();
  });
};
