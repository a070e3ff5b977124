// @ts-check
// How each kind of view is drawn.

import { counter } from "./counter.js";
import { distinct } from "./distinct.js";
import { due } from "./due.js";
import { leaderboard } from "./leaderboard.js";
import { presence } from "./presence.js";
import { profile } from "./profile.js";
import { recent } from "./recent.js";
import { seen } from "./seen.js";
import { set } from "./set.js";

/** @type {Record<string, import("../types.js").Kind>} */
export const kinds = { leaderboard, presence, distinct, counter, recent, set, seen, profile, due };

/**
 * Returns the periods that a view can be shown by, the default first.
 * @param {import("../types.js").View} view
 */
export const periodsOf = (view) => kinds[view.kind].periods?.(view) ?? view.periods ?? [];
