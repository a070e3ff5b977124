// @ts-check
// Turns values into text for people.

const exact = new Intl.NumberFormat(undefined, { maximumFractionDigits: 9 });
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });
const share = new Intl.NumberFormat(undefined, { style: "percent", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat(undefined, { style: "narrow" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["year", 365 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

/** @typedef {number | {rawJSON: string}} Numeric a number, or the digits of one that a float would round */

/** @param {Numeric} value */
const digitsOf = (value) => /** @type {number} */ (typeof value === "number" ? value : value.rawJSON);

/** @param {Numeric} value */
export const toFloat = (value) => Number(digitsOf(value));

/** @param {Numeric} value */
export const number = (value) => exact.format(digitsOf(value));

/** @param {number} value */
export const compact = (value) => short.format(value);

/** @param {Numeric} fraction */
export const percent = (fraction) => share.format(toFloat(fraction));

/**
 * Returns a format that gives each of the values as many decimals as the longest needs.
 * @param {Numeric[]} values
 */
export function aligned(values) {
  const places = (/** @type {Numeric} */ value) =>
    exact.formatToParts(digitsOf(value)).find((part) => part.type === "fraction")?.value.length ?? 0;
  const column = new Intl.NumberFormat(undefined, { minimumFractionDigits: Math.max(0, ...values.map(places)) });
  return (/** @type {Numeric} */ value) => column.format(digitsOf(value));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} time */
export function fromNow(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
  return Math.abs(seconds) < 1 ? "now" : relative.format(Math.trunc(seconds / length), unit);
}

/**
 * Shows a field of an event, with its control and direction characters spelled out.
 * @param {unknown} value
 */
export function visible(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(4, "0");
    return { "\t": "\\t", "\n": "\\n", "\r": "\\r" }[character] ?? `\\u${code}`;
  });
}
