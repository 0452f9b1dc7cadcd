// The search over the epoch's events, with their spread over time.
import { badge, button, clock, empty, fill, h, load, section, select, table } from "./dom.js";
import { kept } from "./drafts.js";
import { line } from "./evidence.js";
import { linkTo, query, readable, store, unreadable } from "./store.js";
import { fits, wordsOf } from "./words.js";

const kinds = ["process", "file", "auth", "directory", "network", "dns", "modbus", "opcua", "plant", "historian", "registry", "other", "claim"];
const bars = 48;
const limit = 200;

/** @typedef {{words: string, kind: string, host: string, domain: string, zone: string, since: number | null, until: number | null}} Filter times are in Unix seconds */

/** The events that fit a Filter. Its values are bound, never written into the SQL. */
const fitting = `FROM events WHERE (:kind = '' OR kind = :kind) AND (:host = '' OR :host IN (host_id, src_host, dst_host))
  AND (:since IS NULL OR unixepoch(created_at) >= :since AND unixepoch(created_at) < :until)
  AND NOT EXISTS (SELECT 1 FROM json_each(:words) WHERE NOT instr(lower(concat_ws(' ',
    kind, host_id, user_id, ${line}, trust_tier, action, domain, src_ip, dst_ip || coalesce(':' || dst_port, ''), command_line, file_path, message)), lower(value))
    AND lower(value) IS NOT lower(user_id || '@' || :domain) AND value IS NOT time(created_at, :zone))`;

const spread = `WITH times AS (SELECT unixepoch(created_at) AS t ${fitting}),
  span AS (SELECT min(t) AS first, (max(t) - min(t)) / ${bars} + 1 AS width FROM times)
  SELECT first, width, (t - first) / width AS bar, count(*) AS events FROM times, span GROUP BY bar`;

/** @returns {import("./dom.js").View} */
export function searchView() {
  const text = h("input", { type: "search", id: "search-text", placeholder: "Any words that a row shows, or an email address" });
  const kind = select([["", "Any"], ...kinds.map((name) => [name, name])]);
  const host = select([["", "Any"], ...store.state.hosts.map(({ name }) => [name, name])]);
  Object.entries({ text, kind, host }).forEach(([name, field]) => kept(`search ${name}`, field));
  const submit = h("button", { class: "primary" }, "Search");
  const results = h("div", { class: "panel stack", id: "search-results" });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    search({
      words: JSON.stringify(wordsOf(text.value)), kind: kind.value, host: host.value, since: null, until: null,
      domain: store.state.domain, zone: `${-new Date().getTimezoneOffset()} minutes`,
    });
  }

  /** @param {Filter} filter */
  function search(filter) {
    load(results, async () => {
      const counts = await query(spread, filter);
      const emails = !filter.kind && !filter.host && !filter.since && emailsWith(JSON.parse(filter.words));
      if (counts.length === 0) return [emails, empty("No event fits.")];
      const events = await query(`SELECT *, ${line} AS line ${fitting} ORDER BY created_at DESC LIMIT ${limit}`, filter);
      const total = counts.reduce((sum, count) => sum + count.events, 0);
      return [
        emails,
        h("div", { class: "row" }, h("h2", {}, `${total.toLocaleString()} ${total === 1 ? "event" : "events"}`),
          total > events.length && h("span", { class: "muted" }, `The newest ${events.length} are listed. Choose a bar to narrow the time.`),
          filter.since && button("Whole epoch", () => search({ ...filter, since: null, until: null }))),
        histogram(counts, (since, until) => search({ ...filter, since, until })),
        table(["Time", "Kind", "Host", "User", "What happened", "Trust"], events.map((event) =>
          [clock(event.created_at), event.kind, event.host_id, event.user_id, h("code", {}, event.line), badge(event.trust_tier)])),
      ];
    });
  }

  /** @type {boolean | undefined} */
  let wasReadable;
  function update() {
    submit.disabled = !readable();
    if (wasReadable === readable()) return;
    wasReadable = readable();
    if (!results.querySelector("table")) fill(results, empty(readable() ? "Search with an empty box to see every event of the epoch." : unreadable()));
  }
  const form = h("form", { class: "panel row fields", onsubmit }, h("label", { class: "grow" }, "Text", text), h("label", {}, "Kind", kind), h("label", {}, "Host", host), submit);
  return { element: h("div", { class: "stack" }, form, results), update };
}

/** @type {(words: string[]) => import("./dom.js").Child} the emails whose envelopes have the words. None is opened by this. */
function emailsWith(words) {
  const found = words.length === 0 ? [] : [...store.emails.values()].filter((email) => fits(words, [email.sender, email.recipient, email.subject]));
  return found.length > 0 && section("Emails", table(["Time", "From", "To", "Subject", "Trust"], found.slice(-limit).reverse().map((email) => [
    clock(email.time), email.sender, email.recipient, h("a", { href: linkTo("inbox", email.id) }, email.subject || "(no subject)"), badge(email.trust_tier),
  ]), { id: "search-emails" }));
}

/** @type {(counts: Record<string, number>[], zoom: (since: number, until: number) => void) => HTMLElement} */
function histogram(counts, zoom) {
  const { first, width } = counts[0];
  const most = Math.max(...counts.map((count) => count.events));
  const columns = Array.from({ length: bars }, (_, bar) => {
    const events = counts.find((count) => count.bar === bar)?.events ?? 0;
    const since = first + bar * width;
    const title = `${events} from ${clock(since * 1000).textContent}`;
    const height = events ? `max(3px, ${100 * events / most}%)` : "0";
    return h("button", { title, "aria-label": title, disabled: !events, style: { height }, onclick: () => zoom(since, since + width) });
  });
  return h("div", {}, h("div", { class: "histogram", role: "group", "aria-label": "Events over time" }, columns),
    h("div", { class: "row spread" }, clock(first * 1000), h("span", { class: "muted" }, `Each bar is ${width} s. The tallest has ${most.toLocaleString()}.`), clock((first + bars * width) * 1000)));
}
