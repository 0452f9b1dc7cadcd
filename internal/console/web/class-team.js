// @ts-check
// One team's card on the instructor's page.
import { attempt, badge, button, draw, fill, h, select, toast } from "./dom.js";
import { call, confirmed, stepTable } from "./page.js";

/** @typedef {import("./dom.js").Child} Child */
/**
 * @typedef {{number: number, range: string, port: number, phase: string, epoch: string, paused: boolean, online: string[] | null,
 *   links: import("./page.js").Link[], problem: string, reverted?: string, contained: string[] | null, scenario: string,
 *   steps: import("./page.js").Step[] | null, won: boolean}} Team
 * @typedef {(teams: Team[], name: string) => Promise<unknown>} Order
 */

const linkMinutes = 12 * 60;

/**
 * @param {Team} first
 * @param {Order} order
 * @param {() => Promise<void>} refresh
 * @returns {{element: HTMLElement, update: (team: Team, spoilers: boolean) => void}}
 */
export function teamCard(first, order, refresh) {
  const { number } = first;
  const [head, play, people] = [h("div", { class: "stack tight" }), h("div", { class: "stack tight play" }), h("ul", { class: "plain people" })];

  /** @param {import("./page.js").Link} link */
  const revoke = async (link) => await confirmed(`Revoke the link of ${link.name}`, "Their pages close at once, and the link stops working.", "Revoke") &&
    attempt(call("DELETE", `api/teams/${number}/links/${link.id}`)).then(refresh);

  /** @type {(team: Team, spoilers: boolean) => void} */
  function update(team, spoilers) {
    draw(head, [team.phase, team.epoch, team.paused, team.problem, team.reverted], () => heading(team, order));
    play.hidden = !spoilers || !team.scenario;
    draw(play, [play.hidden, team.scenario, team.steps, team.won, team.contained], () => !play.hidden && [
      h("p", { class: "row" }, team.scenario, team.won && badge("objective reached", "bad")), stepTable(team.steps, "defenders"),
      team.contained && h("p", {}, `In force: ${team.contained.join(", ")}`),
    ]);
    draw(people, [team.links, team.online], () => team.links.length === 0 ? h("li", { class: "muted" }, "Nobody has a link yet.") : team.links.map((link) =>
      h("li", { class: "row" }, h("span", { class: "grow" }, link.name, " ", badge(link.role, link.role === "intruder" ? "bad" : ""), " ", team.online?.includes(link.name) && badge("online", "good")),
        button("Revoke…", () => revoke(link), { class: "quiet", "data-key": link.id, "aria-label": `Revoke the link of ${link.name}` }))));
  }
  return { element: h("section", { class: "panel stack", id: `team-${number}`, "aria-label": `Team ${number}` }, head, play, people, inviteForm(first, refresh)), update };
}

/** @type {(team: Team, order: Order) => Child} */
function heading(team, order) {
  /** @type {(verb: string, text: string) => Child} */
  const ask = (verb, text) => button(`${verb}…`, async () => await confirmed(`${verb} team ${team.number}`, text, verb) && order([team], verb.toLowerCase()),
    { "data-order": verb.toLowerCase(), "aria-label": `${verb} team ${team.number}` });
  return [
    h("div", { class: "row" }, h("h2", {}, `Team ${team.number}`), badge(team.phase), team.paused && badge("paused"), h("span", { class: "grow" }),
      team.phase === "playing" && ask("End", "Its play stops without a report. Its range is reverted, and its epoch sealed and scored. The other teams play on."),
      team.phase === "idle" && ask("Revert", "Its VMs return to the baseline, and whatever was done on them since is lost. The other teams are not touched.")),
    h("div", { class: "row" }, h("span", { class: "muted grow" }, team.range), h("a", { href: `teams/${team.number}`, target: "_blank", rel: "noopener" }, "Open its console")),
    team.reverted && h("p", { class: "muted", role: "status" }, `Reverted at ${new Date(team.reverted).toLocaleTimeString(undefined, { hourCycle: "h23" })}.`),
    h("p", { class: "error", role: "alert" }, team.problem),
  ];
}

/** @type {(team: Team, refresh: () => Promise<void>) => HTMLElement} */
function inviteForm({ number, port }, refresh) {
  const name = /** @type {HTMLInputElement} */ (h("input", { name: "name", required: true, maxlength: 40, autocomplete: "off" }));
  const role = select(["analyst", "observer", "intruder"].map((each) => [each, each]), { name: "role" });
  const issued = h("div", { class: "stack tight issued", hidden: true });

  async function issue() {
    const { link, path } = await call("POST", `api/teams/${number}/links`, { name: name.value, role: role.value, minutes: linkMinutes });
    const address = Object.assign(new URL(path, location.href), { port }).href;
    const url = /** @type {HTMLInputElement} */ (h("input", { class: "grow", readonly: true, value: address, "aria-label": `The link of ${link.name}` }));
    const copy = () => attempt(navigator.clipboard.writeText(address).then(() => toast("The link is copied.")));
    fill(issued, h("p", { class: "muted" }, `Send this to ${link.name}. It lasts 12 hours, and is shown only now.`), h("div", { class: "row" }, url, button("Copy", copy)));
    [issued.hidden, name.value] = [false, ""];
    url.select();
    await refresh();
  }
  const onsubmit = (/** @type {SubmitEvent} */ event) => { event.preventDefault(); return attempt(issue()); };
  return h("div", { class: "stack" }, h("form", { class: "row fields", onsubmit },
    h("label", { class: "grow" }, "Name", name), h("label", {}, "Role", role), h("button", {}, "Issue a link")), issued);
}
