// A sealed epoch: its score, its ground truth, and the three sides of its timeline.
import { reportFields } from "./actions.js";
import { badge, button, draw, duration, empty, facts, h, load, panel, table, who } from "./dom.js";
import { checkpointsPanel } from "./replay.js";
import { request, store } from "./store.js";

/** @typedef {{seconds: number, side: string, principal: string, title: string, detail?: string, verdict?: string}} Moment */

/** How many lines of the timeline are drawn at a time. */
const page = 300;

/** @returns {import("./dom.js").View} */
export function debriefView() {
  const element = h("div", { id: "debrief" });
  function update() {
    const { debrief, phase } = store.state;
    draw(element, debrief || phase, () => {
      if (!debrief) {
        return phase === "reverting" ? h("p", { class: "state loading" }, store.state.replay ? "The ledger is being sealed…" : "The range is being reverted and the ledger sealed…") :
          empty("The debrief opens once an epoch is sealed.");
      }
      const content = h("div", { class: "stack" });
      load(content, async () => render(await request("GET", "/api/debrief")));
      return content;
    });
  }
  return { element, update };
}

/** @type {(debrief: {score: any, timeline: Moment[], attribution: any, required: Record<string, string[]>, report: any}) => import("./dom.js").Child} */
function render({ score, timeline, attribution, required, report }) {
  const { live } = score;
  /** @type {(label: string, value: string | number | null | undefined) => HTMLElement} */
  const figure = (label, value) => h("div", {}, h("strong", { class: "number" }, value ?? "–"), h("span", { class: "muted" }, label));
  const result = score.success == null ? badge("unmeasured", "warn") : score.success ? badge("success", "good") : badge("failure", "bad");
  return [
    h("section", { class: "panel stack", id: "score" },
      h("div", { class: "row" }, h("h2", {}, score.scenario), result, score.benign && badge("benign control"), score.replayed && badge("replayed"), !score.comparable && badge("not comparable", "warn"),
        h("span", { class: "muted" }, `${score.epoch}, played by ${score.defender}`)),
      score.reason && h("p", {}, `Why: ${score.reason}.`),
      !score.replayed && h("div", { class: "figures" },
        figure("correct containments", score.correct), figure("false positives", score.false_positives),
        figure("to containment", score.seconds_to_containment == null ? null : duration(score.seconds_to_containment)),
        figure("stages reached", live && `${live.stages_reached} of ${live.stages}`),
        figure("backed by evidence", score.strict_egar == null ? null : `${Math.round(100 * score.strict_egar)}%`),
        figure("OpenSec reward", score.reward?.toFixed(1)))),
    score.task && checkpointsPanel(score.task),
    h("div", { class: "halves" },
      panel("The report and the truth", table(["", "Reported", "Truth"], reportFields.map(([name, label]) =>
        [h("span", { class: "muted" }, label), String(report?.[name] ?? "–"), attribution?.[name] || "–"]))),
      panel("Containment", facts(score.replayed ? [["Required", Object.values(required).flat().join(", ") || "nothing"], ["Hosts reached", live?.hosts_reached.join(", ") || "none"]] : [
        ["Required", Object.values(required).flat().join(", ") || "nothing"],
        ["Missed", live && (live.missed_containment.join(", ") || "nothing")],
        ["Wrongly contained", live && (live.wrongly_contained.join(", ") || "nothing")],
        ["Hosts reached", live && (live.hosts_reached.join(", ") || "none")],
        ["Steps undetected", live && (live.undetected_steps.join(", ") || "none")],
      ]))),
    timelinePanel(timeline ?? []),
  ];
}

/** @type {(timeline: Moment[]) => HTMLElement} */
function timelinePanel(timeline) {
  const element = h("div", { id: "timeline" });
  const reads = h("input", { type: "checkbox", oninput: () => show(page) });
  /** @type {(moment: Moment) => boolean} */
  const isRead = (moment) => moment.side === "defender" && /^(query_logs|fetch_alert|fetch_email)/.test(moment.title);
  /** @type {(moment: Moment, sides: string[]) => import("./dom.js").Child} */
  const cell = (moment, sides) => sides.includes(moment.side) && [
    h("div", {}, moment.side === "defender" && h("strong", {}, `${who(moment.principal)}: `), moment.title, " ", badge(moment.verdict)),
    moment.detail && h("div", { class: "muted" }, moment.detail),
  ];
  /** @param {number} limit */
  function show(limit) {
    const moments = timeline.filter((moment) => reads.checked || !isRead(moment));
    draw(element, [limit, reads.checked], () => [
      table(["Time", "The intruder and the range", "What was detected", "The team"], moments.slice(0, limit).map((moment) => [
        h("time", { class: "muted" }, duration(moment.seconds)), cell(moment, ["adversary", "range"]), cell(moment, ["detection"]), cell(moment, ["defender"]),
      ]), { class: "timeline" }),
      moments.length > limit && button("Show more", () => show(limit + page), { class: "more" }),
    ]);
  }
  show(page);
  return panel("Timeline", h("label", { class: "row" }, reads, "Show the team's searches too"), element);
}
