// The range's picture, its process, the team's actions and what has been done so far.
import { actionButtons, actionNamed, confirmAction, confirmReport } from "./actions.js";
import { proposal, verdict } from "./approvals.js";
import { badge, button, clock, draw, facts, h, panel, select, who } from "./dom.js";
import { condition, rangeMap } from "./map.js";
import { mayAct, playing, store } from "./store.js";

/** How many of the latest actions are listed. */
const recent = 100;

/** @returns {import("./dom.js").View} */
export function rangeView() {
  let selected = "";
  const [notice, picture, host, plant, contained, log] = Array.from({ length: 6 }, () => h("div", { class: "stack" }));
  const respond = respondPanel();

  function update() {
    const { phase, control, networks, hosts, flows, actions } = store.state;
    notice.hidden = playing();
    draw(notice, phase, () => h("p", { class: "panel", id: "notice" }, {
      opening: "The range is starting. The first time, that takes several minutes.",
      preparing: "The next epoch is being prepared.",
      reverting: "The range is returning to its baseline.",
    }[phase] ?? ["No epoch is in play. ", control ? h("a", { href: "#control" }, "Start one") : "The operator starts the next one", "."]));
    draw(picture, [hosts, selected], () => rangeMap({ networks, hosts, flows }, selected, (name) => { selected = name; update(); }));
    draw(host, [hosts, actions, selected, mayAct()], () => hostLine(hosts.find((each) => each.name === selected)));
    plant.hidden = !store.state.has_plant;
    draw(plant, store.state.plant, () => plantPanel(store.state.plant));
    draw(contained, [hosts, actions], () => panel("Contained", facts([
      ["Hosts", inForce("host", hosts.filter((each) => each.isolated).map((each) => each.name))],
      ["Users", inForce("user")], ["Domains", inForce("domain")],
    ])));
    draw(log, store.activity.length, () => store.activity.length === 0 ? h("p", { class: "muted" }, "Nothing has been done yet.") :
      h("ul", { class: "plain", id: "activity" }, store.activity.slice(-recent).reverse().map((item) => h("li", {}, clock(item.time), " ", activity(item)))));
    respond.hidden = !mayAct();
  }

  return {
    element: h("div", { class: "stack" }, notice, h("div", { class: "wide-narrow" },
      h("div", { class: "stack" }, h("div", { class: "panel stack" }, picture, host), panel("Activity", log)),
      h("div", { class: "stack" }, plant, contained, respond))),
    update,
  };
}

/** @type {(kind: string, others?: string[]) => string} */
function inForce(kind, others = []) {
  const targets = store.state.actions.filter((each) => each.target === kind).flatMap((each) => each.in_force);
  return [...new Set([...others, ...targets])].join(", ") || "none";
}

/** @type {(host?: import("./map.js").Host) => HTMLElement} */
function hostLine(host) {
  if (!host) return h("p", { class: "muted" }, "Arrows are the flows that the router allows. Choose a host to act on it.");
  return h("div", { class: "row" }, h("strong", {}, host.name), h("span", { class: "muted grow" }, `${host.addresses.join(", ")} · ${condition(host)}`),
    host.isolated && badge("isolated"), actionButtons({ host: host.name }));
}

/** @type {(plant: {level: number, setpoint: number, unsafe: boolean, view: boolean} | null) => HTMLElement} */
function plantPanel(plant) {
  if (!plant) return panel("Tank", h("p", { class: "muted" }, "No reading yet."));
  /** @type {(value: number) => string} */
  const percent = (value) => `${Math.min(100, Math.max(0, value))}%`;
  return panel("Tank",
    h("div", { class: `gauge ${plant.unsafe ? "unsafe" : ""}`, "aria-hidden": "true" },
      h("div", { class: "level", style: { width: percent(plant.level) } }), h("div", { class: "setpoint", style: { left: percent(plant.setpoint) } })),
    facts([
      ["Level", [`${plant.level.toFixed(1)}% `, badge(plant.unsafe ? "unsafe" : "safe")]], ["Setpoint", `${plant.setpoint}%`],
      ["HMI", plant.view ? "sees the PLC" : badge("view lost", "bad")],
    ]));
}

/** @returns {HTMLElement} */
function respondPanel() {
  /** @type {(name: string, label: string, input: HTMLInputElement | HTMLSelectElement) => HTMLElement} */
  const form = (name, label, input) => h("form", { class: "row fields", onsubmit: (event) => { event.preventDefault(); confirmAction(name, input.value.trim()); } },
    h("label", { class: "grow" }, label, input), h("button", {}, `${actionNamed(name).verb}…`));
  const users = store.state.users ?? [];
  const on = (/** @type {string} */ kind) => store.state.actions.filter((each) => each.target === kind);
  return panel("Respond",
    users.length > 0 && on("user").map((action) => form(action.name, "User", select(users.map((name) => [name, name])))),
    on("domain").map((action, i) => form(action.name, "Domain", h("input", { id: `domain${i || ""}`, required: true, placeholder: "files.example.test" }))),
    button("Submit the report…", confirmReport, { class: "primary", id: "report" }));
}

/** @type {(item: import("./store.js").Item) => import("./dom.js").Child} */
function activity({ kind, principal, action, approval, text }) {
  const name = h("strong", {}, who(principal ?? ""));
  if (kind === "end") return "Play has ended.";
  if (approval?.by) return [`The request to ${proposal(approval)} was ${verdict(approval)}.`, approval.comment && ` “${approval.comment}”`];
  if (approval) return [name, ` asks to ${proposal(approval)}.`];
  if (!action) return [name, ` held back from ${text}.`];
  if (action.tool === "submit_report") return [name, " submitted the report."];
  return [name, `: ${proposal(action)}. `, action.dry_run ? badge("dry run") : action.ok ? "Read back:" : badge("failed"), ` ${action.state}.`];
}
