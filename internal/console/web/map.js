// The range as a picture: the router above, zones in the middle and the allowed flows below.
import { svg } from "./dom.js";

/** @typedef {{name: string, roles: string[] | null, addresses: string[], state: string, agent: string, isolated: boolean}} Host */
/** @typedef {{name: string, cidr: string}} Network */

const zoneWidth = 196, zoneGap = 18, zonesTop = 104, hostHeight = 62, hostGap = 8, laneHeight = 26, zoneHeader = 46;

/** @type {(address: string, cidr: string) => boolean} */
function within(address, cidr) {
  const [base, bits] = cidr.split("/");
  /** @type {(text: string) => number} */
  const prefix = (text) => text.split(".").reduce((sum, part) => sum * 256 + Number(part), 0) >>> (32 - bits);
  return prefix(address) === prefix(base);
}

/** @type {(text: string, most: number) => string} */
const clip = (text, most) => text.length > most ? `${text.slice(0, most - 1)}…` : text;

/** @type {(host: Host) => string} */
export const condition = (host) => host.agent === "recorded" ? "recorded" : host.state && host.state !== "running" ? `VM ${host.state}` : host.agent ? `agent ${host.agent}` : "not checked yet";

/**
 * @param {{networks: Network[], hosts: Host[], flows: {from: string, to: string, ports?: string[]}[] | null}} range
 * @param {string} selected a host's name
 * @param {(name: string) => void} choose
 * @returns {SVGElement}
 */
export function rangeMap({ networks, hosts, flows }, selected, choose) {
  const router = hosts.find((host) => host.roles?.includes("router"));
  const zones = networks.map((network, i) => ({
    ...network, x: i * (zoneWidth + zoneGap),
    hosts: hosts.filter((host) => host !== router && host.addresses.some((address) => within(address, network.cidr))),
  }));
  if (flows?.some((flow) => flow.to === "outside")) zones.push({ name: "outside", cidr: "", x: zones.length * (zoneWidth + zoneGap), hosts: [] });
  const width = zones.length * (zoneWidth + zoneGap) - zoneGap;
  const bottom = zonesTop + zoneHeader + Math.max(1, ...zones.map((zone) => zone.hosts.length)) * (hostHeight + hostGap) + 2;

  /** @type {(host: Host, x: number, y: number, address: string) => SVGElement} */
  const hostBox = (host, x, y, address) => svg("g", {
    class: `host ${host.isolated ? "isolated" : ""}`, transform: `translate(${x} ${y})`, tabindex: 0, role: "button",
    "data-key": `${host.name} ${address}`, "data-host": host.name, "aria-pressed": String(host.name === selected),
    "aria-label": `${host.name}, ${host.isolated ? "isolated, " : ""}${condition(host)}`,
    onclick: () => choose(host.name), onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), choose(host.name)),
  },
  svg("rect", { width: zoneWidth - 20, height: hostHeight, rx: 6 }),
  svg("title", {}, [host.name, address, ...host.roles ?? []].filter(Boolean).join(" · ")),
  svg("text", { class: "name", x: 10, y: 19 }, clip(host.name, host.isolated ? 12 : 18)),
  svg("text", { class: "small", x: 10, y: 36 }, clip([address, ...host.roles ?? []].filter(Boolean).join(" · "), 28)),
  svg("circle", { class: host.agent, cx: 14, cy: 48, r: 4 }), svg("text", { class: "small", x: 23, y: 52 }, condition(host)),
  host.isolated && svg("text", { class: "small flag", x: zoneWidth - 30, y: 19, "text-anchor": "end" }, "isolated"));

  /** @type {(end: string) => typeof zones[number]} */
  const zoneOf = (end) => zones.find((zone) => zone.name === end || zone.hosts.some((host) => host.name === end)) ?? zones[0];
  const ends = (flows ?? []).flatMap((flow) => [zoneOf(flow.from), zoneOf(flow.to)]);
  /** @type {(i: number) => number} orders the ends at a zone so that their lines nest and seldom cross */
  const rank = (i) => ends[i ^ 1].x < ends[i].x ? i : 2 * ends.length - i;
  /** @type {(i: number) => number} where the i-th end of a flow meets its zone */
  const socket = (i) => {
    const here = [...ends.keys()].filter((j) => ends[j] === ends[i]);
    return ends[i].x + zoneWidth * here.filter((j) => rank(j) <= rank(i)).length / (here.length + 1);
  };
  const lanes = (flows ?? []).map((flow, i) => {
    const [from, to, y] = [socket(2 * i), socket(2 * i + 1), bottom + (i + 1) * laneHeight - 6];
    const cut = hosts.some((host) => host.isolated && (host === router || [flow.from, flow.to].includes(host.name)));
    return [
      svg("path", { class: `flow ${cut ? "cut" : ""}`, d: `M${from} ${bottom}V${y}H${to}V${bottom + 2}`, "marker-end": "url(#arrow)" }),
      svg("text", { class: "small label", x: (from + to) / 2, y: y + 14, "text-anchor": "middle" }, `${flow.from} → ${flow.to}${flow.ports ? `, ${flow.ports.join(" ")}` : ""}`),
    ];
  });

  return svg("svg", { class: "map", style: { minWidth: `${0.8 * width}px` }, viewBox: `-2 -2 ${width + 4} ${bottom + lanes.length * laneHeight + 18}`, role: "group", "aria-label": "The range's zones, hosts and allowed flows" },
    svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" })),
    zones.map((zone) => [
      svg("path", { class: "uplink", d: `M${width / 2} ${hostHeight}V${zonesTop - 20}H${zone.x + zoneWidth / 2}V${zonesTop}` }),
      svg("rect", { class: "zone", x: zone.x, y: zonesTop, width: zoneWidth, height: bottom - zonesTop, rx: 8 }),
      svg("text", { class: "name", x: zone.x + 12, y: zonesTop + 20 }, clip(zone.name, 20)),
      svg("text", { class: "small", x: zone.x + 12, y: zonesTop + 36 }, zone.cidr),
      zone.hosts.map((host, i) => hostBox(host, zone.x + 10, zonesTop + zoneHeader + i * (hostHeight + hostGap), host.addresses.find((address) => within(address, zone.cidr)))),
    ]),
    router && hostBox(router, (width - zoneWidth + 20) / 2, 0, ""),
    lanes.map(([path]) => path), lanes.map(([, label]) => label));
}
