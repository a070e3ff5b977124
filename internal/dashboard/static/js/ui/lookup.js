// @ts-check
// The form that asks for a member.

import { h } from "../dom.js";

/**
 * @param {Record<string, unknown>} attributes of the input
 * @param {(member: string) => void} find
 */
export function lookupForm(attributes, find) {
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    find(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("member")));
  };
  const input = {
    type: "search",
    name: "member",
    placeholder: "Member’s exact name",
    "aria-label": "Member",
    autocapitalize: "off",
  };
  return h("form.lookup", { onsubmit }, h("input", { ...input, ...attributes }), h("button", {}, "Find"));
}
