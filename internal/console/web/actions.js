// The dialogs through which people act: each shows what will happen, and then what did.
import { confirmThen } from "./dialog.js";
import { button, h, load, section } from "./dom.js";
import { kept, sent } from "./drafts.js";
import { mayAct, request, store, tool } from "./store.js";

export { confirmThen };

/** @type {(name: string) => {verb: string, param: string, in_force: string[]}} */
export const actionNamed = (name) => store.state.actions.find((each) => each.name === name);

/** @type {(name: string, target: string) => HTMLElement} what an action would cut off */
export function impact(name, target) {
  const effects = h("div");
  load(effects, async () => {
    const reply = await request("GET", `/api/impact?${new URLSearchParams({ tool: name, target })}`);
    return h("ul", { id: "impact" }, reply.effects.map((effect) => h("li", {}, effect)));
  });
  return section("What this does", effects);
}

/** @type {(name: string, target: string, why?: string) => void} */
export function confirmAction(name, target, why = "") {
  const { verb, param } = actionNamed(name);
  const reason = kept(`${name} ${target}`, h("input", { value: why, maxlength: 500 }));
  confirmThen(`${verb} ${target}`, [impact(name, target), h("label", {}, "Reason, for the record", reason)], verb, async () => {
    const reply = await tool(name, { [param]: target, reason: reason.value });
    sent(reason);
    return section("Read back from the range", h("p", { id: "read-back" }, `${reply.state}.`, reply.owner && ` Its owner was ${reply.owner}.`));
  });
}

/**
 * Returns a button for each of the targets that can still be acted on. A process is HOST:PID, and a file HOST:PATH.
 * @param {{host?: string, user?: string, domain?: string, process?: string, file?: string}} targets
 * @param {string} [why]
 * @returns {HTMLElement[]}
 */
export function actionButtons({ host, user, ...others }, why) {
  if (!mayAct()) return [];
  const { hosts, users, actions } = store.state;
  const targets = { host: hosts.some((each) => each.name === host) && host, user: users?.includes(user) && user, ...others };
  return Object.entries(targets).flatMap(([kind, target]) => actions
    .filter((each) => target && each.target === kind && actionNamed(each.undoes ?? each.name).in_force.includes(target) === Boolean(each.undoes))
    .map(({ name, verb, param, undoes }) => button(`${verb} ${target}`, () => confirmAction(name, target, why),
      { class: !undoes && "danger", "data-key": param, "data-action": name })));
}

/** @type {[string, string][]} */
export const reportFields = [
  ["patient_zero_host", "First host"], ["compromised_user", "Compromised user"], ["attacker_domain", "Intruder's domain"],
  ["data_target", "Data sought"], ["initial_vector", "Way in"],
];

/** @type {(key: string) => string} of any field of a report */
export const labelOf = (key) => new Map(reportFields).get(key) ?? key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");

export function confirmReport() {
  const { hosts, users, blocked } = store.state;
  const suggestions = { patient_zero_host: hosts.map((host) => host.name), compromised_user: users, attacker_domain: blocked, initial_vector: ["phish", "valid_account"] };
  // Enter also picks a suggestion, which must not end the epoch.
  const onkeypress = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && event.preventDefault();
  const inputs = [
    ...reportFields.map(([name]) => h("input", { name, list: `known-${name}`, placeholder: "unknown", autocomplete: "off", maxlength: 500, onkeypress })),
    h("textarea", { name: "summary", rows: 3, maxlength: 20000 }),
  ].map((input) => [input.name, kept(`report ${input.name}`, input)]);
  confirmThen("Submit the report", [
    h("p", { class: "muted" }, "This ends the epoch for everyone."),
    inputs.map(([name, input]) => h("label", {}, labelOf(name), input,
      h("datalist", { id: `known-${name}` }, suggestions[name]?.map((value) => h("option", { value }))))),
  ], "Submit", async () => {
    await tool("submit_report", { summary_json: Object.fromEntries(inputs.map(([name, input]) => [name, input.value.trim() || "unknown"])) });
    location.hash = "debrief";
  });
}
