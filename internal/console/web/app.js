// The frame of the console: its tabs, its status line and the view in the address.
import { alertsView } from "./alerts.js";
import { drawApprovals } from "./approvals.js";
import { controlView } from "./control.js";
import { debriefView } from "./debrief.js";
import { badge, draw, duration, h } from "./dom.js";
import { inboxView } from "./inbox.js";
import { rangeView } from "./range.js";
import { searchView } from "./search.js";
import { siteView } from "./site.js";
import { follow, playing, secondsUntil, store } from "./store.js";
import { terminalView } from "./terminal.js";

/** @type {{name: string, label: string, make: () => import("./dom.js").View, shown?: () => boolean, count?: () => number}[]} */
const tabs = [
  { name: "range", label: "Range", make: rangeView },
  { name: "alerts", label: "Alerts", make: alertsView, count: () => store.alerts.size },
  { name: "search", label: "Search", make: searchView },
  { name: "inbox", label: "Inbox", make: inboxView, count: () => store.emails.size },
  { name: "terminal", label: "Terminal", make: terminalView, shown: () => store.state.terminal },
  { name: "control", label: "Control", make: controlView, shown: () => !!store.state.control },
  { name: "debrief", label: "Debrief", make: debriefView },
  { name: "site", label: "Site", make: siteView },
];

/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);

/** @type {Map<string, import("./dom.js").View>} Views keep what was typed in them until the next epoch. */
const views = new Map();
let viewsOf = "";

function render() {
  byId("connection").textContent = store.connected ? "" : "The connection is lost. Trying again; nothing will be missed.";
  if (!store.state) return;
  if (viewsOf !== store.stream) {
    viewsOf = store.stream;
    [...views.keys()].filter((name) => name !== "control").forEach((name) => views.delete(name));
  }
  const shown = tabs.filter((tab) => tab.shown?.() ?? true);
  const [name, argument = ""] = location.hash.slice(1).split("/");
  const tab = shown.find((tab) => tab.name === name) ?? shown[0];
  draw(byId("tabs"), [tab.name, shown.map((each) => [each.name, each.count?.()])], () => shown.map((each) =>
    h("a", { href: `#${each.name}`, "data-key": each.name, "aria-current": each === tab && "page" },
      each.label, each.count?.() > 0 && badge(each.count().toLocaleString(), "info"))));
  if (!views.has(tab.name)) views.set(tab.name, tab.make());
  const view = views.get(tab.name);
  if (!view.element.isConnected) byId("view").replaceChildren(view.element);
  view.update(new URLSearchParams(`id=${argument}`).get("id"));
  drawStatus();
  drawApprovals(byId("approvals"));
  tick();
}

function drawStatus() {
  const { me, range, phase, paused, started, online, comparable, replay } = store.state;
  draw(byId("status"), [me, phase, paused, started, online, comparable], () => [
    !comparable && h("span", { title: "A terminal was used in this epoch." }, badge("not comparable", "warn")),
    replay && h("span", { id: "replay" }, badge(replay.simulated ? "replay of a simulation" : "replay", "info")),
    h("span", { class: "muted" }, range),
    h("span", { id: "phase" }, badge(paused ? "paused" : phase)),
    playing() && h("time", { "data-since": started, title: "Time in play" }),
    h("span", { class: "muted", title: online?.join(", ") }, `${online?.length ?? 1} online`),
    h("span", {}, me.name, " ", badge(me.role)),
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
addEventListener("keydown", (event) => {
  if (!store.state || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog, .screen")) return;
  if (/^[1-9]$/.test(event.key)) byId("tabs").children[event.key - 1]?.click();
});
applyTheme();
setInterval(tick, 1000);
follow(render);
