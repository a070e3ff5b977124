// Requests that the user starts with a button, and that are not watched.

import { createAuthHeaders, queryString } from "./api.js";
import { h } from "./dom.js";
import { scheduleRender } from "./live.js";

/** @import {Answer, Params} from "./types.js" */

/** A browser reads an object URL after the click has returned. */
const OBJECT_URL_LIFETIME_MS = 60_000;

/** @type {{address: string, message: string} | undefined} */
let lastError;

/**
 * @param {string} resource a path below /v1/
 * @param {Params} params
 * @param {string} mediaType
 */
async function sendRequest(resource, params, mediaType) {
  const headers = { ...createAuthHeaders(), Accept: mediaType };
  const response = await fetch(`v1/${resource}${queryString(params)}`, { headers });
  if (response.ok) return response;
  const failure = await response.json().catch(() => ({ error: `HTTP status ${response.status}` }));
  throw new Error(failure.error);
}

/**
 * @param {string} resource
 * @param {Params} params
 * @returns {Promise<Answer>}
 */
export async function fetchAnswer(resource, params) {
  const response = await sendRequest(resource, params, "application/json");
  return response.json();
}

/**
 * Saves a read's CSV as a file. A link cannot send the token, so the body passes through a blob.
 * @param {string} resource
 * @param {Params} params
 * @param {string} fileName
 */
export async function downloadCSV(resource, params, fileName) {
  const response = await sendRequest(resource, params, "text/csv");
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
}

/**
 * Runs `action`. If it fails, getActionError returns its error until the next action or another address.
 * @param {string} description the start of the error message, such as "The download"
 * @param {() => Promise<void>} action
 */
export async function runAction(description, action) {
  lastError = undefined;
  try {
    await action();
  } catch (error) {
    const cause = error instanceof Error ? error.message : String(error);
    lastError = { address: location.hash, message: `${description} failed: ${cause}` };
  }
  scheduleRender();
}

export function getActionError() {
  return lastError?.address === location.hash ? lastError.message : undefined;
}
