// The frame of the console: its tabs, its status line and the view in the address.
import { alertsView } from "./alerts.js";
import { drawApprovals } from "./approvals.js";
import { controlView } from "./control.js";
import { debriefView } from "./debrief.js";
import { desktopView } from "./desktop.js";
import { refreshDialogs } from "./dialog.js";
import { badge, button, draw, duration, h } from "./dom.js";
import { drawEarlier, historyView } from "./history.js";
import { hmiHosts, hmiView } from "./hmi.js";
import { inboxView } from "./inbox.js";
import { rangeView } from "./range.js";
import { searchView } from "./search.js";
import { siteView } from "./site.js";
import { address, arrived, checkLink, follow, linkTo, playing, secondsUntil, store } from "./store.js";
import { terminalView } from "./terminal.js";

/** @type {{name: string, label: string, make: () => import("./dom.js").View, shown?: () => boolean, count?: () => number}[]} */
const tabs = [
  { name: "range", label: "Range", make: rangeView },
  { name: "alerts", label: "Alerts", make: alertsView, count: () => store.alerts.size },
  { name: "search", label: "Search", make: searchView },
  { name: "inbox", label: "Inbox", make: inboxView, count: () => store.emails.size },
  { name: "terminal", label: "Terminal", make: terminalView, shown: () => store.state.terminal },
  { name: "desktop", label: "Desktop", make: desktopView, shown: () => store.state.terminal },
  { name: "hmi", label: "HMI", make: hmiView, shown: () => hmiHosts().length > 0 },
  { name: "control", label: "Control", make: controlView, shown: () => !!store.state.control },
  { name: "debrief", label: "Debrief", make: debriefView },
  { name: "site", label: "Site", make: siteView },
  { name: "history", label: "History", make: historyView },
];

/** The views that can show an earlier epoch. */
const lookBack = ["range", "alerts", "search", "inbox", "debrief", "site"];

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

/** @type {Map<string, import("./dom.js").View>} by epoch and name. Those of the latest epoch and of the one being read are kept. */
const views = new Map();

function render() {
  draw(byId("connection"), [store.ousted, store.connected], () => store.ousted ?
    [store.ousted, " Open your own link again, or ", button("reload as them", () => location.reload())] :
    !store.connected && "The connection is lost. Trying again; nothing will be missed.");
  if (!store.state) return;
  refreshDialogs();
  if (!arrived()) return byId("view").replaceChildren(h("p", { class: "state loading" }, "Loading…"));
  const { epoch, latest, phase, debrief } = store.state;
  [...views.keys()].filter((key) => !["control", epoch, latest.epoch].includes(key.split("/")[0])).forEach((key) => views.delete(key));
  const shown = tabs.filter((tab) => tab.shown?.() ?? true);
  const { view: name, item } = address();
  const tab = shown.find((tab) => tab.name === name) ?? shown[0];
  const href = (/** @type {string} */ name) => phase === "over" && lookBack.includes(name) ? linkTo(name) : `#${name}`;
  draw(byId("tabs"), [tab.name, shown.map((each) => [href(each.name), each.count?.()])], () => shown.map((each) =>
    h("a", { href: href(each.name), "data-key": each.name, "aria-current": each === tab && "page" },
      each.label, each.count?.() > 0 && badge(each.count().toLocaleString(), "info"))));
  // Whoever reads a debrief keeps it when the next epoch begins.
  if (tab.name === "debrief" && debrief && !address().epoch) history.replaceState(null, "", linkTo("debrief"));
  const key = tab.name === "control" ? "control" : `${epoch}/${tab.name}`;
  if (!views.has(key)) views.set(key, (phase === "over" && !debrief ? debriefView : tab.make)());
  const view = views.get(key);
  if (!view.element.isConnected) {
    byId("view").replaceChildren(view.element);
    byId("view").scrollTop = 0;
  }
  view.update(item);
  drawStatus();
  drawEarlier(byId("earlier"), tab.name);
  drawApprovals(byId("approvals"));
  tick();
}

function drawStatus() {
  const { me, range, phase, paused, started, online, comparable, replay } = store.state;
  draw(byId("status"), [me, phase, paused, started, online, comparable], () => [
    !comparable && h("span", { title: "A terminal or a desktop was used in this epoch, or a person played the intruder." }, badge("not comparable", "warn")),
    replay && h("span", { id: "replay" }, badge(replay.simulated ? "replay of a simulation" : "replay", "info")),
    h("span", { class: "muted" }, range),
    h("span", { id: "phase" }, badge(paused ? "paused" : phase)),
    playing() && h("time", { "data-since": started, title: "Time in play" }),
    h("span", { class: "muted", title: online?.join(", ") }, `${online?.length ?? 1} online`),
    h("span", { class: "me", title: me.name }, me.name), badge(me.role),
  ]);
}

/** Moves every clock and countdown on. */
function tick() {
  for (const time of document.querySelectorAll("time[data-since], time[data-until]")) {
    time.textContent = duration(time.dataset.until ? secondsUntil(time.dataset.until) : -secondsUntil(time.dataset.since));
  }
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const theme = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
});
prefersDark.addEventListener("change", applyTheme);
addEventListener("hashchange", render);
addEventListener("focus", () => store.state && checkLink());
addEventListener("keydown", (event) => {
  if (!store.state || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog, .screen")) return;
  if (/^[1-9]$/.test(event.key)) byId("tabs").children[event.key - 1]?.click();
});
applyTheme();
setInterval(tick, 1000);
follow(render);
