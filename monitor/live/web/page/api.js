const TIMEOUT_MS = 8000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// The token lasts as long as the tab, and travels in a header, which no other site can make the browser send.
export const setToken = (token) => sessionStorage.setItem("token", token);

export async function request(path, { headers = {}, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), headers, ...options });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? response.statusText);
}

export const get = async (path, query = {}) => (await request(`${path}?${new URLSearchParams(query)}`)).json();

export const post = (path, body) =>
  request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
