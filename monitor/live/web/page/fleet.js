import { bar } from "./charts.js";
import { badge, byId, cells, empty, html, quiet, table } from "./dom.js";
import { fixed, percent } from "./format.js";

const FULL_SCORE = 3;

export const link = ({ model, asset }) => `#${new URLSearchParams({ model, asset })}`;

// An open alarm outranks blindness, which is then shown beside it.
export const condition = ({ state, alarm, warning }) =>
  alarm ? "alarm" : warning && state === "normal" ? "warning" : state;

export const counts = ({ states }) =>
  ["alarm", "blind", "normal", "warming", "stopped"]
    .filter((state) => states[state] || state === "alarm")
    .map((state) => badge(states[state] ? state : "normal", `${fixed(states[state] ?? 0, 0)} ${state === "alarm" ? "in alarm" : state}`));

let places = new Map();

// Scores jostle. Under the pointer the order stands still, unless an asset's condition changes.
function steadied(assets) {
  const key = (asset) => condition(asset) + link(asset);
  if (byId("fleet").matches(":hover") && assets.every((asset) => places.has(key(asset)))) {
    return assets.toSorted((a, b) => places.get(key(a)) - places.get(key(b)));
  }
  places = new Map(assets.map((asset, place) => [key(asset), place]));
  return assets;
}

export function fleetList({ assets, total }, selected, searching) {
  if (!assets.length) return empty(searching ? "No asset has such a name." : "No asset has published yet.");
  const hidden = total - assets.length;
  return [
    html("ul", {}, steadied(assets).map((asset) => entry(asset, link(asset) === link(selected)))),
    hidden > 0 && empty(`${fixed(hidden, 0)} more, none of them worse. Find them by name.`),
  ];
}

function entry(asset, current) {
  const kind = condition(asset);
  const notes = [
    asset.alarm ? asset.diagnosis : kind,
    asset.alarm && asset.state === "blind" && "blind",
    asset.shelved ? "shelved" : asset.alarm && asset.acknowledged && "acknowledged",
  ];
  return html("li", { "data-key": link(asset) },
    html("a", { href: link(asset), class: kind, "aria-current": current, title: `${asset.asset} (${asset.model})` },
      html("b", {}, asset.asset),
      html("span", { class: "score" }, fixed(asset.score)),
      html("span", { class: "note" }, notes.filter(Boolean).join(" · ")),
      bar(asset.score / FULL_SCORE, kind, 1 / FULL_SCORE)));
}

export function ratesTable({ rates }) {
  const labelled = rates.filter((rate) => rate.faulty || rate.normal);
  if (!labelled.length) return empty("Nothing is labelled yet. Give a verdict on an alarm to start counting.");
  const of = (count) => quiet(` of ${fixed(count, 0)}`);
  return labelled.map((rate) => table([rate.model, ""], [
    ["Fault detection", [percent(rate.fdr, 1), of(rate.faulty)]],
    ["False alarms", [percent(rate.far, 2), of(rate.normal)]],
    ["Named rightly", percent(rate.cdr, 1)],
    ["Samples labelled", percent(rate.labelled_share)],
  ].map((row) => html("tr", {}, cells(...row)))));
}
