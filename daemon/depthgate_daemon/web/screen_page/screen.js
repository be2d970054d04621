// The screen for the person at the door. Open it once as screen.html#TOKEN; the browser then keeps the token.

const POLL_MS = 100, RETRY_MS = 1000, TIMEOUT_MS = 2000;
const KEY = "depthgate-screen-token";
const CLOSED = ["off", "–", "Out of service", ""];
const OUTCOMES = {
  recognised: ["yes", "✓", "Recognised"],
  granted: ["yes", "✓", "Come in"],
  refused: ["no", "✕", "No entry"],
};

const sentence = (text) => (text ? text[0].toUpperCase() + text.slice(1) : "");

function view({ state, hint, outcome }) {
  if (state === "decided") return [...OUTCOMES[outcome], sentence(hint)];
  if (state === "down") return CLOSED;
  if (state === "idle") return ["off", "◎", "Look at the camera", ""];
  if (hint === "smile now") return ["act", "☺", sentence(hint), ""];
  return ["ask", "◎", sentence(hint) || "Look at the camera", state === "enrolling" ? "Enrolling" : ""];
}

function show([tone, ...texts]) {
  document.body.dataset.tone = tone;
  ["sign", "headline", "detail"].forEach((id, place) => {
    const element = document.getElementById(id);
    if (element.textContent !== texts[place]) element.textContent = texts[place]; // or it would be read out again
  });
}

function token() {
  if (location.hash.length > 1) {
    localStorage.setItem(KEY, location.hash.slice(1));
    history.replaceState(null, "", location.pathname + location.search);
  }
  return localStorage.getItem(KEY);
}

async function poll() {
  let wait = RETRY_MS;
  try {
    const headers = { Authorization: `Bearer ${token()}` };
    const response = await fetch(`api/screen${location.search}`, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) {
      show(view(await response.json()));
      wait = POLL_MS;
    } else {
      show(response.status < 500 ? ["off", "–", "Not set up", "Open this page as screen.html#TOKEN"] : CLOSED);
    }
  } catch {
    show(CLOSED);
  }
  setTimeout(poll, wait);
}

poll();
