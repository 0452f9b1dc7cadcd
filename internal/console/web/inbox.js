// The emails that the range's users have received.
import { arrows, badge, clock, draw, empty, facts, fill, h, load, reveal } from "./dom.js";
import { missing } from "./evidence.js";
import { linkTo, playing, readable, store, tool, unreadable } from "./store.js";

/** @returns {import("./dom.js").View} */
export function inboxView() {
  const items = h("div", { class: "items", id: "email-list", onkeydown: arrows });
  const detail = h("div", { class: "panel stack", id: "email-detail" });
  fill(detail, empty("Open an email to read it."));
  let open = "", fetched = "";

  /** @param {string} id */
  function update(id) {
    open = id || open;
    if (open && open !== fetched) {
      fetched = store.emails.has(open) && readable() ? open : "";
      if (fetched) load(detail, () => letter(open)).then(() => reveal(detail));
      else fill(detail, store.emails.has(open) ? empty(unreadable()) : missing("email"));
    }
    draw(items, [store.emails.size, open, playing(), readable()], () => store.emails.size === 0 ?
      empty(playing() ? "No emails yet." : readable() ? "This epoch had no emails." : unreadable()) :
      [...store.emails.values()].reverse().map((email) => {
        const onclick = () => { location.hash = linkTo("inbox", email.id); };
        return h("button", { class: "item", "data-key": email.id, "aria-current": String(email.id === open), onclick },
          clock(email.time), h("strong", { class: "text" }, email.subject), badge(email.trust_tier), h("span"), h("span", { class: "text muted" }, email.sender));
      }));
  }
  return { element: h("div", { class: "split" }, h("div", { class: "panel list" }, items), detail), update };
}

/** @type {(id: string) => Promise<import("./dom.js").Child>} */
async function letter(id) {
  const { email } = await tool("fetch_email", { email_id: id });
  return [
    h("div", { class: "row" }, h("h2", {}, email.subject), badge(email.trust_tier)),
    facts([["From", email.sender], ["To", email.recipient], ["Received", clock(email.created_at)], ["Source", email.source]]),
    h("p", { class: "letter" }, email.body),
  ];
}
