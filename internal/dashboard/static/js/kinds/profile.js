// @ts-check

import { viewAddress } from "../route.js";
import { lookupForm } from "../ui/lookup.js";
import { panel, table, userText } from "../ui/parts.js";
import { empty } from "../ui/states.js";

/** @import {Answer, Kind} from "../types.js" */

const invitation = () => empty("Look a member up", "A profile holds the latest value of each of a member’s fields.");

/** @type {Kind} */
export const profile = {
  label: "Profiles",
  icon: "M3 5h18v14H3zM9 9a2 2 0 100 4 2 2 0 000-4zM6 16h6M15 10h3M15 14h3",
  searchable: true,
  card: ({ view }) => [invitation(), lookupForm({}, (member) => location.assign(viewAddress(view.name, { member })))],
  page: ({ live, board, choice: { member } }) =>
    panel("Profile", member ? live("profile", { ...board, member }, fields) : invitation()),
};

/** @param {Answer} answer */
const fields = (answer) =>
  table(
    ["Field", "Value"],
    Object.entries(answer.fields).map((field) => field.map(userText)),
  );
