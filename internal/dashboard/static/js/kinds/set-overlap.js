// The members that the selected set shares with another period or group.

import { h } from "../dom.js";
import { visible } from "../format.js";
import { readLive } from "../live.js";
import { updateParams } from "../navigation.js";
import { isGrouped } from "../selection.js";
import { formatPeriod, getDate, isDate } from "../time-format.js";
import { renderGroupPicker } from "../ui/group-picker.js";
import { renderDateInput, renderLabel } from "../ui/inputs.js";
import { panel } from "../ui/parts.js";
import { renderFailure, renderPending } from "../ui/region.js";
import { empty } from "../ui/states.js";
import { MEMBER_LIST_FIELDS, renderMembers } from "./set-members.js";

/** @import {Choice, Period, Scope} from "../types.js" */

const OFFSET_PARAM = "overlap_offset";

/**
 * @param {Choice} change
 * @param {{replace?: boolean}} [options]
 */
const selectOtherSet = (change, options) => updateParams({ ...change, [OFFSET_PARAM]: undefined }, options);

/**
 * An intersection is expensive, so it is read only after the user names the other set.
 * @param {Scope} scope
 * @param {string} timeName of the selected set
 */
export function renderOverlapPanel(scope, timeName) {
  const { view, choice, selection } = scope;
  const hasPeriod = selection.periods.length > 0;
  if (!hasPeriod && !isGrouped(view)) return null;
  const otherAt = hasPeriod ? choice.overlap_at : undefined;
  const otherGroup = isGrouped(view) ? choice.overlap_group : undefined;
  const periodResult = otherAt ? readLive(`periods/${view.name}`, { period: choice.period, at: otherAt }) : undefined;
  /** @type {Period | undefined} */
  const otherPeriod = periodResult?.answer?.periods[0];

  const groupPicker =
    isGrouped(view) &&
    renderGroupPicker({
      view,
      name: "overlap_group",
      label: `other ${view.by?.join(" / ")}`,
      group: otherGroup,
      noGroupText: "The same",
      onSelect: (group) => selectOtherSet({ overlap_group: group }),
    });
  const toolbar = h(
    "div.toolbar",
    {},
    h("div.control", {}, hasPeriod && renderPeriodInputs(scope, otherPeriod)),
    h("div.control", {}, groupPicker),
  );

  const renderResult = () => {
    if (!otherAt && !otherGroup) return h("p.muted", {}, "Choose another set, to list the members that are in both.");
    if (otherAt && !periodResult) return renderPending("div.stack.live.paged", `overlap/${view.name}`);
    if (!otherPeriod && periodResult?.failure) return renderFailure(periodResult.failure);
    return renderSharedMembers(scope, timeName, otherPeriod, otherGroup);
  };
  return panel("Overlap", toolbar, renderResult());
}

/**
 * @param {Scope} scope
 * @param {Period | undefined} otherPeriod
 */
function renderPeriodInputs({ choice, selection }, otherPeriod) {
  const previous = selection.adjacent?.previous ?? selection.periods.at(-2)?.label;
  const date = isDate(choice.overlap_at) ? choice.overlap_at : otherPeriod && getDate(otherPeriod.start);
  const input = renderDateInput("overlap_at", date, (value, options) => selectOtherSet({ overlap_at: value }, options));
  const isPrevious = choice.overlap_at === previous;
  const onclick = () => selectOtherSet({ overlap_at: isPrevious ? undefined : previous });
  return [
    renderLabel(`other ${choice.period}`, input),
    previous && h("button", { "aria-pressed": String(isPrevious), onclick }, `The ${choice.period} before`),
  ];
}

/**
 * @param {Scope} scope
 * @param {string} timeName
 * @param {Period | undefined} otherPeriod
 * @param {string | undefined} otherGroup
 */
function renderSharedMembers({ liveList, board, choice }, timeName, otherPeriod, otherGroup) {
  const { period = "", group = "" } = choice;
  const params = {
    period,
    at: otherPeriod ? [String(board.at), otherPeriod.label] : board.at,
    group: otherGroup ? [group, otherGroup] : group,
  };
  /**
   * @param {string} setTimeName
   * @param {string} setGroup
   */
  const formatSetName = (setTimeName, setGroup) =>
    [otherGroup && visible(setGroup), otherPeriod && setTimeName].filter(Boolean).join(" on ");
  const otherName = formatSetName(otherPeriod ? formatPeriod(otherPeriod, period) : "", otherGroup ?? "");
  const label = `In both ${formatSetName(timeName, group)} and ${otherName}`;
  return liveList("overlap", params, { ...MEMBER_LIST_FIELDS, offsetParam: OFFSET_PARAM }, (answer) =>
    answer.count === 0 && !answer.notes ? empty("No shared members", `${label}: 0.`) : renderMembers(label, answer),
  );
}
