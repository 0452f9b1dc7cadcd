// @ts-check
// What the site allows: the epoch's briefing and its records.
import { button, draw, empty, fill, h, load, panel, table } from "./dom.js";
import { playing, query, request } from "./store.js";

/** @typedef {import("./dom.js").Child} Child */

const tables = ["people", "assets", "tickets", "calendar"];

/** @returns {import("./dom.js").View} */
export function siteView() {
  const briefing = h("div", { id: "briefing" });
  const choices = h("div", { class: "row" });
  const filter = /** @type {HTMLInputElement} */ (h("input", { type: "search", id: "records-filter", placeholder: "A user, host, domain or file", oninput: list }));
  const records = h("div", { class: "records", id: "records" });
  /** @type {Record<string, unknown>[]} */
  let rows = [];
  let open = "";

  /** @returns {Child} */
  function matching() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) => words.every((word) => Object.values(row).join(" ").toLowerCase().includes(word)));
    if (found.length === 0) return empty(rows.length === 0 ? "The table is empty." : "No record fits.");
    const columns = Object.keys(rows[0]).filter((column) => rows.some((row) => row[column] !== null));
    return table(columns, found.map((row) => columns.map((column) => cell(column, row[column]))));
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
  let wasPlaying;
  function update() {
    draw(choices, [open, playing()], () => tables.map((name) =>
      button(name, () => show(name), { class: name === open && "primary", "aria-pressed": String(name === open), disabled: !playing() })));
    if (wasPlaying === playing()) return;
    wasPlaying = playing();
    if (!open) fill(records, empty(wasPlaying ? "Choose a table." : "No epoch is in play."));
    if (wasPlaying) load(briefing, async () => h("p", { class: "letter" }, (await request("GET", "/api/briefing")).briefing));
    else fill(briefing, empty("No epoch is in play."));
  }

  const controls = h("div", { class: "row fields" }, choices, h("label", { class: "grow" }, "Filter", filter));
  return { element: h("div", { class: "site" }, panel("Briefing", briefing), panel("Records", controls, records)), update };
}

const dateFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });

/** @type {(column: string, value: unknown) => string} times are in the reader's zone, as on the other views */
const cell = (column, value) => column.endsWith("_at") ? dateFormat.format(new Date(String(value))) : String(value ?? "");
