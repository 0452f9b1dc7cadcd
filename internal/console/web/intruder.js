// @ts-check
// The page of the person who picks the intruder's steps.
import { attempt, badge, button, draw, duration, fill, h, panel } from "./dom.js";
import { byId, call, follow, stepTable } from "./page.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {{id: string, do: string, summary: string, stage: string, techniques: string[] | null, host?: string, user?: string,
 *   account?: string, file?: string, domain?: string, value?: number}} Option
 * @typedef {{me: import("./page.js").Link, range: string, phase: string, epoch?: string, title?: string, objective?: string,
 *   steps?: import("./page.js").Step[], won: boolean, stalled: boolean, paused: boolean, away: boolean,
 *   question?: number, options?: Option[], seconds_left?: number}} State
 */

const [goal, move, steps] = ["goal", "move", "steps"].map((id) => h("div", { id, class: "stack" }));
const timeLeft = h("span", { class: "number", id: "time-left" });
const played = panel("Your steps", steps);
const page = h("div", { class: "column narrow stack" }, h("section", { class: "panel stack" }, goal, move), played);

/** Whom the page was opened for. The browser's other tabs may open somebody else's link. */
let person = "";
const refresh = follow(() => `api/intruder?${new URLSearchParams({ person })}`, show);

/** @type {(state: State, name: string, body?: object) => Promise<unknown>} */
const send = (state, name, body = {}) =>
  attempt(call("POST", `api/intruder/${name}?${new URLSearchParams({ person, epoch: state.epoch ?? "" })}`, body)).then(refresh);

/** @param {State} state */
function show(state) {
  if (!page.isConnected) fill(byId("view"), page);
  const { me, range, phase, epoch, title, objective, won, stalled, paused, away, question } = state;
  person = me.name;
  byId("me").textContent = `${me.name} on ${range}`;
  timeLeft.textContent = duration(state.seconds_left ?? 0);
  [goal.hidden, played.hidden] = [!epoch, !epoch];
  draw(goal, [title, objective, won], () => [
    h("h2", {}, title),
    h("p", { class: "row" }, "Your objective:", badge(objective ?? "", "info"), won && badge("reached", "good")),
  ]);
  draw(move, [phase, epoch, won, stalled, paused, away, question], () => question ? choices(state) : waiting(state));
  draw(steps, [epoch, state.steps], () => stepTable(state.steps, "intruder"));
}

/** @type {(state: State) => Child} */
const choices = (state) => [
  h("h3", {}, "Your next step"),
  state.paused && h("p", {}, "The operator has paused the intruder. The step that you choose runs once play goes on."),
  state.options?.map((option) => h("div", { class: "option" },
    h("div", { class: "stack tight grow" }, h("strong", {}, describe(option)), h("span", {}, option.summary),
      h("div", { class: "row" }, badge(option.stage), option.techniques?.map((technique) => badge(technique)))),
    button("Take it", () => send(state, "choose", { question: state.question, step: option.id }),
      { class: "primary", "data-key": `${state.question} ${option.id}`, "data-step": option.id, "aria-label": `Take the step ${describe(option)}` }))),
  h("div", { class: "row" }, h("span", { class: "muted grow" }, "The script takes over in ", timeLeft, "."),
    button("Lie low for longer", () => send(state, "hold"), { id: "hold" })),
];

/** @type {(option: Option) => string} */
const describe = ({ do: action, file, account, domain, host, user, value }) =>
  [action.replaceAll("_", " "), file, account && `for ${account}`, domain && `to ${domain}`, value && `to ${value}`, host && `at ${host}`, user && `as ${user}`]
    .filter(Boolean).join(" ");

/** @type {(state: State) => Child} */
function waiting(state) {
  /** @type {(text: string, busy?: boolean) => Child} */
  const say = (text, busy = false) => h("p", { class: busy ? "state loading" : "state", role: "status" }, text);
  if (state.phase === "preparing" || state.phase === "opening") return say("The range is being prepared…", true);
  if (!state.epoch) {
    return say(state.phase === "playing" ? "The script plays the intruder in this epoch." : "Your choices appear here when the operator starts an epoch with a person as the intruder.");
  }
  if (state.phase !== "playing") return say(`The epoch is over. ${state.won ? "The intruder reached its objective." : "The intruder did not reach its objective."}`);
  if (state.stalled) return say(state.won ? "You have no step left to take." : "Every way on is blocked. If the defenders release a host, you can try again.");
  if (state.away) {
    return h("div", { class: "state", role: "status" }, "Your time ran out, so the script is playing for you.",
      button("Take over again", () => send(state, "hold"), { class: "primary", id: "hold" }));
  }
  return state.paused ? say("The operator has paused the intruder.") : say("Your next choice comes after the step and the pause that follows it…", true);
}
