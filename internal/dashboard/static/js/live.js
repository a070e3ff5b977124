// Runs the render loop, and keeps every read that the last render used current. All reads share one connection,
// because a browser allows only six to a host, across all its tabs.

import { queryString, watch } from "./api.js";

/** @import {Failure, Params, Result} from "./types.js" */

const RETRY_DELAY_MS = 1500;
const RENDER_INTERVAL_MS = 80;
const TICK_INTERVAL_MS = 1000;
/** The server sends a keep-alive every 5 s. */
const IDLE_TIMEOUT_MS = 12_000;

/** Failures of these codes leave a read's last answer in place. */
const OUTAGE_CODES = new Set(["disconnected", "unavailable", "timeout", "too_many_watches"]);
const DISCONNECTED = { code: "disconnected", error: "The server does not answer. Is `query serve` still running?" };

/** @type {Map<string, Result>} */
const results = new Map();
/** @type {Set<string>} */
let usedPaths = new Set();
/** @type {Set<string>} */
let watchedPaths = new Set();
let renderPage = () => {};
let connection = new AbortController();
let reconnectTimer = 0;
let renderTimer = 0;
let lastRenderTime = 0;
let lastActivityTime = performance.now();

/**
 * Returns the latest result of a read, or undefined before the first. The read is watched until a render omits it.
 * @param {string} resource a path below /v1/, such as top/points
 * @param {Params} [params]
 */
export function readLive(resource, params = {}) {
  const path = resource + queryString(params);
  usedPaths.add(path);
  return results.get(path);
}

/**
 * Calls `render` now, after each new result, and once a second.
 * @param {() => void} render
 */
export function startRenderLoop(render) {
  renderPage = render;
  document.addEventListener("visibilitychange", () => {
    lastActivityTime = performance.now();
    reconnect();
  });
  setInterval(handleTick, TICK_INTERVAL_MS);
  renderNow();
}

/** Renders synchronously, and reconnects if the render used other reads than those that are watched. */
export function renderNow() {
  clearTimeout(renderTimer);
  renderTimer = 0;
  lastRenderTime = performance.now();
  usedPaths = new Set();
  renderPage();
  if (usedPaths.size === watchedPaths.size && [...usedPaths].every((path) => watchedPaths.has(path))) return;
  watchedPaths = usedPaths;
  for (const path of results.keys()) if (!watchedPaths.has(path)) results.delete(path);
  reconnect();
}

/** Renders soon, at most once in RENDER_INTERVAL_MS. */
export function scheduleRender() {
  renderTimer ||= setTimeout(renderNow, lastRenderTime + RENDER_INTERVAL_MS - performance.now());
}

/** Closes the stream, and opens another after `delayMs`. */
export function reconnect(delayMs = 0) {
  connection.abort();
  clearTimeout(reconnectTimer);
  reconnectTimer = setTimeout(connect, delayMs);
}

/** A frozen server or a lost route closes no connection, so only the idle timeout detects those. */
function handleTick() {
  if (document.hidden) return;
  if (performance.now() - lastActivityTime > IDLE_TIMEOUT_MS && !isUnauthorized()) {
    lastActivityTime = performance.now();
    failAllReads(DISCONNECTED);
    reconnect();
  }
  scheduleRender();
}

async function connect() {
  if (document.hidden) return;
  connection = new AbortController();
  const { signal } = connection;
  const paths = [...watchedPaths];
  let failure = DISCONNECTED;
  try {
    for await (const event of watch(paths, signal)) {
      if (signal.aborted) return;
      lastActivityTime = performance.now();
      if (event.read !== undefined) storeResult(paths[event.read], event);
      else if (event.failure) failure = event.failure;
    }
  } catch {
    // A broken connection is reported below, like a closed one.
  }
  if (signal.aborted) return;
  failAllReads(failure);
  if (!isUnauthorized()) reconnect(RETRY_DELAY_MS);
}

/** Reports whether the server has refused the token, or requires one. */
export function isUnauthorized() {
  return [...results.values()].some((result) => result.failure?.code === "unauthorized");
}

/** @param {Failure} failure */
function failAllReads(failure) {
  for (const path of watchedPaths) storeResult(path, { failure });
}

/**
 * @param {string} path
 * @param {Result} result
 */
function storeResult(path, { answer, failure }) {
  const isOutage = failure !== undefined && OUTAGE_CODES.has(failure.code);
  results.set(path, { answer: isOutage ? results.get(path)?.answer : answer, failure, receivedAt: performance.now() });
  scheduleRender();
}
