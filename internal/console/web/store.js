// What the page knows, kept up to date over a WebSocket, and its requests to the server.

/** @typedef {{id: string, rule?: string, title: string, severity: string, tags?: string[], host?: string, user?: string,
 *   source: string, trust_tier: string, time: string, owner: string, comments: Item[]}} Alert */
/** @typedef {{seq: number, time: string, kind: string, principal?: string, alert?: any, email?: any, action?: any,
 *   approval?: any, topic?: string, about?: string, text?: string}} Item */

export const store = {
  /** @type {any} the server's state; null until the first message */
  state: null,
  stream: "",
  /** The seq of the last item taken in. */
  after: 0,
  /** @type {Map<string, Alert>} */
  alerts: new Map(),
  /** @type {Map<string, any>} */
  emails: new Map(),
  /** @type {Map<string, any>} */
  approvals: new Map(),
  /** @type {Item[]} actions, decisions and a playbook's notes */
  activity: [],
  connected: false,
  /** The server's clock less this one's, in milliseconds. */
  skew: 0,
  /** Why the page may no longer act for the person that it shows, or "". */
  ousted: "",
};

/** Where the console is served. Every path is taken from here. */
export const root = new URL("..", import.meta.url);

/** @returns {{epoch: string, view: string, item: string}} the parts of an address such as #e001-abcdef/alerts/ID. Without an epoch it follows the latest. */
export function address() {
  const parts = location.hash.slice(1).split("/").map((part) => new URLSearchParams(`part=${part}`).get("part"));
  const epoch = /^e\d+(-|$)/.test(parts[0]) ? parts.shift() : "";
  return { epoch, view: parts[0] ?? "", item: parts[1] ?? "" };
}

/** @type {(view: string, item?: string) => string} an address that stays with the page's epoch */
export const linkTo = (view, item) => `#${store.state.epoch}/${view}${item ? `/${encodeURIComponent(item)}` : ""}`;

/** @type {() => boolean} */
export const playing = () => store.state.phase === "playing";

/** @type {() => boolean} whether the epoch's evidence can be read: in play, or from its recording */
export const readable = () => playing() || store.state.debrief;

/** @type {() => string} why it cannot */
export const unreadable = () => store.state.withheld ? "The evidence opens again once every team has finished." :
  store.state.epoch && store.state.phase === "reverting" ? "The epoch is being sealed. Its evidence opens again after that." : "No epoch is in play.";

/** @type {() => boolean} */
export const mayAct = () => playing() && !store.ousted && store.state.me.role !== "observer";

/** @type {(when: string) => number} by the server's clock */
export const secondsUntil = (when) => (Date.parse(when) - Date.now() - store.skew) / 1000;

/** @type {(item: Item) => void} */
function take(item) {
  store.after = item.seq;
  const about = store.alerts.get(item.about);
  if (item.alert) store.alerts.set(item.alert.id, { ...item.alert, time: item.time, owner: "", comments: [] });
  else if (item.email) store.emails.set(item.email.id, { ...item.email, time: item.time });
  else if (item.topic === "claim") about && (about.owner = item.principal);
  else if (item.topic === "unclaim") about?.owner === item.principal && (about.owner = "");
  else if (item.topic === "comment") about?.comments.push(item);
  else store.activity.push(item);
  if (item.approval) store.approvals.set(item.approval.id, item.approval);
}

/** @type {(message: {now: string, stream: string, items?: Item[], state?: any}) => void} */
function receive(message) {
  if (message.stream !== store.stream) {
    Object.assign(store, { stream: message.stream, after: 0, alerts: new Map(), emails: new Map(), approvals: new Map(), activity: [] });
  }
  message.items?.filter((item) => item.seq > store.after).forEach(take);
  Object.assign(store, { state: message.state ?? store.state, skew: Date.parse(message.now) - Date.now(), connected: true });
}

/** @type {(path: string) => URL} says whom and which epoch the page shows, so that the server can refuse what is out of date */
export function locate(path) {
  const url = new URL(path.replace(/^\//, ""), root);
  if (store.state) Object.entries({ person: store.state.me.name, epoch: store.state.epoch }).forEach(([name, value]) => url.searchParams.set(name, value));
  return url;
}

/** @type {(path: string) => WebSocket} */
export const socket = (path) => new WebSocket(locate(path).href.replace(/^http/, "ws"));

/** Three of the server's heartbeats, in milliseconds. */
const patience = 45000;

/** @type {(latest?: string) => string} the earlier epoch that the address asks for, or "" */
const wanted = (latest) => latest === undefined || address().epoch === latest ? "" : address().epoch;

/** @type {() => boolean} whether the store holds the epoch that the address asks for */
export const arrived = () => wanted(store.state.latest.epoch) === (store.state.phase === "over" ? store.state.epoch : "");

let notify = () => {};

/**
 * Follows the server for as long as the page lives, going on from the last item after each break.
 * @param {() => void} changed
 * @param {number} [delay] before the next attempt, in milliseconds
 * @param {string} [read] the earlier epoch to follow
 */
export function follow(changed, delay = 250, read = wanted(store.state?.latest.epoch)) {
  notify = changed;
  const live = socket(`/api/live?${new URLSearchParams({ stream: store.stream, after: store.after, read })}`);
  let watchdog = setTimeout(retry, patience);
  const onhashchange = () => turnTo(wanted(store.state?.latest.epoch));
  addEventListener("hashchange", onhashchange);
  live.onclose = retry;
  live.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    [watchdog, delay] = [setTimeout(retry, patience), 250];
    const message = JSON.parse(data);
    if (turnTo(wanted((message.state ?? store.state).latest.epoch))) return;
    receive(message);
    changed();
  };
  function hangUp() {
    clearTimeout(watchdog);
    removeEventListener("hashchange", onhashchange);
    live.onclose = live.onmessage = null;
    live.close();
  }
  /** @type {(epoch: string) => boolean} */
  function turnTo(epoch) {
    if (epoch === read) return false;
    hangUp();
    follow(changed, delay, epoch);
    return true;
  }
  function retry() {
    hangUp();
    store.connected = false;
    changed();
    // A WebSocket does not say why it was refused. This request does, and leaves the page if the link is dead.
    checkLink();
    setTimeout(() => follow(changed, Math.min(2 * delay, 4000)), delay);
  }
}

/** Finds out whether the browser still holds the link of the person that the page shows. */
export const checkLink = () => request("GET", "/api/state").then(() => oust(""), () => {});

/** @type {(why: string) => void} */
function oust(why) {
  store.ousted = why;
  notify();
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export async function request(method, path, body) {
  const response = await fetch(locate(path), { method, body: body && JSON.stringify(body), headers: { "Content-Type": "application/json" } })
    .catch(() => { throw new Error("The server cannot be reached."); });
  if (response.status === 401) location.replace(root);
  const reply = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (!reply.error) return reply;
  const sentence = reply.error[0].toUpperCase() + reply.error.slice(1).replace(/\.?$/, ".");
  if (response.status === 412) oust(sentence);
  throw new Error(sentence);
}

/** @type {(path: string) => string} where the page's epoch answers: in play, or from its files */
export const ofEpoch = (path) => playing() ? `/api/${path}` : `/api/epochs/${encodeURIComponent(store.state.epoch)}/${path}`;

/** @type {(name: string, params: object) => Promise<any>} uses one of the gateway's tools */
export const tool = (name, params) => request("POST", ofEpoch(`tools/${name}`), params);

/** @type {(sql: string, params: object) => Promise<Record<string, any>[]>} */
export const query = async (sql, params) => (await tool("query_logs", { sql, params })).rows;
