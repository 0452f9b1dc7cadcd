// What only the operator sees: the epoch's controls, the intruder's progress and the links.
import { confirmThen } from "./dialog.js";
import { attempt, badge, button, clock, draw, fill, h, panel, select, table, toast } from "./dom.js";
import { kept, sent } from "./drafts.js";
import { replayForm } from "./replay.js";
import { playing, request, root, store } from "./store.js";

/** @type {(name: string, body?: object) => Promise<void>} */
const order = async (name, body = {}) => { await request("POST", `/api/control/${name}`, body); };

/** @returns {import("./dom.js").View} */
export function controlView() {
  const { replay } = store.state;
  const start = replay ? replayForm() : startForm();
  const [running, problem, progress, links] = [h("div", { class: "row" }), h("p", { class: "error", role: "alert" }), h("div", { class: "stack" }), h("div")];
  const reverted = h("p", { id: "reverted", role: "status" });
  const spoiler = h("details", {}, h("summary", {}, "Show. This gives the scenario away."), progress);

  function update() {
    const { phase, paused, epoch, control, me, online } = store.state;
    start.element.hidden = phase !== "idle";
    start.update(epoch);
    running.hidden = phase === "idle";
    problem.textContent = control.problem;
    reverted.hidden = !control.reverted;
    draw(reverted, [control.reverted], () => control.reverted && [badge("done", "good"), " The range was back at its baseline at ", clock(control.reverted), "."]);
    draw(running, [phase, paused, epoch], () => !playing() ? h("p", { class: "state loading" }, replay ? "One moment…" : `The range is ${phase}…`) : [
      h("span", { class: "grow" }, `${epoch} is in play.`),
      !replay && button(paused ? "Resume the intruder" : "Pause the intruder", () => attempt(order(paused ? "resume" : "pause")), { "data-key": "pause", id: "pause" }),
      button("End the epoch…", () => confirmThen("End the epoch", `Play stops without a report. ${replay ? "The epoch is" : "The range is reverted, and the epoch"} sealed and scored.`, "End", () => order("end")),
        { class: "danger", id: "end" }),
    ]);
    draw(progress, [control.scenario, control.steps, control.won], () => [
      h("p", { class: "row" }, control.scenario ? `Scenario: ${control.scenario}` : "No epoch has been started.", control.won && badge("objective reached", "bad")),
      control.steps ? table(["Time", "Step", "Result"], control.steps.map((step) => [clock(step.started), step.detail, badge(step.ok ? "succeeded" : "stalled")])) :
        control.scenario && h("p", { class: "muted" }, "No step so far."),
    ]);
    draw(links, [control.links, online], () => table(["Name", "Role", "Expires", ""], control.links.map((link) => [
      [link.name, " ", online?.includes(link.name) && badge("online", "good")], link.role,
      new Date(link.expires).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" }),
      link.id === me.id ? h("span", { class: "muted" }, "yours") :
        button("Revoke", () => confirmRevoke(link), { "data-key": link.id, "aria-label": `Revoke ${link.name}` }),
    ])));
  }

  return {
    element: h("div", { class: "halves" },
      h("div", { class: "stack" }, panel("Epoch", start.element, running, reverted, problem), panel("The intruder's progress", spoiler)),
      panel("People", inviteForm(), links)),
    update,
  };
}

/** @type {(link: {id: string, name: string}) => void} */
function confirmRevoke({ id, name }) {
  confirmThen(`Revoke the link of ${name}`, "Their pages and terminals close at once. The link cannot be restored, but you can issue a new one.", "Revoke", async () => {
    await request("DELETE", `/api/links/${id}`);
    toast(`The link of ${name} is revoked.`);
  }, () => store.state.control.links.some((link) => link.id === id) ? "" : "The link is gone already.");
}

/** @returns {import("./dom.js").View} */
function startForm() {
  const { scenarios, playbooks } = store.state.control;
  const hint = h("p", { class: "muted" });
  const describe = () => { hint.textContent = playbooks.find(({ name }) => name === playbook.value)?.title ?? "People do everything themselves."; };
  const scenario = select([["", "One at random, not revealed"], ...scenarios.map(({ name, title }) => [name, title ? `${name}: ${title}` : name])], { id: "scenario" });
  const playbook = select([["", "None"], ...playbooks.map(({ name }) => [name, name])], { id: "playbook", oninput: describe });
  const pause = h("input", { type: "number", id: "pace", min: 1, max: 3600, value: 45, required: true });
  const intruder = h("input", { type: "checkbox", id: "person" });
  const submit = h("button", { class: "primary", id: "start" });
  Object.entries({ scenario, playbook, pause }).forEach(([name, field]) => kept(`start ${name}`, field, ""));
  describe();

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    return attempt(order("start", { scenario: scenario.value, playbook: playbook.value, pause_seconds: Number(pause.value), intruder: intruder.checked }));
  }
  const revert = () => confirmThen("Revert the range", "Every VM returns to the baseline. Whatever was done on them since is lost.", "Revert", () => order("revert"));
  return {
    element: h("form", { class: "stack", onsubmit },
      h("label", {}, "Scenario", scenario), h("label", {}, "Playbook that works beside the team", playbook), hint,
      h("label", {}, "Seconds between the intruder's steps", pause),
      h("label", { class: "row" }, intruder, "A person with an intruder's link picks the steps"),
      h("div", { class: "row" }, submit, button("Revert the range…", revert), h("span", { class: "muted" }, "An epoch begins and ends at the baseline."))),
    update: (previous) => { submit.textContent = previous ? "Start the next epoch" : "Start an epoch"; },
  };
}

/** @returns {HTMLElement} */
function inviteForm() {
  const name = h("input", { id: "invite-name", required: true, maxlength: 40, autocomplete: "off" });
  const role = select(["analyst", "observer", "operator", ...(store.state.replay ? [] : ["intruder"])].map((each) => [each, each]));
  const life = select([["480", "8 hours"], ["60", "1 hour"], ["1440", "1 day"], ["10080", "1 week"]]);
  kept("invite", name, "");
  const issued = h("div", { class: "stack tight", hidden: true });

  async function issue() {
    const { link, path } = await request("POST", "/api/links", { name: name.value, role: role.value, minutes: Number(life.value) });
    const url = h("input", { class: "grow", id: "invite-url", readonly: true, value: new URL(`.${path}`, root).href, "aria-label": `The link of ${link.name}` });
    const copy = () => attempt(navigator.clipboard.writeText(url.value).then(() => toast("The link is copied.")));
    fill(issued, h("p", { class: "muted" }, `Send this to ${link.name}. It is shown only now.`), h("div", { class: "row" }, url, button("Copy", copy)));
    issued.hidden = false;
    sent(name);
    url.select();
  }
  const onsubmit = (/** @type {SubmitEvent} */ event) => { event.preventDefault(); return attempt(issue()); };
  return h("div", { class: "stack" }, h("form", { class: "row fields", onsubmit },
    h("label", { class: "grow" }, "Name", name), h("label", {}, "Role", role), h("label", {}, "Lasts", life), h("button", {}, "Issue a link")), issued);
}
