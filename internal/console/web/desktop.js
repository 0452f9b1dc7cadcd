// @ts-check
// A range host's screen, in noVNC.
import { confirmThen } from "./dialog.js";
import { button, h } from "./dom.js";
import { hostView, library } from "./guests.js";

/** @typedef {import("@novnc/novnc/lib/rfb").default} Viewer */

/** X11's names for keys. A printable character's is its code. */
const keysyms = { shift: 0xffe1, rightShift: 0xffe2, enter: 0xff0d };

/** @type {(viewer: Viewer, line: string) => void} presses the keys that a US keyboard has for a line, and Enter */
function typeLine(viewer, line) {
  for (const character of line) {
    const shifted = /[A-Z~!@#$%^&*()_+{}|:"<>?]/.test(character);
    if (shifted) viewer.sendKey(keysyms.shift, null, true);
    viewer.sendKey(character.charCodeAt(0), null);
    if (shifted) viewer.sendKey(keysyms.shift, null, false);
  }
  viewer.sendKey(keysyms.enter, null);
}

/** @returns {import("./dom.js").View} */
export function desktopView() {
  /** @type {Viewer | undefined} */
  let viewer;
  const line = /** @type {HTMLInputElement} */ (h("input", {
    id: "desktop-line", class: "grow", "aria-label": "A line to type on the host", placeholder: "Paste a line, such as a password",
    maxlength: 200, pattern: "[ -~]*", title: "Only the characters of a US keyboard", autocomplete: "off", autocapitalize: "off", spellcheck: "false",
  }));
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    if (viewer) typeLine(viewer, line.value);
    line.value = "";
  }
  const askReset = () => confirmThen("Press Ctrl+Alt+Del", "Windows shows its logon screen. Linux reboots.", "Press", async () => void viewer?.sendCtrlAltDel());
  const tools = h("form", { class: "row", onsubmit }, line, h("button", {}, "Type it"), button("Ctrl+Alt+Del…", askReset));

  return hostView("desktop", "You see the host's own screen, and log on there.", async () => {
    /** @type {typeof import("@novnc/novnc/lib/rfb")} */
    const { default: RFB } = await library("novnc", "core/rfb.js");
    return (display, connect) => {
      const shown = viewer = new RFB(display, connect());
      shown.scaleViewport = true;
      shown.background = "none";
      // After Shift+Tab the key comes up elsewhere, and the guest would take it to be held.
      display.querySelector("canvas")?.addEventListener("blur", () => [keysyms.shift, keysyms.rightShift].forEach((key) => shown.sendKey(key, null, false)));
      shown.addEventListener("disconnect", () => { display.hidden = true; });
      return { focus: () => shown.focus(), dispose() {} }; // noVNC clears up when its connection ends.
    };
  }, tools);
}
