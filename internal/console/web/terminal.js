// @ts-check
// A shell on a range host, in xterm.js.
import { h } from "./dom.js";
import { hostView, library, libraryFile } from "./guests.js";

/** @returns {import("./dom.js").View} */
export const terminalView = () => hostView("terminal", "You log on as the host's administrator.", load);

/** @type {Promise<unknown> | undefined} */
let styled;

/** @returns {Promise<import("./guests.js").Show>} */
async function load() {
  const loading = [library("xterm", "lib/xterm.mjs"), library("fit", "lib/addon-fit.mjs")];
  const problems = (await Promise.allSettled(loading)).flatMap((each) => each.status === "rejected" ? [each.reason.message] : []);
  if (problems.length > 0) throw new Error(problems.join(" "));
  /** @type {typeof import("@xterm/xterm")} */
  const { Terminal } = await loading[0];
  /** @type {typeof import("@xterm/addon-fit")} */
  const { FitAddon } = await loading[1];
  await (styled ??= new Promise((onload) => document.head.append(h("link", { rel: "stylesheet", href: libraryFile("xterm", "css/xterm.css"), onload, onerror: onload }))));

  return (display, connect) => {
    const { fontFamily, color, backgroundColor } = getComputedStyle(display);
    const terminal = new Terminal({
      fontFamily, fontSize: 13, scrollback: 5000, minimumContrastRatio: 4.5, theme: { foreground: color, background: backgroundColor },
      linkHandler: { activate() {} }, // A guest's links lead nowhere.
    });
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(display);
    fit.fit();
    const shell = connect({ columns: String(terminal.cols), rows: String(terminal.rows) });
    /** @type {(message: string | BufferSource) => void} */
    const send = (message) => { if (shell.readyState === WebSocket.OPEN) shell.send(message); };
    const sendSize = () => send(JSON.stringify({ columns: terminal.cols, rows: terminal.rows }));
    shell.addEventListener("open", sendSize);
    shell.addEventListener("message", ({ data }) => terminal.write(new Uint8Array(data)));
    terminal.onResize(sendSize);
    terminal.onData((text) => {
      const bytes = new TextEncoder().encode(text);
      for (let at = 0; at < bytes.length; at += piece) send(bytes.subarray(at, at + piece));
    });
    terminal.onBinary((text) => send(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    // With a selection Ctrl+C is the browser's, to copy it.
    terminal.attachCustomKeyEventHandler(({ ctrlKey, key }) => !(ctrlKey && key === "c" && terminal.hasSelection()));
    const observer = new ResizeObserver(() => display.isConnected && fit.fit());
    observer.observe(display);
    return { focus: () => terminal.focus(), dispose() { observer.disconnect(); terminal.dispose(); } };
  };
}

/** The most bytes in one message. The server refuses a large one. */
const piece = 65536;
