// @ts-check
// What the terminal and the desktop share: their libraries, and the frame that opens and closes a connection to a host.
import { confirmThen, sameEpoch } from "./dialog.js";
import { button, h, select } from "./dom.js";
import { playing, request, root, socket, store } from "./store.js";

/** @type {(name: string, file: string) => string} */
export const libraryFile = (name, file) => new URL(`libraries/${name}/${file}`, root).href;

/** @type {(name: string, file: string) => Promise<any>} has the server fetch a library, and imports one of its files */
export async function library(name, file) {
  await request("POST", `/api/libraries/${name}`);
  return import(libraryFile(name, file));
}

/**
 * Shows a host in the display, which is empty and visible.
 * @callback Show
 * @param {HTMLElement} display
 * @param {(query?: Record<string, string>) => WebSocket} connect
 * @returns {{focus: () => void, dispose: () => void}}
 */

/** @type {Map<string, () => void>} frees what each kind last showed, also when that was in an earlier epoch's view */
const disposers = new Map();

/**
 * @param {"terminal" | "desktop"} kind
 * @param {string} hint what to expect, shown before it is opened
 * @param {() => Promise<Show>} load
 * @param {HTMLElement} [tools] shown while it is open
 * @returns {import("./dom.js").View}
 */
export function hostView(kind, hint, load, tools = h("div", { hidden: true })) {
  /** @type {WebSocket | undefined} */
  let connection;
  let closing = "";
  const host = select(store.state.hosts.map((/** @type {{name: string}} */ { name }) => [name, name]), { id: `${kind}-host` });
  const toggle = button("", () => connection ? connection.close() : ask(), { id: `${kind}-open` });
  const status = h("span", { class: "muted", role: "status", id: `${kind}-status` });
  const display = h("div", { class: "screen", id: kind, hidden: true });
  display.addEventListener("keydown", (event) => {
    if (event.key !== "Tab" || !event.shiftKey) return;
    event.preventDefault();
    event.stopPropagation();
    toggle.focus();
  }, { capture: true });

  function ask() {
    const moot = sameEpoch();
    const warning = "What you do there bypasses the gateway. Its use is recorded under your name, and marks this epoch as not comparable with others.";
    confirmThen(`Open a ${kind} on ${host.value}`, warning, "Open", async () => {
      const show = await load();
      if (moot()) throw new Error(moot());
      open(show);
    });
  }

  /** @param {Show} show */
  function open(show) {
    disposers.get(kind)?.();
    display.hidden = false;
    const { focus, dispose } = show(display, (query) => {
      connection = socket(`/api/${kind}/${host.value}?${new URLSearchParams(query)}`);
      connection.binaryType = "arraybuffer";
      connection.addEventListener("open", () => focus());
      connection.addEventListener("close", ({ reason }) => {
        [connection, closing] = [undefined, `Closed${reason ? `: ${reason}` : ""}.`];
        update();
      });
      return connection;
    });
    disposers.set(kind, dispose);
    update();
  }

  function update() {
    Object.assign(toggle, { textContent: connection ? "Close" : `Open a ${kind}…`, disabled: !connection && !playing() });
    host.disabled = !!connection;
    tools.hidden = !connection || !tools.hasChildNodes();
    status.textContent = connection ? `Shift+Tab leaves the ${kind}.` : playing() ? closing || hint : `A ${kind} needs an epoch in play.`;
  }
  return { element: h("div", { class: "panel stack guest" }, h("div", { class: "row" }, h("label", { class: "row" }, "Host", host), toggle, status), tools, display), update };
}
