// The daemon's HTTP API. The token lasts as long as the tab, and is never put in a URL that is sent.

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  begin(token) { sessionStorage.setItem("token", token); },
  end() { window.dispatchEvent(new Event("signout")); sessionStorage.removeItem("token"); location.reload(); },
};

export async function request(path, { method = "GET", body, signal, token, keepalive } = {}) {
  const headers = { Authorization: `Bearer ${token ?? session.token}`, "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { method, headers, signal, keepalive, body: body && JSON.stringify(body) });
  if (response.status === 401 && !token) session.end();
  if (!response.ok) {
    const problem = await response.json().catch(() => ({ detail: `the daemon answered ${response.status}` }));
    throw Object.assign(new Error(problem.detail), { status: response.status });
  }
  return response;
}

export const get = async (path, options) => (await request(path, options)).json();

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Runs `step` again and again while the tab is shown, until the signal aborts. The header tells of failures.
export async function repeat(signal, ms, step) {
  while (!signal.aborted) {
    try {
      if (!document.hidden) await step();
      await pause(ms);
    } catch {
      await pause(1000);
    }
  }
}
