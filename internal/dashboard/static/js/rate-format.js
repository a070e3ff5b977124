// Formats a probability that may be very small.

import { percent, toFloat } from "./format.js";

/** @import {Numeric} from "./format.js" */

const MIN_RATE = 1e-9;
const MIN_PERCENT_RATE = 1e-4;
const oddsFormat = new Intl.NumberFormat(undefined, {
  notation: "compact",
  compactDisplay: "long",
  maximumSignificantDigits: 2,
});

/** @param {Numeric} rate */
export function formatRate(rate) {
  const value = toFloat(rate);
  if (value < MIN_RATE) return "under 1 in a billion";
  return value < MIN_PERCENT_RATE ? `1 in ${oddsFormat.format(1 / value)}` : percent(value);
}
