// The dialogs through which people act: each shows what will happen, and then what did.
import { button, fill, h, load, section } from "./dom.js";
import { mayAct, request, store, tool } from "./store.js";

/** @type {(name: string) => {verb: string, param: string, in_force: string[]}} */
export const actionNamed = (name) => store.state.actions.find((each) => each.name === name);

/**
 * Asks before doing something. What act returns replaces the dialog's content; nothing closes it.
 * @param {string} title
 * @param {import("./dom.js").Child} content
 * @param {string} label of the button that confirms
 * @param {() => Promise<import("./dom.js").Child>} act
 */
export function confirmThen(title, content, label, act) {
  const error = h("p", { class: "error", role: "alert" });
  const submit = h("button", { class: "primary", id: "confirm" }, label);
  const form = h("form", { class: "stack", onsubmit }, h("h2", { id: "dialog-title" }, title), content, error,
    h("div", { class: "row buttons" }, button("Cancel", () => dialog.close()), submit));
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    Object.assign(submit, { disabled: true, textContent: "Working…" });
    try {
      const outcome = await act();
      if (!outcome) return dialog.close();
      const close = button("Close", () => dialog.close(), { class: "primary", id: "close" });
      fill(form, form.firstChild, outcome, h("div", { class: "row buttons" }, close));
      close.focus();
    } catch (failure) {
      error.textContent = failure.message;
      Object.assign(submit, { disabled: false, textContent: label }).focus();
    }
  }
}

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
  const reason = h("input", { value: why, maxlength: 500 });
  confirmThen(`${verb} ${target}`, [impact(name, target), h("label", {}, "Reason, for the record", reason)], verb, async () => {
    const reply = await tool(name, { [param]: target, reason: reason.value });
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

/** @type {{epoch: string, inputs: [string, HTMLInputElement][]}} A draft outlives its dialog. */
let draft = { epoch: "", inputs: [] };

export function confirmReport() {
  const { epoch, hosts, users, blocked } = store.state;
  const suggestions = { patient_zero_host: hosts.map((host) => host.name), compromised_user: users, attacker_domain: blocked, initial_vector: ["phish"] };
  if (draft.epoch !== epoch) {
    // Enter also picks a suggestion, which must not end the epoch.
    const onkeypress = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && event.preventDefault();
    const inputs = reportFields.map(([name]) => [name, h("input", { name, list: `known-${name}`, placeholder: "unknown", autocomplete: "off", onkeypress })]);
    draft = { epoch, inputs: [...inputs, ["summary", h("textarea", { rows: 3, maxlength: 20000 })]] };
  }
  const labels = new Map([...reportFields, ["summary", "Summary"]]);
  confirmThen("Submit the report", [
    h("p", { class: "muted" }, "This ends the epoch for everyone."),
    draft.inputs.map(([name, input]) => h("label", {}, labels.get(name), input,
      h("datalist", { id: `known-${name}` }, suggestions[name]?.map((value) => h("option", { value }))))),
  ], "Submit", async () => {
    await tool("submit_report", { summary_json: Object.fromEntries(draft.inputs.map(([name, input]) => [name, input.value.trim() || "unknown"])) });
    location.hash = "debrief";
  });
}
