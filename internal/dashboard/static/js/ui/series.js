// Text about a series of periods.

import { counted } from "../format.js";

/** @import {Period, View} from "../types.js" */

/**
 * Reports whether the view stores a period that ends, and so can be read over a range.
 * @param {View} view
 */
export const hasBoundedPeriod = (view) => Boolean(view.periods?.some((period) => period !== "all"));

/**
 * Counts the periods that have not expired, such as "8 days".
 * @param {Period[]} periods
 * @param {string} periodName
 */
export const formatKeptCount = (periods, periodName) =>
  counted(periods.filter((period) => period.state !== "expired").length, periodName);

/**
 * Says how much of the series is past `keep`, or returns undefined if none is.
 * @param {Period[]} periods
 * @param {string} periodName
 */
export function formatExpiredCount(periods, periodName) {
  const expiredCount = periods.filter((period) => period.state === "expired").length;
  if (expiredCount > 0) return `${counted(expiredCount, `earlier ${periodName}`)} expired`;
  return periods.some((period) => period.state === "partly_expired") ? "partly expired" : undefined;
}

/**
 * Says that a period is unfinished or past `keep`, or returns undefined.
 * @param {Period | undefined} period
 */
export function formatState(period) {
  if (period?.state === "current") return "unfinished";
  return period?.state.endsWith("expired") ? period.state.replace("_", " ") : undefined;
}
