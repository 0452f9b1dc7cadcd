// A sealed epoch: its score, its ground truth, and the three sides of its timeline.
import { containmentPanel, hits, reportPanel } from "./answers.js";
import { badge, button, draw, duration, empty, h, load, panel, table, who } from "./dom.js";
import { outcome } from "./history.js";
import { checkpointsPanel } from "./replay.js";
import { linkTo, ofEpoch, request, store } from "./store.js";

/** @typedef {{seconds: number, side: string, principal: string, text: string, remark?: string, verdict?: string, alert?: string, email?: string, read?: boolean, routine?: boolean}} Moment */

/** How many lines of the timeline are drawn at a time. */
const page = 300;

/** @returns {import("./dom.js").View} */
export function debriefView() {
  const element = h("div", { id: "debrief" });
  function update() {
    const { debrief, phase, withheld } = store.state;
    draw(element, debrief || [phase, withheld], () => {
      if (withheld && phase !== "over") return empty("Your epoch is sealed. The debrief opens here once every team has finished.");
      if (!debrief && phase !== "over") {
        return phase === "reverting" ? h("p", { class: "state loading" }, store.state.replay ? "The ledger is being sealed…" : "The range is being reverted and the ledger sealed…") :
          empty(h("p", {}, "The debrief opens once an epoch is sealed. Earlier ones are under ", h("a", { href: "#history" }, "History"), "."));
      }
      const content = h("div", { class: "stack" });
      load(content, async () => render(await request("GET", ofEpoch("debrief"))));
      return content;
    });
  }
  return { element, update };
}

/** @type {(debrief: {score: any, timeline: Moment[], attribution: any, required: Record<string, string[]>, report: any}) => import("./dom.js").Child} */
function render(debrief) {
  const { score, timeline, wanted } = debrief, { live } = score;
  /** @type {(label: string, value: string | number | null | undefined) => HTMLElement} */
  const figure = (label, value) => h("div", {}, h("strong", { class: "number" }, value ?? "–"), h("span", { class: "muted" }, label));
  const contained = hits(timeline);
  return [
    h("section", { class: "panel stack", id: "score" },
      h("div", { class: "row" }, h("h2", {}, score.scenario), outcome(score.success), score.benign && badge("benign control"), score.replayed && badge("replayed"), !score.comparable && badge("not comparable", "warn"),
        h("span", { class: "muted" }, `${score.epoch}, played by ${score.defender}`)),
      score.reason && h("p", {}, `Why: ${score.reason}.`),
      !score.replayed && h("div", { class: "figures" },
        figure("containments hit the intruder", live && contained), figure("false positives", live?.wrongly_contained.length),
        figure("to the first hit", contained && score.seconds_to_containment != null ? duration(score.seconds_to_containment) : null),
        figure("stages reached", live && `${live.stages_reached} of ${live.stages}`),
        figure("backed by evidence", score.strict_egar == null ? null : `${Math.round(100 * score.strict_egar)}%`),
        figure("OpenSec reward", score.reward?.toFixed(1)))),
    score.task && checkpointsPanel(score.task, wanted),
    h("div", { class: "halves" }, reportPanel(debrief), containmentPanel(debrief)),
    timelinePanel(timeline),
  ];
}

/** @type {(timeline: Moment[]) => HTMLElement} */
function timelinePanel(timeline) {
  const element = h("div", { id: "timeline" });
  const [reads, honest] = ["reads", "honest"].map((id) => h("input", { type: "checkbox", id, oninput: () => show(page) }));
  /** @type {(moment: Moment) => import("./dom.js").Child} */
  const text = ({ text, alert, email }) => alert || email ? h("a", { href: linkTo(alert ? "alerts" : "inbox", alert || email) }, text) : text;
  /** @type {(moment: Moment, sides: string[]) => import("./dom.js").Child} */
  const cell = (moment, sides) => sides.includes(moment.side) && [
    h("div", {}, moment.side === "defender" && h("strong", {}, `${who(moment.principal)}: `), text(moment), " ", badge(moment.verdict)),
    moment.remark && h("div", { class: "muted" }, moment.remark),
  ];
  /** @param {number} limit */
  function show(limit) {
    const moments = timeline.filter((moment) => (reads.checked || !moment.read) && (honest.checked || !moment.routine));
    draw(element, [limit, reads.checked, honest.checked], () => [
      table(["Time", "The intruder and the range", "What was detected", "The team"], moments.slice(0, limit).map((moment) => [
        h("time", { class: "muted" }, duration(moment.seconds)), cell(moment, ["adversary", "range"]), cell(moment, ["detection"]), cell(moment, ["defender"]),
      ]), { class: "timeline" }),
      moments.length > limit && button("Show more", () => show(limit + page), { class: "more" }),
    ]);
  }
  show(page);
  return panel("Timeline", h("div", { class: "row" },
    h("label", { class: "row" }, reads, "Show the team's searches too"), h("label", { class: "row" }, honest, "Show honest users' work too")), element);
}
