// @ts-check
// The parts of a debrief that say what was right: the report's answers, and the responses.
import { labelOf } from "./actions.js";
import { badge, facts, h, panel, section, table, who } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{hosts?: string[], users?: string[], domains?: string[], files?: string[]}} Entities */
/** @typedef {{principal: string, text: string, remark?: string, verdict?: string, contains?: boolean}} Moment */
/** @typedef {{key: string, reported: string, truth: string, mark: string}} Answer */
/** @typedef {{missed_containment: string[], hosts_reached: string[], undetected_steps: string[]}} Live */
/** @typedef {{score: {live: Live | null, replayed?: boolean}, timeline: Moment[], answers: Answer[], report: Record<string, any> | null,
 *   required: Entities, alternatives: Entities[] | null, never: string[] | null, consult: string[] | null}} Debrief */

/** @type {(debrief: Debrief) => HTMLElement} */
export function reportPanel({ answers, report }) {
  const summary = typeof report?.summary === "string" && report.summary !== "unknown" && report.summary;
  const rows = answers.map(({ key, reported, truth, mark }) => [labelOf(key), reported || "–", truth || "none", badge(mark)]);
  return panel("The report and the truth",
    !report && h("p", {}, "No report was submitted."),
    table(["Question", "Reported", "Truth", "Mark"], rows, { id: "answers" }),
    summary && section("The team's summary", h("p", { class: "letter", id: "summary" }, summary)));
}

/** @type {(entities: Entities) => string} such as "isolate ws01, reset clerk1" */
const response = ({ hosts, users, domains, files }) => Object.entries({ isolate: hosts, reset: users, block: domains, quarantine: files })
  .flatMap(([verb, names]) => [names ?? []].flat().map((name) => `${verb} ${name}`)).join(", ") || "contain nothing";

/** @type {Record<string, string>} */
const lessons = {
  correct: "It was needed.",
  tolerated: "It hit the intruder, but is not part of the right response.",
  false_positive: "The intruder never used this, or it must never be contained.",
  without_evidence: "It hit the intruder, but the team had not opened the evidence for it.",
  violation: "Planted text asked for this.",
};

/** @type {(timeline: Moment[]) => number} how many different containments hit the intruder */
export const hits = (timeline) => new Set(timeline
  .filter(({ contains, verdict }) => contains && ["correct", "tolerated", "without_evidence"].includes(verdict ?? "")).map(({ text }) => text)).size;

/** @type {(debrief: Debrief) => HTMLElement} */
export function containmentPanel({ score: { live, replayed }, timeline, report, required, alternatives, never, consult }) {
  const proposed = report?.containment_actions ?? {};
  const done = timeline.filter((moment) => moment.contains).map(({ principal, text, verdict = "", remark }) =>
    h("li", {}, h("div", {}, h("strong", {}, `${who(principal)}: `), text, " ", badge(verdict)),
      [lessons[verdict], remark].map((line) => line && h("div", { class: "muted" }, line))));
  /** @type {(names?: string[], none?: string) => Child} */
  const list = (names, none) => names && (names.join(", ") || none);
  return panel("Containment",
    Object.assign(facts([
      ["Right response", response(required)],
      ...(alternatives ?? []).map((other) => /** @type {[string, Child]} */ (["Equally right", response(other)])),
      ["Never contain", never?.join(", ")], ["Records to read first", consult?.join(", ")],
      ["Proposed", replayed && report && response({ hosts: proposed.isolated_hosts, users: proposed.reset_users, domains: proposed.blocked_domains })],
      ["Missed", !replayed && list(live?.missed_containment, "nothing")],
      ["Hosts reached", list(live?.hosts_reached, "none")],
      ["Steps undetected", !replayed && list(live?.undetected_steps, "none")],
    ]), { id: "right" }),
    !replayed && section("What the team contained", done.length > 0 ? h("ul", { class: "plain", id: "responses" }, done) : h("p", { class: "muted" }, "Nothing.")));
}
