// One view, with its controls.

import { h } from "../dom.js";
import { kinds } from "../kinds/index.js";
import { readLive, scheduleRender } from "../live.js";
import { resolveMember } from "../member-search.js";
import { replaceParams } from "../navigation.js";
import { renderViewBody } from "../scope.js";
import { LATEST, isGrouped, resolveSelection } from "../selection.js";
import { formatTime } from "../time-format.js";
import { badge } from "../ui/parts.js";
import { pageHeader } from "../ui/states.js";
import { hasLaterData } from "../ui/time-picker.js";
import { renderToolbar } from "../ui/toolbar.js";
import { stateBadge } from "./health.js";

/** @import {Choice, Selection, View} from "../types.js" */

/**
 * @param {View} view
 * @param {View[]} views
 * @param {Choice} requested the parameters in the address
 */
export function renderViewPage(view, views, requested) {
  const kind = kinds[view.kind];
  const selection = resolveSelection(view, requested);
  const profileNames = kind.joinsProfiles ? listJoinableProfiles(selection, views) : [];
  selection.choice.with = profileNames.find((name) => name === requested.with);
  pinDefaults(selection, requested);
  const subtitle = h("p.muted", {}, `${kind.label} · ${view.timezone}`);
  return [
    pageHeader(view.name, subtitle, renderBadges(selection)),
    renderToolbar(selection, profileNames),
    renderViewBody(resolveMember(selection), kind.page),
  ];
}

/**
 * A profile with groups is read in the board's group, so both views must be grouped by the same fields.
 * @param {Selection} selection
 * @param {View[]} views
 */
function listJoinableProfiles({ view, choice }, views) {
  /** @param {View} profile */
  const hasBoardGroup = (profile) => choice.group && JSON.stringify(profile.by) === JSON.stringify(view.by);
  return views
    .filter((other) => other.kind === "profile" && (!isGrouped(other) || hasBoardGroup(other)))
    .map((profile) => profile.name);
}

/**
 * Writes the default group and period into the address, so that neither this page nor a link to it moves when another
 * group or period gets data. A series by minute would be outdated at once, so it follows the newest data.
 * @param {Selection} selection
 * @param {Choice} requested
 */
function pinDefaults({ view, choice, periods, range }, requested) {
  const { period, last, group } = choice;
  const followsLatest = period === "minute" && kinds[view.kind].getSeriesLength;
  const defaultAt = followsLatest ? LATEST : periods.at(-1)?.label;
  const at = choice.at || (view.latest && !range ? defaultAt : undefined);
  replaceParams({ period, at, last, group });
  if (at && at !== requested.at) scheduleRender();
}

/**
 * Says when a view is not live, does not reach back to its first event, or has newer data than the page shows.
 * @param {Selection} selection
 */
function renderBadges(selection) {
  const status = readLive("status")?.answer?.views[selection.view.name];
  return h(
    "p.badges",
    {},
    status && status.state !== "live" && stateBadge(status),
    status?.complete_from && badge(`complete from ${formatTime(status.complete_from)}`, "warn"),
    hasLaterData(selection) && badge(`a later ${selection.choice.period} has data`, "accent"),
  );
}
