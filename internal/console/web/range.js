// The range's picture, its process, the team's actions and what has been done so far.
import { actionButtons, actionNamed, confirmAction, confirmReport } from "./actions.js";
import { proposal, verdict } from "./approvals.js";
import { badge, button, clock, draw, facts, h, panel, select, who } from "./dom.js";
import { kept } from "./drafts.js";
import { condition, rangeMap } from "./map.js";
import { investigatePanel, replayNotice, taskPanel } from "./replay.js";
import { mayAct, playing, store } from "./store.js";

/** How many of the latest actions are listed. */
const recent = 100;

/** @returns {import("./dom.js").View} */
export function rangeView() {
  let selected = "";
  const [notice, picture, host, plant, contained, log] = Array.from({ length: 6 }, () => h("div", { class: "stack" }));
  picture.classList.add("scrolls");
  const { replay } = store.state;
  const respond = replay ? h("div") : respondPanel();

  function update() {
    const { phase, control, networks, hosts, flows, actions } = store.state;
    notice.hidden = playing() || phase === "over";
    draw(notice, phase, () => h("p", { class: "panel", id: "notice" }, replay ? replayNotice() : {
      opening: "The range is starting. The first time, that takes several minutes.",
      preparing: "The next epoch is being prepared.",
      reverting: "The range is returning to its baseline.",
    }[phase] ?? ["No epoch is in play. ", control ? h("a", { href: "#control" }, "Start one") : "The operator starts the next one", "."]));
    draw(picture, [hosts, selected], () => rangeMap({ networks, hosts, flows }, selected, (name) => { selected = name; update(); }));
    draw(host, [hosts, actions, selected, mayAct()], () => hostLine(hosts.find((each) => each.name === selected)));
    plant.hidden = !store.state.has_plant;
    draw(plant, store.state.plant, () => plantPanel(store.state.plant, store.state.gauge));
    draw(contained, [hosts, actions], () => panel("Contained", facts([
      ["Hosts", inForce("host", hosts.filter((each) => each.isolated).map((each) => each.name))],
      ["Users", inForce("user")], ["Domains", inForce("domain")], ["Addresses", inForce("address")],
      ["Processes", inForce("process")], ["Files", inForce("file")],
    ])));
    if (replay) draw(log, playing(), () => playing() && taskPanel());
    else draw(log, [store.stream, store.activity.length], () => store.activity.length === 0 ? h("p", { class: "muted" }, "Nothing has been done yet.") :
      h("ul", { class: "plain", id: "activity" }, store.activity.slice(-recent).reverse().map((item) => h("li", {}, clock(item.time), " ", activity(item)))));
    contained.hidden = !!replay || phase === "over";
    respond.hidden = replay ? !playing() : !mayAct();
    if (replay) draw(respond, playing(), () => playing() && investigatePanel());
  }

  return {
    element: h("div", { class: "stack" }, notice, h("div", { class: "wide-narrow" },
      h("div", { class: "stack" }, h("div", { class: "panel stack" }, picture, host), h("div", { class: !replay && "last" }, replay ? log : panel("Activity", log))),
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
  if (!host) return h("p", { class: "muted" }, "Arrows are the flows that the router allows.", mayAct() && !store.state.replay && " Choose a host to act on it.");
  return h("div", { class: "row" }, h("strong", {}, host.name), h("span", { class: "muted grow" }, `${host.addresses.join(", ")} · ${condition(host)}`),
    host.isolated && badge("isolated"), actionButtons({ host: host.name }));
}

/** @typedef {{plant: string, name: string, unit: string, limits: number[], safe?: number[], scale: number, setpoint_unit: string}} Gauge */

/** @type {(plant: {level: number, setpoint: number, unsafe: boolean, view: boolean} | null, gauge?: Gauge) => HTMLElement} */
function plantPanel(plant, gauge) {
  if (!plant || !gauge) return panel(gauge?.plant ?? "Plant", h("p", { class: "muted" }, "No reading yet."));
  const [low, high] = gauge.limits, setpoint = plant.setpoint / gauge.scale;
  /** @type {(value: number) => string} */
  const percent = (value) => `${Math.min(100, Math.max(0, 100 * (value - low) / (high - low)))}%`;
  // Another of the plant's values, such as a boiler's pressure, can make it unsafe while this one is not.
  const [least, most] = gauge.safe ?? gauge.limits, outside = plant.level < least || plant.level > most;
  return panel(gauge.plant,
    h("div", { "aria-hidden": "true" },
      h("div", { class: `gauge ${outside ? "unsafe" : ""}` },
        gauge.safe && h("div", { class: "band", style: { left: percent(least), right: `calc(100% - ${percent(most)})` } }),
        h("div", { class: "level", style: { width: percent(plant.level) } }),
        gauge.setpoint_unit === gauge.unit && h("div", { class: "setpoint", style: { left: percent(setpoint) } })),
      h("div", { class: "row spread muted" }, [`${low}${gauge.unit}`, gauge.safe && `safe from ${least} to ${most}`, `${high}${gauge.unit}`].map((text) => h("small", {}, text)))),
    facts([
      [gauge.name, `${plant.level.toFixed(1)}${gauge.unit}`], ["Setpoint", `${setpoint}${gauge.setpoint_unit}`],
      ["Plant", [badge(plant.unsafe ? "unsafe" : "safe"), plant.unsafe && !outside && " Another value is outside its safe band."]],
      ["HMI", plant.view ? "sees the PLC" : badge("view lost", "bad")],
    ]));
}

/** @returns {HTMLElement} */
function respondPanel() {
  /** @typedef {HTMLInputElement | HTMLSelectElement} Field */
  /** @type {(kind: string, fields: Record<string, Field>) => HTMLElement} the fields make up the target, and each action on its kind has a button */
  const form = (kind, fields) => {
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      confirmAction(event.submitter.value, Object.values(fields).map((field) => field.value.trim()).join(":"));
    };
    return h("form", { class: "row fields", onsubmit }, Object.entries(fields).map(([label, field]) => h("label", { class: "grow" }, label, kept(`${kind} ${label}`, field))),
      store.state.actions.filter((each) => each.target === kind).map(({ name, verb }) => h("button", { value: name }, `${verb}…`)));
  };
  const users = store.state.users ?? [];
  const choice = (/** @type {string[]} */ names) => select(names.map((name) => [name, name]));
  const hosts = (/** @type {string} */ id) => Object.assign(choice(store.state.hosts.filter((host) => !host.roles?.includes("router")).map((host) => host.name)), { id });
  const text = (/** @type {string} */ id, /** @type {string} */ placeholder) => h("input", { id, required: true, placeholder, size: 8 });
  return panel("Respond",
    users.length > 0 && form("user", { User: choice(users) }),
    form("domain", { Domain: text("domain", "files.example.test") }),
    form("address", { Address: text("address", "10.10.20.11") }),
    users.length > 0 && [
      form("process", { Host: hosts("process-host"), "Process id": text("pid", "1234") }),
      form("file", { Host: hosts("file-host"), File: text("path", "/home/…") }),
    ],
    button("Submit the report…", confirmReport, { class: "primary", id: "report" }));
}

/** @type {(item: import("./store.js").Item) => import("./dom.js").Child} */
function activity({ kind, principal, action, approval, text }) {
  const name = h("strong", {}, who(principal ?? ""));
  if (kind === "end") return "Play has ended.";
  if (approval?.by) return [`The request to ${proposal(approval)} was ${verdict(approval)}.`, approval.by !== "labctl" && approval.comment && ` “${approval.comment}”`];
  if (approval) return [name, ` asks to ${proposal(approval)}.`];
  if (!action) return [name, ` held back from ${text}.`];
  if (action.tool === "submit_report") return [name, " submitted the report."];
  return [name, `: ${proposal(action)}. `, action.dry_run ? badge("dry run") : action.ok ? "Read back:" : badge("failed"), ` ${action.state}.`];
}
