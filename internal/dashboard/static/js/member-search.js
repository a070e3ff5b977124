// Decides which member a search means.

import { readLive } from "./live.js";
import { getBoardParams } from "./selection.js";

/** @import {Answer, Selection} from "./types.js" */

/**
 * For each searchable kind, the read that looks a member up. Unless `isFound` is set, any answer means that it exists.
 * @type {Record<string, {verb: string, takesTime?: boolean, isFound?: (answer: Answer) => boolean}>}
 */
const LOOKUPS = {
  leaderboard: { verb: "rank", takesTime: true },
  set: { verb: "members", takesTime: true },
  profile: { verb: "profile" },
  presence: { verb: "online", isFound: (answer) => answer.last_seen !== null },
  seen: { verb: "seen", isFound: (answer) => answer.answer !== "no" },
};

/**
 * Removes the white space around the chosen member, unless the view has a member with exactly that name.
 * @param {Selection} selection
 * @returns {Selection}
 */
export function resolveMember(selection) {
  const { view, choice } = selection;
  const { member } = choice;
  const lookup = LOOKUPS[view.kind];
  if (!lookup || !member || member === member.trim() || selection.isPending || selection.failure) return selection;
  const params = lookup.takesTime ? getBoardParams(selection) : { group: choice.group };
  const result = readLive(`${lookup.verb}/${view.name}`, { ...params, member });
  if (!result) return { ...selection, isPending: true };
  const isFound = result.answer && (lookup.isFound?.(result.answer) ?? true);
  return isFound ? selection : { ...selection, choice: { ...choice, member: member.trim() || undefined } };
}
