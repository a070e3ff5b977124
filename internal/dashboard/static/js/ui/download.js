// The button that saves a whole board or set.

import { h } from "../dom.js";
import { scheduleRender } from "../live.js";
import { downloadCSV, runAction } from "../requests.js";

/** @import {Params, Scope} from "../types.js" */

let isDownloading = false;

/**
 * @param {Scope} scope
 * @param {Params} params of the read `export`
 */
export function renderDownloadButton({ view, choice }, params) {
  const timeParts = choice.period ? [params.at] : [choice.last, choice.from, choice.through];
  const name = [view.name, choice.group, ...timeParts].filter(Boolean).join("-");
  const fileName = `${name.replace(/[^\p{L}\p{N}_+-]+/gu, "_").slice(0, 100)}.csv`;
  const onclick = async () => {
    if (isDownloading) return;
    isDownloading = true;
    scheduleRender();
    await runAction("The download", () => downloadCSV(`export/${view.name}`, params, fileName));
    isDownloading = false;
  };
  const text = isDownloading ? "Downloading…" : "Download CSV";
  return h("button.download", { "aria-disabled": String(isDownloading), onclick }, text);
}
