// @ts-check
// What the instructor's page and the intruder's have in common.
import { badge, button, clock, h, table } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{id: string, name: string, role: string}} Link */
/** @typedef {{started: string, detail: string, ok: boolean}} Step */

const pollMilliseconds = 1000;

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Sends a request to the page's own server, and throws what it refuses with.
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  const response = await fetch(path, { method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } })
    .catch(() => { throw new Error("labctl does not answer."); });
  if (response.status === 401) location.reload();
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/**
 * Shows what a path returns, now and every second.
 * @template T
 * @param {() => string} path
 * @param {(state: T) => void} show
 * @returns {() => Promise<void>} looks again at once
 */
export function follow(path, show) {
  let [sent, shown] = [0, 0];
  async function look() {
    const mine = ++sent;
    const state = await call("GET", path()).catch((error) => { byId("connection").textContent = error.message; });
    if (!state || mine < shown) return;
    [shown, byId("connection").textContent] = [mine, ""];
    show(state);
  }
  const repeat = () => { void look().finally(() => setTimeout(repeat, pollMilliseconds)); };
  repeat();
  return look;
}

/** @type {(title: string, text: string, verb: string) => Promise<boolean>} */
export const confirmed = (title, text, verb) => new Promise((resolve) => {
  const dialog = /** @type {HTMLDialogElement} */ (h("dialog", { "aria-label": title }, h("div", { class: "stack" }, h("h2", {}, title), h("p", {}, text),
    h("div", { class: "row buttons" }, button("Cancel", () => dialog.close()), button(verb, () => dialog.close("yes"), { class: "danger", id: "confirm" })))));
  dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  });
  document.body.append(dialog);
  dialog.showModal();
});

/** @type {(steps: Step[] | null | undefined, side: "intruder" | "defenders") => Child} colours each result as news for that side */
export const stepTable = (steps, side) => steps
  ? table(["Time", "Step", "Result"], steps.map((step) =>
    [clock(step.started), step.detail, badge(step.ok ? "succeeded" : "stalled", step.ok === (side === "intruder") ? "good" : "bad")]))
  : h("p", { class: "muted" }, "No step so far.");

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const theme = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
}
prefersDark.addEventListener("change", applyTheme);
byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
});
applyTheme();
