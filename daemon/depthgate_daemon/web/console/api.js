// The daemon's HTTP API. The token lasts as long as the tab, and is never put in a URL that is sent.

const READING_MS = 15_000, CHANGING_MS = 60_000;

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  begin(token) { sessionStorage.setItem("token", token); },
  end(why = "") {
    window.dispatchEvent(new Event("signout"));
    sessionStorage.clear();
    sessionStorage.setItem("signed out", why);
    location.reload();
  },
};

// The daemon's messages also serve programs and the command line, so they may name a field's place or an option.
export const plain = (message) => message.replace(/^(body|query)\./, "").replace(/ ?\(--[\w-]+\)/g, "");

// Gives the answer's headers and what `read` makes of its body. An error without a `status` means that no answer came.
export async function request(path, { method = "GET", body, token, read = "json", signal, ms, ...options } = {}) {
  const headers = { Authorization: `Bearer ${token ?? session.token}`, "Content-Type": "application/json" };
  const timeout = AbortSignal.timeout(ms ?? (method === "GET" ? READING_MS : CHANGING_MS));
  signal = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
  let response;
  try {
    body = body instanceof Blob ? body : body && JSON.stringify(body);
    response = await fetch(`api/${path}`, { method, headers, signal, body, ...options });
    if (response.ok) return { headers: response.headers, data: response.status === 204 ? null : await response[read]() };
  } catch {
    throw new Error(`The daemon did not answer.${method === "GET" ? "" : " It may or may not have done this."}`);
  }
  if (response.status === 401 && !token) {
    session.end("You were signed out, because your token is not valid: it may have been replaced or revoked.");
  }
  const problem = await response.json().catch(() => ({ detail: `the daemon answered ${response.status}` }));
  throw Object.assign(new Error(plain(problem.detail)), { status: response.status });
}

export const ask = async (path, options) => (await request(path, options)).data;

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Runs `step` again and again, until the signal aborts. The header tells of failures.
export async function repeat(signal, ms, step) {
  while (!signal?.aborted) {
    try {
      await step();
      await pause(ms);
    } catch {
      await pause(500);
    }
  }
}
