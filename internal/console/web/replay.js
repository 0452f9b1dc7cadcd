// @ts-check
// What takes the place of the range's controls when the console replays recordings.
import { labelOf, reportFields } from "./actions.js";
import { confirmThen } from "./dialog.js";
import { attempt, badge, button, h, load, panel, select, table } from "./dom.js";
import { kept } from "./drafts.js";
import { request, store, tool } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{check: string, status: string, points_awarded: number | null, points_possible: number, why?: string}} Checkpoint */

/** @returns {import("./dom.js").View} */
export function replayForm() {
  /** @type {{name: string, title: string}[]} */
  const recordings = store.state.control.scenarios;
  /** @type {[string, string][]} */
  const choices = recordings.map(({ name, title }) => [name, `${name}: ${title}`]);
  const recording = select(choices.length > 1 ? [["", "One at random"], ...choices] : choices, { id: "scenario" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    return start(recording.value);
  }
  const submit = h("button", { class: "primary", id: "start" }, "Start the investigation");
  return { element: h("form", { class: "stack", onsubmit }, h("label", {}, "Recording and task", recording), h("div", { class: "row" }, submit)), update() {} };
}

/** @param {string} scenario names a recording, or is empty for any */
function start(scenario) {
  return attempt(request("POST", "/api/control/start", { scenario }).then(() => { location.hash = "range"; }));
}

/** @returns {Child} what the first tab says between investigations */
export function replayNotice() {
  const { phase, control, replay } = store.state;
  if (phase !== "idle") return phase === "reverting" ? "The ledger is being sealed." : "The recording is being opened.";
  return h("span", { class: "row" },
    h("span", { class: "grow" }, "This console replays recordings, and no VM runs. ", replay.simulated && "The events come from labctl's simulation of a range."),
    control ? button("Start an investigation", () => start(""), { class: "primary", id: "investigate" }) : "The operator starts an investigation.");
}

/** @returns {HTMLElement} */
export function taskPanel() {
  const briefing = h("div", { id: "task" });
  void load(briefing, async () => h("p", { class: "letter" }, (await request("GET", "/api/briefing")).briefing.replaceAll(/\n{3,}/g, "\n\n")));
  return panel("Task", briefing);
}

/** @returns {HTMLElement} */
export function investigatePanel() {
  /** @type {(tab: string, text: string) => HTMLElement} */
  const link = (tab, text) => h("a", { href: `#${tab}` }, text);
  return panel("Investigate",
    h("p", {}, "Open the ", link("alerts", "alerts"), " and the ", link("inbox", "inbox"), ", ", link("search", "search the events"), ", and hold them against the ",
      link("site", "site's records"), ". Then report what happened."),
    store.state.me.role !== "observer" && button("Submit the report…", confirmFindings, { class: "primary", id: "report" }));
}

const proposals = [["isolated_hosts", "Hosts to isolate"], ["reset_users", "Users to reset"], ["blocked_domains", "Domains to block"]];

/** @type {(name: string, placeholder: string) => HTMLElement} */
function inputFor(name, placeholder) {
  const onkeypress = (/** @type {KeyboardEvent} */ event) => { if (event.key === "Enter") event.preventDefault(); }; // Only the button ends the epoch.
  return kept(`report ${name}`, name === "intrusion" ? select([["", "Not decided"], ["yes", "Yes"], ["no", "No"]], { name }) :
    name === "summary" ? h("textarea", { name, rows: 3, maxlength: 20000 }) : h("input", { name, placeholder, autocomplete: "off", maxlength: 500, onkeypress }));
}

/** @type {(name: string) => string} */
const typed = (name) => /** @type {HTMLInputElement} */ (document.querySelector(`dialog [name="${CSS.escape(name)}"]`)).value.trim();

function confirmFindings() {
  /** @type {string[][]} */
  const answers = [...store.state.replay.keys.map((/** @type {string} */ key) => [key, labelOf(key)]), ...reportFields];
  /** @type {(fields: string[][], placeholder: string) => HTMLElement} */
  const group = (fields, placeholder) => h("div", { class: "findings" }, fields.map(([name, label]) => h("label", {}, label, inputFor(name, placeholder))));
  confirmThen("Submit the report", [
    h("p", { class: "muted" }, "This ends the investigation for everyone. An answer counts only if the team has opened its evidence."),
    group(answers, "unknown"), group(proposals, "none"), h("label", {}, "Summary", inputFor("summary", "")),
  ], "Submit", async () => {
    const report = Object.fromEntries([...answers.map(([name]) => name), "summary"].map((name) => [name, typed(name) || "unknown"]));
    const actions = Object.fromEntries(proposals.map(([name]) => [name, typed(name).split(/[\s,;]+/).filter(Boolean)]));
    await tool("submit_report", { summary_json: { ...report, containment_actions: actions } });
    location.hash = "debrief";
  });
}

/** @type {Record<string, string>} */
const tones = { hit: "good", partial: "warn", miss: "bad" };

/** @typedef {{checkpoints: Checkpoint[], score: number | null, at_least: number, at_most: number, possible: number}} Verdict */

/** @type {(task: Verdict, wanted: Record<string, string[][]>) => HTMLElement} */
export function checkpointsPanel(task, wanted) {
  const points = task.score ?? `${task.at_least} to ${task.at_most}`;
  /** @type {(terms?: string[][]) => Child} */
  const mentions = (terms) => terms && h("div", { class: "muted" }, `The report had to mention ${terms.map((ways) => ways.map((way) => `“${way}”`).join(" or ")).join(", and ")}.`);
  /** @type {(check: string) => string} */
  const plain = (check) => check.replace(/^Found that (\w+) is /, (_, key) => `${labelOf(key)}: `);
  return panel(`${points} of ${task.possible} points`, table(["Checkpoint", "Mark", "Points"], task.checkpoints.map((each) => [
    [h("div", {}, plain(each.check)), mentions(wanted[each.check]), each.why && h("div", { class: "muted" }, each.why)], badge(each.status, tones[each.status]),
    `${each.points_awarded ?? "–"} of ${each.points_possible}`,
  ]), { id: "checkpoints" }));
}
