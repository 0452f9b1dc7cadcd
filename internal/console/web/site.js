// @ts-check
// What the site allows: the epoch's briefing and its records.
import { button, draw, empty, fill, h, load, panel, table } from "./dom.js";
import { kept } from "./drafts.js";
import { ofEpoch, playing, query, readable, request, store, unreadable } from "./store.js";
import { fits, wordsOf } from "./words.js";

/** @typedef {import("./dom.js").Child} Child */

const tables = ["people", "assets", "tickets", "calendar"];

/** @returns {import("./dom.js").View} */
export function siteView() {
  const briefing = h("div", { class: "stack", id: "briefing" });
  const choices = h("div", { class: "row" });
  const filter = /** @type {HTMLInputElement} */ (h("input", { type: "search", id: "records-filter", placeholder: "A user, host, domain or file", oninput: list }));
  kept("records", filter);
  const records = h("div", { class: "records", id: "records" });
  /** @type {Record<string, unknown>[]} */
  let rows = [];
  let open = "";

  /** @returns {Child} */
  function matching() {
    const words = wordsOf(filter.value);
    const mailbox = (/** @type {unknown} */ user) => user && filter.value.includes("@") ? `${user}@${store.state.domain}` : "";
    const found = rows.filter((row) => fits(words, [...Object.entries(row).map(([column, value]) => cell(column, value)), mailbox(row.user_id)]));
    if (found.length === 0) return empty(rows.length === 0 ? "The table is empty." : "No record fits.");
    const columns = Object.keys(rows[0]).filter((column) => rows.some((row) => row[column] !== null));
    return table(columns.map((column) => column.replace(/_(id|at)$/, "")), found.map((row) => columns.map((column) => cell(column, row[column]))));
  }

  function list() {
    if (open) fill(records, matching());
  }

  /** @param {string} name one of tables. Reading it is a tool call, so it counts as consulted. */
  function show(name) {
    open = name;
    update();
    load(records, async () => {
      const fetched = await query(`SELECT * FROM ${name}`, {});
      if (open === name) rows = fetched;
      return matching();
    });
  }

  /** @type {boolean | undefined} */
  let wasReadable;
  function update() {
    draw(choices, [open, readable()], () => tables.map((name) =>
      button(name, () => show(name), { class: name === open && "primary", "aria-pressed": String(name === open), disabled: !readable() })));
    if (wasReadable === readable()) return;
    wasReadable = readable();
    if (!open) fill(records, empty(wasReadable ? "Choose a table." : unreadable()));
    if (!wasReadable) return fill(briefing, empty(unreadable()));
    load(briefing, async () => {
      const { briefing: text } = await request("GET", ofEpoch("briefing"));
      return [!playing() && h("p", { class: "muted" }, `Of a briefing only the site's rules are kept${text ? "." : ", and this one had none."}`), text && h("p", { class: "letter" }, text)];
    });
  }

  const controls = h("div", { class: "row fields" }, choices, h("label", { class: "grow" }, "Filter", filter));
  return { element: h("div", { class: "site" }, panel("Briefing", briefing), panel("Records", controls, records)), update };
}

const dateFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @type {(column: string, value: unknown) => string} times are in the reader's zone, as on the other views */
const cell = (column, value) => column.endsWith("_at") ? dateFormat.format(new Date(String(value))) : String(value ?? "");
