// The list of alerts, and the one that is open.
import { actionButtons } from "./actions.js";
import { arrows, attempt, badge, button, clock, draw, empty, fill, h, load, reveal, section, select } from "./dom.js";
import { kept, sent } from "./drafts.js";
import { fetchEvidence, missing } from "./evidence.js";
import { linkTo, mayAct, playing, readable, request, store, unreadable } from "./store.js";
import { fits, wordsOf } from "./words.js";

/** @typedef {import("./store.js").Alert} Alert */

const levels = ["informational", "low", "medium", "high", "critical"];

/** How many rows are drawn at a time. The filters see every alert. */
const page = 100;

/** @returns {import("./dom.js").View} */
export function alertsView() {
  let limit = page;
  let open = "";
  /** @type {{alert: Alert, pane: import("./dom.js").View} | undefined} */
  let shown;
  const oninput = () => { limit = page; drawList(); };
  const text = h("input", { type: "search", id: "alert-filter", class: "grow", placeholder: "Title, host, user or tag", "aria-label": "Filter", oninput });
  const level = select([["", "Any level"], ...levels.slice(1).map((name) => [name, name === "critical" ? name : `${name} and up`])], { "aria-label": "Level", oninput });
  const owner = select([["", "Anyone's"], ["none", "Unclaimed"], ["me", "Mine"]], { "aria-label": "Claimed by", oninput });
  Object.entries({ text, level, owner }).forEach(([name, field]) => kept(`alerts ${name}`, field));
  const items = h("div", { class: "items", id: "alert-list", onkeydown: arrows });
  const detail = h("div", { class: "panel stack", id: "alert-detail" });

  /** @returns {Alert[]} the newest first */
  function matching() {
    const words = wordsOf(text.value);
    const wanted = { none: "", me: store.state.me.name }[owner.value];
    return [...store.alerts.values()].reverse().filter((alert) =>
      levels.indexOf(alert.severity) >= levels.indexOf(level.value) && (wanted === undefined || alert.owner === wanted) &&
      (words.length === 0 || fits(words, [alert.severity, alert.title, clock(alert.time).textContent, alert.host, "·", alert.user, alert.owner,
        alert.trust_tier, alert.tags, words.some((word) => word.includes("@")) && alert.user && `${alert.user}@${store.state.domain}`].filter(Boolean))));
  }

  function drawList() {
    const found = matching();
    const rows = found.slice(0, limit);
    draw(items, [rows.map((alert) => [alert.id, alert.owner]), found.length, store.alerts.size > 0, open, playing(), readable()], () => [
      rows.map((alert) => row(alert, alert.id === open)),
      found.length > limit && button(`Show more (${(found.length - limit).toLocaleString()} left)`, () => { limit += page; drawList(); }, { class: "more", "data-key": "more" }),
      found.length === 0 && empty(store.alerts.size > 0 ? "No alert fits the filters." : playing() ? "No alerts yet. They appear here as they are raised." :
        readable() ? "This epoch had no alerts." : unreadable()),
    ]);
  }

  /** @param {string} id */
  function update(id) {
    const turned = id && id !== open;
    open = id || open;
    drawList();
    const alert = store.alerts.get(open);
    if (alert !== shown?.alert || turned || !detail.firstChild) {
      shown = alert && { alert, pane: alertPane(alert) };
      fill(detail, shown?.pane.element ?? (open ? missing("alert") : empty("Open an alert to see its rule, its evidence and the process tree.")));
      if (turned) reveal(detail);
    }
    shown?.pane.update(id);
  }

  return { element: h("div", { class: "split" }, h("div", { class: "panel list" }, h("div", { class: "row" }, text, level, owner), items), detail), update };
}

/** @type {(alert: Alert, current: boolean) => HTMLElement} */
function row(alert, current) {
  const onclick = () => { location.hash = linkTo("alerts", alert.id); };
  return h("button", { class: "item", "data-key": alert.id, "aria-current": String(current), onclick },
    h("span", {}, badge(alert.severity === "informational" ? "info" : alert.severity)), h("strong", { class: "text" }, alert.title), clock(alert.time),
    h("span"), h("span", { class: "text muted" }, [alert.host, alert.user].filter(Boolean).join(" · ")),
    h("span", {}, alert.owner && badge(alert.owner, "info"), " ", alert.trust_tier !== "verified" && badge(alert.trust_tier)));
}

/** @type {(alert: Alert) => import("./dom.js").View} */
function alertPane(alert) {
  /** @type {(topic: string, text?: string) => Promise<unknown>} */
  const note = (topic, text = "") => request("POST", "/api/notes", { topic, about: alert.id, text });
  let domain = "", fetched = false;
  const controls = h("div", { class: "row" });
  const evidence = h("div", { class: "stack" });
  const comments = h("ul", { class: "plain", id: "comments" });
  const input = h("input", { class: "grow", id: "comment", required: true, maxlength: 1000, placeholder: "Add a note for the team", "aria-label": "Note" });
  kept(`note ${alert.id}`, input);
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    input.readOnly = true;
    await attempt(note("comment", input.value).then(() => sent(input)));
    input.readOnly = false;
  }
  const form = h("form", { class: "row", onsubmit }, input, h("button", {}, "Add note"));

  function update() {
    const { me, hosts, actions } = store.state;
    draw(controls, [alert.owner, domain, mayAct(), hosts.map((host) => host.isolated), actions], () => [
      mayAct() && button(alert.owner === me.name ? "Unclaim" : alert.owner ? "Take over" : "Claim",
        () => attempt(note(alert.owner === me.name ? "unclaim" : "claim")), { "data-key": "claim", "data-action": "claim" }),
      actionButtons({ host: alert.host, user: alert.user, domain }, `${alert.title} (${alert.id})`.slice(0, 500)),
      alert.owner && h("span", { class: "muted" }, `Claimed by ${alert.owner}`),
    ]);
    draw(comments, alert.comments.length, () => alert.comments.length === 0 ? h("li", { class: "muted" }, "None yet.") :
      alert.comments.map((comment) => h("li", {}, clock(comment.time), " ", h("strong", {}, comment.principal), " ", comment.text)));
    form.hidden = !mayAct();
    if (fetched) return;
    fetched = readable();
    if (!fetched) return fill(evidence, h("p", { class: "muted" }, unreadable()));
    load(evidence, async () => {
      const found = await fetchEvidence(alert);
      domain = found.domain;
      update();
      return found.content;
    });
  }

  const heading = h("div", { class: "row" }, h("h2", {}, alert.title), badge(alert.severity), badge(alert.trust_tier), h("span", { class: "muted" }, `from ${alert.source}`));
  return { element: h("div", { class: "stack" }, heading, controls, evidence, section("Notes", comments, form)), update };
}
