// The inputs that the pickers are made of.

import { h } from "../dom.js";

/** @import {Content} from "../types.js" */

/** @typedef {{value: string, text: string, disabled?: boolean}} MenuOption */

/** Typing a year passes through 0002, 0020 and 0202, which this bound makes invalid. */
const MIN_DATE = "1000-01-01";
const MAX_DATE = "9999-12-31";

/**
 * The date input that has changed since it last received the focus.
 * @type {EventTarget | null}
 */
let editedDateInput = null;
document.addEventListener("focusout", () => {
  editedDateInput = null;
});

/**
 * @param {string} text
 * @param {Content} input
 */
export const renderLabel = (text, input) => h("label", {}, h("span.muted", {}, text), input);

/**
 * @param {string} name
 * @param {MenuOption[]} options
 * @param {string | undefined} selectedValue
 * @param {(value: string | undefined) => void} onSelect receives undefined for the value ""
 * @param {string} [ariaLabel] for a menu without a visible label
 */
export function renderMenu(name, options, selectedValue, onSelect, ariaLabel) {
  /** @param {Event} event */
  const onchange = (event) => onSelect(/** @type {HTMLSelectElement} */ (event.target).value || undefined);
  const elements = options.map(({ value, text, disabled }) => {
    const selected = !disabled && value === (selectedValue ?? "");
    return h("option", { "data-key": disabled ? "disabled" : `value ${value}`, value, selected, disabled }, text);
  });
  return h("select", { name, "aria-label": ariaLabel, onchange }, elements);
}

/**
 * Each key press may give another valid date. With `replace`, the dates of one edit share one history entry.
 * @param {string} name
 * @param {string | undefined} value
 * @param {(date: string, options: {replace: boolean}) => void} onSelect
 * @param {string} [ariaLabel]
 */
export function renderDateInput(name, value, onSelect, ariaLabel) {
  /** @param {Event} event */
  const onchange = (event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    if (!input.value || !input.validity.valid) return;
    const replace = editedDateInput === input;
    editedDateInput = input;
    onSelect(input.value, { replace });
  };
  return h("input", { type: "date", name, "aria-label": ariaLabel, min: MIN_DATE, max: MAX_DATE, value, onchange });
}
