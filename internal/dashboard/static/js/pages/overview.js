// A card for each view. A card follows the newest period with data, and keeps the group that it first showed.

import { h } from "../dom.js";
import { visible } from "../format.js";
import { kinds } from "../kinds/index.js";
import { viewAddress } from "../route.js";
import { renderViewBody } from "../scope.js";
import { formatSelectedTime, resolveSelection } from "../selection.js";
import { PAGE_SIZE, getLastOffset, getOffset, renderPager } from "../ui/pager.js";
import { icon } from "../ui/parts.js";
import { empty, pageHeader } from "../ui/states.js";
import { vitals } from "./health.js";

/** @import {View} from "../types.js" */

/** @type {Map<string, string | undefined>} */
const groupsByViewName = new Map();
addEventListener("hashchange", () => groupsByViewName.clear());

/** @param {View[]} views */
export function renderOverviewPage(views) {
  if (views.length === 0) {
    const advice =
      "Write a configuration with `worker init SAMPLE`, then start `worker run`. This page follows by itself.";
    return [pageHeader("Overview"), h("div.panel", {}, empty("No views yet", advice))];
  }
  // The cards are paged because one connection watches a bounded number of reads.
  const lastOffset = getLastOffset(views.length);
  const offset = Math.min(getOffset(), lastOffset);
  return [
    pageHeader("Overview"),
    vitals(),
    h("div.cards", {}, views.slice(offset, offset + PAGE_SIZE).map(renderCard)),
    renderPager({ offset, total: views.length, findLastOffset: () => lastOffset }),
  ];
}

/** @param {View} view */
function renderCard(view) {
  const kind = kinds[view.kind];
  const selection = resolveSelection(view, { group: groupsByViewName.get(view.name) });
  const { group } = selection.choice;
  groupsByViewName.set(view.name, group);
  const time = view.kind === "presence" ? "" : formatSelectedTime(selection); // its card shows no history
  const caption = [group && visible(group), time].filter(Boolean).join(" · ");
  const link = h("a", { href: viewAddress(view.name, { group }) }, icon(kind.icon), h("span.clip", {}, view.name));
  return h(
    "section.panel.card",
    { "data-key": view.name },
    h("div.card-header", {}, h("h2", {}, link), h("span.muted.clip", {}, caption)),
    renderViewBody(selection, kind.card),
  );
}
