// A playbook's requests for a person's decision, shown above every view.
import { actionNamed, impact } from "./actions.js";
import { confirmThen, sameEpoch } from "./dialog.js";
import { button, draw, h, toast, who } from "./dom.js";
import { kept } from "./drafts.js";
import { linkTo, mayAct, playing, request, store } from "./store.js";

/** @type {(approval: any) => string} such as "isolate ws01" */
export const proposal = (approval) => `${actionNamed(approval.tool).verb.toLowerCase()} ${approval.target}`;

/** @type {(approval: any) => string} */
export const verdict = (approval) => approval.timed_out ? `${approval.decision} by default, as nobody decided` :
  approval.by === "labctl" ? "dropped, as it no longer mattered" : `${approval.decision} by ${approval.by}`;

/** @type {any[]} the requests last shown */
let waiting = [];

/** @param {HTMLElement} element */
export function drawApprovals(element) {
  for (const decided of playing() ? waiting.map(({ id }) => store.approvals.get(id)) : []) {
    if (decided?.by) toast(`The request to ${proposal(decided)} was ${verdict(decided)}.`);
  }
  waiting = playing() ? [...store.approvals.values()].filter((approval) => approval.decision === "requested") : [];
  draw(element, [waiting, mayAct()], () => waiting.map((approval) => {
    const [alert, ...events] = approval.evidence;
    return h("div", { class: "approval" },
      h("div", { class: "grow" },
        h("strong", {}, `${who(approval.requester)} asks to ${proposal(approval)}.`), " Evidence: ",
        h("a", { href: linkTo("alerts", alert), "data-key": `evidence ${approval.id}` }, store.alerts.get(alert)?.title ?? alert),
        ` (${events.length} ${events.length === 1 ? "event" : "events"})`),
      h("span", { "aria-live": "off" }, `${approval.default === "approved" ? "Approved" : "Denied"} by default in `, h("time", { "data-until": approval.deadline })),
      mayAct() && [
        button("Approve", () => decide(approval, true), { class: "primary", "data-action": "approve" }),
        button("Deny", () => decide(approval, false), { "data-action": "deny" }),
      ]);
  }));
}

/** @type {(approval: any, approve: boolean) => void} */
function decide(approval, approve) {
  const verb = approve ? "Approve" : "Deny";
  const comment = kept(approval.id, h("input", { maxlength: 500 }));
  const over = sameEpoch();
  const decided = (now = store.approvals.get(approval.id)) => now?.by ? `The request was ${verdict(now)}.` : "";
  confirmThen(`${verb}: ${proposal(approval)}`, [
    h("p", { class: "muted" }, approval.reason.replace(` (alert ${approval.evidence[0]})`, "")),
    approve && impact(approval.tool, approval.target),
    h("label", {}, "Comment, for the record", comment),
  ], verb, async () => {
    await request("POST", `/api/approvals/${approval.id}`, { approve, comment: comment.value });
  }, () => over() || decided());
}
