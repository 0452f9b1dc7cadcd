// Builds the page from nodes. Nothing here parses markup, so text from the range stays text.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {{element: HTMLElement, update: (argument: string) => void}} View */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, any>} attributes functions become listeners; false and null are left out
 * @param {Child[]} children
 * @returns {T}
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), ["onclick", "onsubmit"].includes(name) ? once(value) : value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** @type {(listener: (event: Event) => unknown) => (event: Event) => void} ignores further events until the promise that it returns has settled */
function once(listener) {
  let busy = false;
  return async (event) => {
    if (busy) return event.preventDefault();
    const work = listener(event);
    busy = work instanceof Promise;
    await Promise.resolve(work).finally(() => { busy = false; });
  };
}

// The second click of a double click would hit whatever the first has put there: Unclaim, Resume, or a dialog's button.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("button:not(.item, .more)")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

/** @type {(children: Child[]) => (Node | string)[]} */
const nodes = (children) => children.flat(Infinity).filter((child) => child !== false && child != null);

/** @type {(tag: string, attributes?: Record<string, any>, ...children: Child[]) => HTMLElement} */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Record<string, any>, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces an element's content. Focus stays with the control that has the same data-key.
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...nodes(children));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Fills an element, unless what it shows is the same as last time.
 * @param {Element} element
 * @param {unknown} inputs
 * @param {() => Child} render
 */
export function draw(element, inputs, render) {
  const signature = JSON.stringify(inputs);
  if (drawn.get(element) === signature) return;
  drawn.set(element, signature);
  fill(element, render());
}

/** @type {WeakMap<Element, object>} */
const loads = new WeakMap();

/**
 * Shows a loading state, and then the result or the error. A later load wins over an earlier one.
 * @param {Element} element
 * @param {() => Promise<Child>} render
 */
export async function load(element, render) {
  const mine = {};
  loads.set(element, mine);
  fill(element, h("p", { class: "state loading" }, "Loading…"));
  const content = await render().catch((error) =>
    h("div", { class: "state error", role: "alert" }, error.message, button("Try again", () => load(element, render))));
  if (loads.get(element) !== mine) return;
  fill(element, content);
  element.dispatchEvent(new Event("loaded", { bubbles: true }));
}

/** @type {(label: string, onclick: (event: Event) => unknown, attributes?: Record<string, any>) => HTMLElement} */
export const button = (label, onclick, attributes = {}) => h("button", { type: "button", "data-key": label, onclick, ...attributes }, label);

/** @type {(...children: Child[]) => HTMLElement} */
export const empty = (...children) => h("div", { class: "state" }, children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const section = (title, ...children) => h("section", { class: "stack tight" }, h("h3", {}, title), children);

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
export const panel = (title, ...children) => h("section", { class: "panel stack" }, h("h2", {}, title), children);

/** @type {(pairs: [string, Child][]) => HTMLElement} leaves out pairs without a value */
export const facts = (pairs) => h("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));

/** @type {(headings: string[], rows: Child[][], attributes?: Record<string, any>) => HTMLElement} */
export const table = (headings, rows, attributes = {}) => h("table", attributes,
  h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
  h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => {
    const content = h("div", {}, cell);
    const { length } = content.textContent;
    return h("td", { "data-label": headings[i], class: length === 0 ? "blank" : length > 17 ? "long" : "short" }, content);
  })))));

/** @type {(element: Element) => void} brings a pane into view where it lies below its list */
export const reveal = (element) => { if (matchMedia("(max-width: 900px)").matches) element.scrollIntoView(); };

/** @type {(options: [string, string][], attributes?: Record<string, any>) => HTMLSelectElement} */
export const select = (options, attributes = {}) => h("select", attributes, options.map(([value, label]) => h("option", { value }, label)));

/** @type {Map<string, string>} */
const tones = new Map(Object.entries({
  bad: "critical high untrusted false_positive without_evidence violation disrupted fault harm failed isolated unsafe silent fail succeeded wrong",
  warn: "medium corroborated refused denied paused reverting preparing opening unanswered tolerated",
  good: "verified correct detected approved reporting playing pass stalled safe right",
}).flatMap(([tone, words]) => words.split(" ").map((word) => [word, tone])));

/** @type {(word: string, tone?: string) => Child} */
export const badge = (word, tone = tones.get(word) ?? "") => !!word && h("span", { class: `badge ${tone}` }, word.replaceAll("_", " "));

/** @type {(principal: string) => string} a name in the ledger, as it begins a sentence */
export const who = (principal) => principal.replace(/^playbook:/, "Playbook ");

const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @type {(when: string | number) => HTMLElement} */
export const clock = (when) => h("time", { class: "muted" }, clockFormat.format(new Date(when)));

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

/** @type {(text: string, failed?: boolean) => void} */
export function toast(text, failed = false) {
  const note = h("p", { class: failed && "failed" }, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), failed ? 10000 : 5000);
}

/** @type {(work: Promise<unknown>) => Promise<unknown>} shows a failure as a toast */
export const attempt = (work) => work.catch((error) => toast(error.message, true));

/** @type {(event: KeyboardEvent) => void} moves through a list of items with the arrow keys */
export function arrows(event) {
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  next?.focus();
}
