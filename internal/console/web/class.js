// @ts-check
// The instructor's page: every team, the orders for them all, and the scoreboard.
import { teamCard } from "./class-team.js";
import { scoreboard } from "./class-scoreboard.js";
import { attempt, button, draw, fill, h, load, panel, select } from "./dom.js";
import { byId, call, confirmed, follow } from "./page.js";

/** @typedef {import("./class-team.js").Team} Team */
/** @typedef {{name: string, title: string}} Choice */
/** @typedef {{me: import("./page.js").Link, teams: Team[], scenarios: Choice[], playbooks: Choice[]}} State */

/** @type {((state: State) => void) | undefined} */
let update;
const refresh = follow(() => "api/class", (/** @type {State} */ state) => (update ??= build(state))(state));

/** @type {(teams: Team[], name: string) => Promise<unknown>} gives an order in the epochs that the page showed */
const order = (teams, name) => Promise.all(teams.map(({ number, epoch }) =>
  attempt(call("POST", `api/teams/${number}/control/${name}?${new URLSearchParams({ epoch })}`, {})
    .catch((error) => { throw new Error(`Team ${number}: ${error.message}`); })))).then(refresh);

/**
 * Builds the page once, so that what is being typed survives each update.
 * @param {State} first
 * @returns {(state: State) => void}
 */
function build(first) {
  const [start, running, board] = [startForm(first), h("div", { class: "row", id: "running" }), h("div", { class: "stack", id: "scoreboard" })];
  const cards = first.teams.map((team) => teamCard(team, order, refresh));
  const spoilers = /** @type {HTMLInputElement} */ (h("input", { type: "checkbox", id: "spoilers", onchange: () => refresh() }));
  fill(byId("view"), h("div", { class: "column stack" },
    panel("Round", start, running), panel("Scoreboard", board),
    h("div", { class: "row apart" }, h("h2", {}, "Teams"), h("label", { class: "tick" }, spoilers, "Show the play. This gives the scenario away.")),
    h("div", { class: "cards" }, cards.map((card) => card.element))));
  let scored = "";
  return ({ me, teams }) => {
    if (teams.length !== cards.length) location.reload();
    byId("me").textContent = me.name;
    const idle = teams.every((team) => team.phase === "idle");
    [start.hidden, running.hidden] = [!idle, idle];
    draw(running, teams.map(({ phase, epoch, paused }) => [phase, epoch, paused]), () => runningRow(teams));
    teams.forEach((team, i) => cards[i]?.update(team, spoilers.checked));
    const epochs = teams.map((team) => team.epoch).join();
    if (!scored || epochs !== scored && idle) {
      scored = idle ? epochs : "during play";
      void load(board, async () => scoreboard(await call("GET", "api/class/scoreboard")));
    }
  };
}

/** @type {(teams: Team[]) => import("./dom.js").Child} */
function runningRow(teams) {
  const playing = teams.filter((team) => team.phase === "playing");
  const counts = [...Map.groupBy(teams, (team) => team.phase)].map(([phase, some]) => `${some.length} ${phase}`);
  const unpaused = playing.filter((team) => !team.paused);
  const end = async () => await confirmed("End the round", "Play stops without a report in every team that is still playing. Each range is reverted, and each epoch sealed and scored.", "End") && order(playing, "end");
  return [
    h("span", { role: "status" }, `Teams: ${counts.join(", ")}.`),
    playing.length > 0 && [
      button(unpaused.length ? "Pause the intruders" : "Resume the intruders", () => unpaused.length ? order(unpaused, "pause") : order(playing, "resume"), { id: "pause", "data-key": "pause" }),
      button("End the round…", end, { class: "danger", id: "end" }),
    ],
  ];
}

/** @type {(state: State) => HTMLElement} */
function startForm({ scenarios, playbooks }) {
  /** @type {(choices: Choice[], titled: boolean) => [string, string][]} */
  const options = (choices, titled) => choices.map(({ name, title }) => [name, titled && title ? `${name}: ${title}` : name]);
  const scenario = select([["", "One at random, not revealed"], ...options(scenarios, true)], { id: "scenario" });
  const playbook = select([["", "None"], ...options(playbooks, false)], { id: "playbook" });
  const pause = /** @type {HTMLInputElement} */ (h("input", { type: "number", id: "pace", min: 1, max: 3600, value: 45, required: true }));
  const person = /** @type {HTMLInputElement} */ (h("input", { type: "checkbox", id: "person" }));
  const submit = h("button", { class: "primary", id: "start" }, "Start for every team");

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    await attempt(call("POST", "api/class/start", { scenario: scenario.value, playbook: playbook.value, pause_seconds: Number(pause.value), intruder: person.checked }));
    await refresh();
  }
  return h("form", { class: "stack", onsubmit },
    h("div", { class: "order" }, h("label", {}, "Scenario", scenario), h("label", {}, "Playbook beside each team", playbook), h("label", {}, "Seconds between the intruder's steps", pause)),
    h("label", { class: "tick" }, person, "A person picks the intruder's steps in each team that has an intruder's link"),
    h("div", { class: "row" }, submit, h("span", { class: "muted" }, "All teams get the same scenario and seed.")));
}
