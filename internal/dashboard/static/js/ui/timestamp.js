// A time, both absolute and relative to now.

import { h } from "../dom.js";
import { formatTime } from "../time-format.js";
import { age } from "./parts.js";

/** @param {string} time in RFC 3339 */
export const renderTimestamp = (time) => h("span.timestamp", {}, formatTime(time), " · ", age(time));
