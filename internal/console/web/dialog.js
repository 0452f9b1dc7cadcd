// @ts-check
// The one dialog through which people confirm anything.
import { button, fill, h, toast } from "./dom.js";
import { store } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Set<() => void>} */
const open = new Set();

/** Lets each open dialog check that it still makes sense. */
export function refreshDialogs() {
  for (const refresh of open) refresh();
}

/** @returns {() => string} a check that the epoch and its phase are still those of now */
export function sameEpoch() {
  const { epoch, phase } = store.state;
  return () => {
    if (store.state.epoch === epoch && store.state.phase === phase) return "";
    return phase === "playing" ? `Epoch ${epoch} is over.` : "The range has been put to use since you opened this.";
  };
}

/**
 * Asks before doing something. What act returns replaces the dialog's content; nothing closes it.
 * It cannot be confirmed while part of it is loading or has failed to, and cannot be cancelled once it is confirmed.
 * @param {string} title
 * @param {Child} content
 * @param {string} label of the button that confirms
 * @param {() => Promise<Child | void>} act
 * @param {() => string} [moot] says why the question no longer stands, or returns ""
 */
export function confirmThen(title, content, label, act, moot = sameEpoch()) {
  let working = false, lapsed = "", failure = "";
  const heading = h("h2", { id: "dialog-title" }, title);
  const error = h("p", { class: "error", role: "alert" });
  const note = h("span", { class: "muted grow" }, "This can no longer be cancelled.");
  const submit = h("button", { class: "primary", id: "confirm" });
  const cancel = button("Cancel", () => dialog.close());
  const form = h("form", { class: "stack", onsubmit, onloaded: refresh }, heading, content, error, h("div", { class: "row buttons" }, note, cancel, submit));
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-labelledby": heading.id, onclose }, form));
  open.add(refresh);
  refresh();
  document.body.append(dialog);
  dialog.showModal();

  function onclose() {
    open.delete(refresh);
    dialog.remove();
  }

  function refresh() {
    if (!working) lapsed ||= store.ousted || moot();
    error.textContent = lapsed ? `${lapsed} You can only close this.` : failure;
    note.hidden = !working;
    dialog.setAttribute("closedby", working ? "none" : "closerequest");
    Object.assign(cancel, { disabled: working, textContent: lapsed ? "Close" : "Cancel" });
    Object.assign(submit, { disabled: working || Boolean(lapsed || form.querySelector(".state")), textContent: working ? "Working…" : label });
  }

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    refresh();
    if (submit.matches(":disabled")) return;
    [working, failure] = [true, ""];
    refresh();
    try {
      show(await act());
    } catch (thrown) {
      [working, failure] = [false, /** @type {Error} */ (thrown).message];
      if (!dialog.open) toast(`${title}: ${failure}`, true);
      refresh();
      (lapsed ? cancel : submit).focus();
    }
  }

  /** @param {Child | void} outcome */
  function show(outcome) {
    open.delete(refresh);
    if (!outcome) return dialog.close();
    if (!dialog.open) return toast(`${title}: done.`); // Some browsers let Escape close any dialog.
    const close = button("Close", () => dialog.close(), { class: "primary", id: "close" });
    dialog.removeAttribute("closedby");
    fill(form, heading, outcome, h("div", { class: "row buttons" }, close));
    close.focus();
  }
}
