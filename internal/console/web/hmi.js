// @ts-check
// The page that an HMI shows to the plant's operators. It comes from a guest, so it stays in a sandbox.
import { h, select } from "./dom.js";
import { locate, playing, store } from "./store.js";

/** @type {() => string[]} */
export const hmiHosts = () => store.state.replay ? [] : store.state.hosts
  .filter((/** @type {{roles?: string[]}} */ host) => host.roles?.includes("hmi")).map((/** @type {{name: string}} */ host) => host.name);

/** Between one copy of the page and the next, in milliseconds. */
const pause = 1000;

/** @returns {import("./dom.js").View} */
export function hmiView() {
  const host = select(hmiHosts().map((name) => [name, name]), { id: "hmi-host", onchange: () => refresh() });
  const follow = /** @type {HTMLInputElement} */ (h("input", { type: "checkbox", checked: true, onchange: () => update() }));
  const status = h("span", { class: "muted", role: "status" });
  const frames = h("div", { class: "hmi", id: "hmi" });
  /** @type {number | undefined} */
  let timer;

  /** Loads the page behind the one on show, since a frame that reloads flickers. */
  function refresh() {
    clearTimeout(timer);
    timer = undefined;
    frames.querySelector(".loading-behind")?.remove();
    const frame = h("iframe", { class: "loading-behind", sandbox: "", title: `The HMI on ${host.value}`, src: locate(`api/hmi/${host.value}`), onload });
    frames.append(frame);
    function onload() {
      if (!frame.classList.contains("loading-behind")) return;
      frame.previousElementSibling?.remove();
      frame.className = "";
      timer = setTimeout(() => { timer = undefined; update(); }, pause);
    }
  }

  function update() {
    frames.hidden = !playing();
    status.textContent = playing() ? "The page that this host serves to the plant's operators." : "The HMI needs an epoch in play.";
    if (!playing()) frames.replaceChildren();
    else if (frames.isConnected && timer === undefined && !frames.querySelector(".loading-behind") && (follow.checked || !frames.hasChildNodes())) refresh();
  }
  return { element: h("div", { class: "panel stack guest" }, h("div", { class: "row" }, h("label", { class: "row" }, "Host", host), h("label", { class: "row" }, follow, "Follow"), status), frames), update };
}
