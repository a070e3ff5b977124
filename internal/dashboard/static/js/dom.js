// @ts-check
// Builds and updates elements. Strings only ever become text nodes.

/** @import {Content} from "./types.js" */

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit"];

/**
 * Makes an element: `h("td.number", {title: "Score"}, "12")`.
 * @param {string} selector a tag and its classes
 * @param {Record<string, any>} [attributes] handlers too; `style` is an object
 * @param {Content[]} children
 * @returns {HTMLElement}
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = /** @type {HTMLElement} */ (
    SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag)
  );
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) Reflect.set(element, name, value);
    else if (name === "style") for (const property in value) element.style.setProperty(property, value[property]);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodesOf(children));
  return element;
}

/**
 * @param {Content} content
 * @returns {Node[]}
 */
function nodesOf(content) {
  if (Array.isArray(content)) return content.flatMap(nodesOf);
  if (!content) return [];
  return [content instanceof Node ? content : document.createTextNode(String(content))];
}

/**
 * Makes the parent's children look like the content, changing as little as it
 * can, so that focus, selection and scrolling survive a live update.
 * @param {Element} parent
 * @param {Content} content
 */
export function update(parent, content) {
  const wanted = nodesOf(content);
  const keys = new Set(wanted.map(getKey));
  for (const child of [...parent.children]) if (getKey(child) && !keys.has(getKey(child))) child.remove();
  wanted.forEach((node, i) => {
    removeUntilKey(parent, i, getKey(node));
    const current = parent.childNodes[i];
    if (!current) parent.append(node);
    else if (getKey(current) !== getKey(node)) current.before(node);
    else if (current.nodeName !== node.nodeName) current.replaceWith(node);
    else if (current instanceof Element) updateElement(/** @type {any} */ (current), /** @type {any} */ (node));
    else if (current.nodeValue !== node.nodeValue) current.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * An element with the attribute data-key is updated only from an element with the same key.
 * @param {Node} node
 */
const getKey = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Brings a later child that has `key` to `index`. It removes the children in between, because a move drops the focus.
 * @param {Element} parent
 * @param {number} index
 * @param {string | null} key
 */
function removeUntilKey(parent, index, key) {
  if (!key || !parent.childNodes[index] || getKey(parent.childNodes[index]) === key) return;
  const following = [...parent.childNodes].slice(index);
  const matchIndex = following.findIndex((child) => getKey(child) === key);
  for (const child of following.slice(0, Math.max(0, matchIndex))) child.remove();
}

/**
 * @param {HTMLElement} current
 * @param {HTMLElement} wanted
 */
function updateElement(current, wanted) {
  if (wanted.hasAttribute("aria-busy")) return current.setAttribute("aria-busy", "true"); // see renderPending
  const hasNewValue = current.getAttribute("value") !== wanted.getAttribute("value");
  for (const name of new Set([...current.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === current.getAttribute(name)) continue; // the reader decides what is open
    if (value === null) current.removeAttribute(name);
    else if (name === "style")
      current.style.cssText = wanted.style.cssText; // the CSP forbids the attribute
    else current.setAttribute(name, value);
  }
  for (const handler of HANDLERS) Reflect.set(current, handler, Reflect.get(wanted, handler));
  const value = Reflect.get(wanted, "value");
  const hasNewSelection = current.querySelector(":scope > option[selected]")?.getAttribute("value") !== value;
  update(current, [...wanted.childNodes]);
  const isStaleInput = current instanceof HTMLInputElement && hasNewValue && current !== document.activeElement;
  if (isStaleInput || (current instanceof HTMLSelectElement && hasNewSelection)) current.value = value;
}
