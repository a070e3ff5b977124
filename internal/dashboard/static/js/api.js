// @ts-check
// Requests to the server. Addresses are relative, so a proxy may add a prefix.

/** @import {Params, Result} from "./types.js" */

const TOKEN_KEY = "tallyline-token";

/**
 * Keeps the token for this tab. It travels in a header, never in an address.
 * @param {string} token
 */
export function saveToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

export function createAuthHeaders() {
  return hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(TOKEN_KEY)}` } : undefined;
}

/**
 * Writes a query string without the parameters that are unset.
 * @param {Params} params
 */
export function queryString(params) {
  const pairs = Object.entries(params)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value);
  return pairs.length ? `?${new URLSearchParams(pairs.map(([name, value]) => [String(name), String(value)]))}` : "";
}

/**
 * Yields the results of several reads as they change, on one connection.
 * EventSource cannot send a token, so this reads the stream itself.
 * @param {string[]} reads paths below /v1/
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Result & {read?: number}>} a `failure` without `read` is the whole request's
 */
export async function* watch(reads, signal) {
  const query = new URLSearchParams(reads.map((read) => ["read", read]));
  const headers = createAuthHeaders();
  const response = await fetch(`v1/watch?${query}`, { headers, signal });
  if (!response.ok || !response.body) {
    yield { failure: await response.json() };
    return;
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    yield {}; // even a keep-alive shows that the server is running
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length), keepDigits);
    }
  }
}

/**
 * Keeps the text of a number that a float would round, such as a 20-digit id.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepDigits(_key, value, context) {
  const rounded = typeof value === "number" && context?.source && context.source !== String(value);
  return rounded ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
}
