// Pieces that several pages show. Text only ever becomes text nodes, so a name is never markup.

import { ask, pause } from "./api.js";

export const $ = (selector) => document.querySelector(selector);

export function el(tag, { data, ...properties }, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.dataset, data);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const pill = (text, tone = "") => el("span", { className: `pill ${tone}` }, text);

export const name = (text) => text && el("bdi", {}, text);

export const aside = (text) => text && el("p", { className: "muted small" }, text);

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

// `key` tells it from the same button of other rows, so that it keeps the focus when its list is drawn again.
export const action = (text, about, key, onclick) =>
  el("button", { type: "button", ariaLabel: `${text} ${about}`, data: { key }, onclick }, text);

// Setting the same text again would make a screen reader repeat it.
export function say(element, text, className = element.className) {
  if (element.textContent !== (text ?? "")) element.textContent = text ?? "";
  element.className = className;
}

const drawn = new WeakMap();

// Draws `data` with `build`, unless it is there already. The focus stays on its button, or else goes to the heading.
export function draw(container, data, build) {
  if (drawn.get(container) === JSON.stringify(data)) return;
  drawn.set(container, JSON.stringify(data));
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...build(data).filter(Boolean));
  if (focused) refocus(focused);
}

export function refocus(earlier) {
  const same = [...document.querySelectorAll("main [data-key]")].find((each) => each.dataset.key === earlier.dataset.key);
  (earlier.isConnected ? earlier : (same ?? $("#console main > :not([hidden]) h1"))).focus({ preventScroll: true });
}

// `cellsOf` gives one cell for each column. Each is labelled, as a narrow screen shows no header row.
export function drawRows(body, items, cellsOf, whenEmpty) {
  const headers = [...body.parentElement.tHead.rows[0].cells];
  const cell = (content, at) =>
    el("td", { className: headers[at].className, data: { label: headers[at].textContent } }, ...[content].flat());
  draw(body, [items, whenEmpty], () => {
    if (items.length) return items.map((item) => el("tr", {}, ...cellsOf(item).map(cell)));
    return [el("tr", {}, el("td", { colSpan: headers.length, className: "muted" }, whenEmpty))];
  });
}

let fading;

// Tells how an action went. It goes after a while, or with the page.
export function tell(text, className = "success") {
  say($("#message"), text, className);
  clearTimeout(fading);
  fading = setTimeout(() => say($("#message"), ""), 8000);
}

export const complain = (error) => tell(error.message, "error");

// Makes a page's `load`, of which only the latest call counts. A failure is shown, and tried again until it is mended.
export function loader(page, fetchData, show) {
  const problem = page.querySelector(".problem");
  let latest = 0;
  return async function load() {
    if (page.hidden) return;
    const mine = ++latest;
    try {
      const data = await fetchData();
      if (mine !== latest) return;
      show(data);
      say(problem, "");
    } catch (error) {
      if (mine !== latest) return;
      say(problem, `${sentence(error.message).replace(/\.?$/, ".")} What is shown may be out of date.`);
      if (error.status !== 422) pause(1000).then(() => mine === latest && load());
    }
  };
}

// A filter form keeps its values through a reload. They stay out of the address, and so of the browser's history.
export function keepFilter(form, changed) {
  const kept = () => JSON.parse(sessionStorage.getItem(form.id)) ?? {};
  let typing;
  for (const [key, value] of Object.entries(kept())) {
    const field = form.elements[key];
    if (field?.options && ![...field.options].some((each) => each.value === value)) field.add(new Option(value, value));
    if (field) field.value = value;
  }
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = form.onreset = () => {
    clearTimeout(typing);
    setTimeout(() => sessionStorage.setItem(form.id, JSON.stringify(valuesOf(form))));
    typing = setTimeout(changed, 150);
  };
}

export function offer(select, values) {
  const known = [...select.options].map((option) => option.value);
  for (const value of values) if (!known.includes(value)) select.add(new Option(value, value));
}

export async function download(path, file) {
  tell("Exporting…", "");
  try {
    const href = URL.createObjectURL(await ask(path, { read: "blob", ms: 1_800_000 }));
    el("a", { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    tell(`Exported as ${file}.`);
  } catch (error) {
    complain(error);
  }
}

// Opens a dialog whose form runs `act`. A request cannot be called back, so Cancel is withdrawn while it is under way.
export function confirmWith(dialog, act) {
  const [form, close, note] = ["form", ".close", ".note"].map((selector) => dialog.querySelector(selector));
  const opener = document.activeElement;
  say(note, "");
  close.onclick = () => dialog.close();
  dialog.onkeydown = dialog.oncancel = (event) => {
    if (close.disabled && (event.type === "cancel" || event.key === "Escape")) event.preventDefault();
  };
  dialog.onclose = () => refocus(opener);
  form.oninput = () => close.disabled || say(note, "");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (close.disabled) return;
    close.disabled = true;
    say(note, "Working. This can no longer be cancelled.", "note muted");
    try {
      await act();
      dialog.close();
    } catch (error) {
      say(note, sentence(error.message), "note error");
      if (!dialog.open) complain(error);
    }
    close.disabled = false;
  };
  dialog.showModal();
}
