// Renders the latest result of a read: its answer, its failure, or a placeholder.

import { h } from "../dom.js";
import { readLive } from "../live.js";
import { prose } from "./parts.js";
import { empty, loading } from "./states.js";

/** @import {Answer, Content, Failure, Params} from "../types.js" */

/**
 * Returns an element whose previous content, if it has any, stays in the document. Focus and scroll are thus kept
 * while the next result loads.
 * @param {string} selector
 * @param {string} key
 * @param {Content} [placeholder] shown if there is no previous content
 */
export function renderPending(selector, key, placeholder = loading()) {
  return h(selector, { "data-key": key, "aria-busy": "true" }, placeholder);
}

/**
 * Turns a message of the server into a sentence.
 * @param {string} message
 * @param {string} [viewName] keeps its letter case at the start of `message`
 */
function toSentence(message, viewName) {
  const startsWithName = message.startsWith(`${viewName} `) || /^\w+_/.test(message);
  const text = startsWithName ? message : message.charAt(0).toUpperCase() + message.slice(1);
  return /[.?]$/.test(text) ? text : `${text}.`;
}

/**
 * Returns the notes of an answer as sentences. The note on its age is omitted: a watch does not update that text,
 * and the page's alert reports the lag.
 * @param {Answer} answer
 * @returns {string[]}
 */
function listNotes({ notes = [], view }) {
  return notes
    .filter((/** @type {string} */ note) => !note.startsWith("this is as of "))
    .map((/** @type {string} */ note) => toSentence(note, view));
}

/** @param {Answer} answer */
export const renderNotes = (answer) => listNotes(answer).map((note) => h("p.muted.note", {}, prose(note)));

/**
 * Renders an empty answer, whose notes name the latest period with data.
 * @param {string} title
 * @param {Answer} answer
 */
export const renderEmptyAnswer = (title, answer) =>
  empty(title, listNotes(answer).join(" ") || "Events show here as they arrive.");

/** @param {Failure} failure */
export const renderFailure = (failure) => empty("This cannot be shown", failure.error);

/**
 * During an outage, the last answer is shown dimmed.
 * @param {string} resource a path below /v1/
 * @param {Params} params
 * @param {(answer: Answer) => Content} renderAnswer
 * @param {(failure: Failure) => Content} [renderReadFailure]
 */
export function renderLive(resource, params, renderAnswer, renderReadFailure = renderFailure) {
  const result = readLive(resource, params);
  if (!result) return renderPending("div.stack.live", resource);
  const { answer, failure } = result;
  const content = answer ? renderAnswer(answer) : failure && renderReadFailure(failure);
  return h(answer && failure ? "div.stack.live.outdated" : "div.stack.live", { "data-key": resource }, content);
}
