// What lies behind an alert: its rule, its events and their process tree.
import { actionButtons } from "./actions.js";
import { badge, clock, empty, facts, h, section } from "./dom.js";
import { query, store, tool } from "./store.js";

/** @typedef {Record<string, any>} Event a row of the events table, with its line */

/** What happened, in a line. It is SQL, so that a search reads the very words that its rows show. */
export const line = `CASE kind WHEN 'process' THEN coalesce(command_line, message, process_name, '') ELSE concat_ws(' ',
  replace(action, '_', ' '), iif(outcome = 'failure', '(failed)', NULL), file_path, domain, 'from ' || coalesce(src_host, src_ip),
  'to ' || coalesce(dst_host, dst_ip) || coalesce(':' || dst_port, ''), 'by ' || process_name, message) END`;

/** @type {(kind: string) => HTMLElement} for an address that names an alert or an email of some other epoch */
export const missing = (kind) => empty(h("p", {}, `This epoch has no such ${kind}. Earlier epochs are under `, h("a", { href: "#history" }, "History"), "."));

/** The alert's events, and the processes above and below the last of them. */
const behindAlert = `
  WITH RECURSIVE matched AS (SELECT e.* FROM events e JOIN alert_events USING (event_id) WHERE alert_id = :alert),
  last AS (SELECT host_id, pid, parent_pid FROM matched WHERE pid IS NOT NULL ORDER BY created_at DESC LIMIT 1),
  processes AS (SELECT * FROM events WHERE kind = 'process' AND host_id = (SELECT host_id FROM last)),
  above(pid) AS (SELECT parent_pid FROM last UNION SELECT p.parent_pid FROM processes p JOIN above USING (pid)),
  below(pid) AS (SELECT pid FROM last UNION SELECT p.pid FROM processes p JOIN below ON p.parent_pid = below.pid)
  SELECT *, ${line} AS line FROM events WHERE event_id IN (
    SELECT event_id FROM matched UNION SELECT event_id FROM processes WHERE pid IN above OR pid IN below)
  ORDER BY created_at, pid`;

/**
 * @param {import("./store.js").Alert} alert
 * @returns {Promise<{content: import("./dom.js").Child, domain: string}>}
 */
export async function fetchEvidence(alert) {
  const { alert: row, parsed } = await tool("fetch_alert", { alert_id: alert.id });
  const events = parsed.event_ids.length > 0 ? await query(behindAlert, { alert: alert.id }) : [];
  const ids = new Set(parsed.event_ids);
  const matched = events.filter((event) => ids.has(event.event_id));
  const processes = events.filter((event) => event.kind === "process");
  const content = [
    section(parsed.rule ? "Rule" : "Message", h("p", { class: !parsed.rule && "letter" }, row.message), facts([
      ["Id", parsed.rule && h("code", {}, parsed.rule)], ["Author", parsed.author],
      ["Tags", parsed.tags.length > 0 && parsed.tags.map((tag) => [badge(tag), " "])],
    ])),
    section("Evidence", matched.length > 0 ? matched.map(eventCard) :
      h("p", { class: "muted" }, "No event stands behind this alert. All that it says is its sender's claim.")),
    processes.length > 0 && section("Process tree", processTree(processes, new Set(matched.map((event) => event.pid)))),
  ];
  return { content, domain: parsed.domain };
}

/** @type {(event: Event) => HTMLElement} */
function eventCard(event) {
  return h("div", { class: "event stack tight" },
    h("div", { class: "row" }, clock(event.created_at), h("strong", {}, event.kind), [event.host_id, event.user_id].filter(Boolean).join(" · "),
      h("span", { class: "grow" }), h("span", { class: "muted" }, event.source), badge(event.trust_tier)),
    h("code", {}, event.line), eventButtons(event));
}

/** @type {(event: Event) => import("./dom.js").Child} buttons for the process and the file of a domain user's event */
function eventButtons({ host_id, user_id, pid, file_path, action }) {
  const buttons = store.state.users?.includes(user_id) ? actionButtons({
    process: pid && `${host_id}:${pid}`, file: file_path && ["write", "rename"].includes(action) && `${host_id}:${file_path}`,
  }) : [];
  return buttons.length > 0 && h("div", { class: "row" }, buttons);
}

/** @type {(processes: Event[], matched: Set<number>) => HTMLElement} */
function processTree(processes, matched) {
  // A process that starts another program keeps its pid, so one node can have several command lines.
  const byPid = Map.groupBy(processes, (event) => event.pid);
  const byParent = Map.groupBy([...byPid.keys()], (pid) => byPid.get(pid)[0].parent_pid);
  /** @type {(pid: number, line: string, marked: boolean) => HTMLElement} */
  const label = (pid, line, marked) => h("div", { class: marked && "matched" }, h("code", { class: "muted" }, `${pid} `), h("code", {}, line));
  /** @type {(parent: number) => HTMLElement} */
  const children = (parent) => h("ul", {}, byParent.get(parent)?.map((pid) =>
    h("li", {}, byPid.get(pid).map((event) => label(pid, event.line, matched.has(pid))), children(pid))));
  const roots = [...byParent.keys()].filter((parent) => !byPid.has(parent));
  return h("ul", { class: "tree", id: "tree" }, roots.map((parent) =>
    h("li", {}, label(parent ?? "?", byPid.get(byParent.get(parent)[0])[0].parent_command_line ?? "(started before the epoch)", false), children(parent))));
}
