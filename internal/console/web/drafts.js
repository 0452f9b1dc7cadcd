// @ts-check
// What has been typed and not yet sent. It outlasts a reload, and belongs to one tab, one person and one epoch.
import { root, store } from "./store.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();

/**
 * Gives a field its draft back, and keeps the draft as it changes.
 * @template {HTMLElement} T
 * @param {string} name
 * @param {T} element
 * @param {string} [epoch] is "" for a draft that holds in any epoch
 * @returns {T}
 */
export function kept(name, element, epoch = store.state.epoch) {
  const field = /** @type {Field} */ (/** @type {HTMLElement} */ (element));
  const key = JSON.stringify([root.pathname, store.state.me.name, epoch, name]);
  const draft = sessionStorage.getItem(key);
  if (draft !== null && (!("options" in field) || [...field.options].some(({ value }) => value === draft))) field.value = draft;
  keys.set(field, key);
  field.addEventListener("input", () => sessionStorage.setItem(key, field.value));
  return element;
}

/** @type {(field: Field) => void} empties a field whose text has been sent */
export function sent(field) {
  field.value = "";
  sessionStorage.removeItem(keys.get(field) ?? "");
}
