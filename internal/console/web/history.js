// @ts-check
// The sealed epochs, and the notice on a page that reads an earlier one.
import { badge, draw, empty, h, load, panel, table } from "./dom.js";
import { request, store } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{epoch: string, started?: string, scenario: string, defender: string, success: boolean | null, reason?: string, problem?: string}} Line */

/** @type {(success: boolean | null) => Child} */
export const outcome = (success) => success === null ? badge("unmeasured", "warn") : badge(success ? "success" : "failure", success ? "good" : "bad");

/** @returns {import("./dom.js").View} */
export function historyView() {
  const list = h("div", { id: "history" });
  /** @type {string | undefined} */
  let listed;
  function update() {
    const { epoch, debrief } = store.state;
    if (listed === `${epoch} ${debrief}`) return;
    listed = `${epoch} ${debrief}`;
    void load(list, async () => {
      /** @type {{epochs: Line[]}} */
      const { epochs } = await request("GET", "/api/epochs");
      return epochs.length === 0 ? empty("An epoch is listed here once it is sealed.") : table(["Epoch", "Began", "Scenario", "Played by", "Result"], epochs.map(row));
    });
  }
  return { element: panel("History", list), update };
}

/** @type {(line: Line) => Child[]} */
function row({ epoch, started, scenario, defender, success, reason, problem }) {
  if (problem) return [epoch, "", "", "", h("span", { class: "error" }, problem)];
  return [
    h("a", { href: `#${epoch}/debrief` }, epoch), h("time", {}, new Date(started ?? 0).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" })),
    scenario, defender, [outcome(success), " ", reason && h("span", { class: "muted" }, reason)],
  ];
}

/**
 * Says which epoch the page reads, if that is not the latest.
 * @param {HTMLElement} element
 * @param {string} view the name of the one that is open
 */
export function drawEarlier(element, view) {
  const { epoch, phase, latest } = store.state;
  const inPlay = latest.phase === "playing";
  draw(element, [phase, epoch, latest, view], () => phase === "over" && [
    "You are reading ", h("strong", {}, epoch), ", which is over. ",
    h("a", { href: inPlay && view === "debrief" ? "#range" : `#${view}` }, inPlay ? `Join ${latest.epoch}, which is in play` : "Go to the latest epoch"),
  ]);
}
