// @ts-check
// The class's scoreboard, as the server has read it from the sealed ledgers.
import { badge, duration, h, table } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {{status: string, success: boolean | null, reason?: string, comparable: boolean, human_intruder?: boolean, reward: number | null,
 *   correct: number | null, false_positives: number | null, seconds_to_containment: number | null}} Score
 * @typedef {{team: number, rank: number, ranked: number, passes: number, reward: number, score?: Score}} Standing
 * @typedef {{rounds: {scenario: string, standings: Standing[]}[], totals: Standing[], problems: string[]}} Board
 */

/** @type {(board: Board) => Child} */
export const scoreboard = ({ rounds, totals, problems }) => [
  problems.map((problem) => h("p", { class: "error", role: "alert" }, problem)),
  rounds.length === 0 && h("p", { class: "muted" }, "A round appears here once every team's epoch is sealed."),
  rounds.length > 1 && h("details", { open: true },
    h("summary", {}, `All ${rounds.length} rounds`),
    table(["Rank", "Team", "Passed", "Reward"], totals.map((s) =>
      [s.rank || "–", `Team ${s.team}`, `${s.passes} of ${s.ranked} ranked`, s.ranked ? s.reward.toFixed(2) : "–"]), { class: "totals" }),
  ),
  rounds.map(({ scenario, standings }, i) => h("details", { open: i === rounds.length - 1 },
    h("summary", {}, `Round ${i + 1}: ${scenario}`),
    table(["Rank", "Team", "Result", "Reward", "Right responses", "Wrong responses", "Time to contain", "Remarks"], standings.map(row)),
  )).toReversed(),
  rounds.length > 0 && h("p", { class: "muted" }, "Teams rank by passes, then by reward, which is higher for right answers and right responses. Every figure is the scorer's, from the sealed ledgers."),
];

/** @type {(standing: Standing) => Child[]} */
function row({ rank, team, score }) {
  if (!score) return ["–", `Team ${team}`, badge("no ledger", "bad"), "–", "–", "–", "–", "Its ledger is missing, or fails verification."];
  const unranked = !score.comparable && `Not ranked: ${score.human_intruder ? "a person played the intruder" : "a terminal was used"}`;
  return [
    rank || "–", `Team ${team}`, score.success === null ? badge("unmeasured", "warn") : badge(score.success ? "pass" : "fail"),
    score.reward?.toFixed(2) ?? "–", score.correct ?? "–", score.false_positives ?? "–",
    score.seconds_to_containment === null || !score.correct ? "–" : duration(score.seconds_to_containment), [unranked, score.reason].filter(Boolean).join("; "),
  ];
}
