// Renders the whole page from its address and the latest results.

import { h, update } from "./dom.js";
import { isUnauthorized, readLive, renderNow, startRenderLoop } from "./live.js";
import { healthPage } from "./pages/health.js";
import { renderNotificationsPage } from "./pages/notifications.js";
import { renderOverviewPage } from "./pages/overview.js";
import { renderSignInPage } from "./pages/sign-in.js";
import { renderViewPage } from "./pages/view.js";
import { getActionError } from "./requests.js";
import { currentRoute } from "./route.js";
import { alertFor, navigation, pulse } from "./shell.js";
import { prose } from "./ui/parts.js";
import { empty, loading, pageHeader } from "./ui/states.js";

/** @import {Content, View} from "./types.js" */

/** @type {Record<string, {title: string, render: (views: View[]) => Content}>} */
const PAGES = {
  "": { title: "Overview", render: renderOverviewPage },
  health: { title: "Health", render: healthPage },
  notifications: { title: "Notifications", render: renderNotificationsPage },
};

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const getPath = () => location.hash.split("?")[0];

/**
 * Outlives a failure of the read, so that the navigation does.
 * @type {View[] | undefined}
 */
let views;
let renderedPath = getPath();

function renderDocument() {
  const { answer, failure } = readLive("views") ?? {};
  if (answer || failure?.code === "no_view") views = answer?.views ?? [];
  const status = readLive("status");
  const actionError = getActionError();
  update(getElement("pulse"), status && pulse(status));
  update(getElement("alert"), [status && alertFor(status), actionError && h("p.notice.bad", {}, prose(actionError))]);

  const isLocked = isUnauthorized();
  update(getElement("nav"), !isLocked && navigation(views ?? []));
  const content = isLocked ? renderSignInPage() : views ? renderRoutedPage(views) : loading();
  update(getElement("page"), h("div.stack", { "data-key": isLocked ? "sign-in" : `page ${getPath()}` }, content));
}

/** @param {View[]} views */
function renderRoutedPage(views) {
  const { page, name, choice } = currentRoute();
  const { title, render } = Object.hasOwn(PAGES, page) ? PAGES[page] : PAGES[""];
  const documentTitle = `${page === "view" ? name : title} · Tallyline`;
  if (document.title !== documentTitle) {
    document.title = documentTitle;
    getElement("nav").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
  if (page !== "view") return render(views);
  const view = views.find((candidate) => candidate.name === name);
  if (view) return renderViewPage(view, views, choice);
  return [
    pageHeader("No such view"),
    empty(`There is no view called “${name}”`, "It may have been dropped or renamed."),
  ];
}

addEventListener("hashchange", () => {
  getElement("page").focus({ preventScroll: true }); // a render does not overwrite the input that has the focus
  renderNow();
  if (getPath() !== renderedPath) scrollTo(0, 0);
  renderedPath = getPath();
});

startRenderLoop(renderDocument);
