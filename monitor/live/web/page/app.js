// Polls the daemon, and shows what it says. A page that has lost contact never looks healthy.

import { askForToken, exportJournal } from "./actions.js";
import { alarmTable } from "./alarms.js";
import { get } from "./api.js";
import { assetView } from "./asset.js";
import { byId, empty, html, show } from "./dom.js";
import { counts, fleetList, link, ratesTable } from "./fleet.js";
import { when } from "./format.js";

const REFRESH_MS = 2000;
const MOST_ASSETS = 200;
const MOST_ALARMS = 100;
const MOST_NOTICES = 3;
let timer, lastContact, newestRequest = 0;

function selection(fleet) {
  if (!location.hash && fleet.assets.length) history.replaceState(null, "", link(fleet.assets[0]));
  const { model, asset } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return model && asset ? { model, asset } : null;
}

async function load() {
  const fleet = await get("fleet", { limit: MOST_ASSETS, q: byId("search").value });
  const selected = selection(fleet);
  const [asset, own, all] = await Promise.all([
    selected && get("asset", selected).catch((error) => (error.status === 400 ? null : Promise.reject(error))),
    selected ? get("alarms", { ...selected, limit: MOST_ALARMS }) : [],
    get("alarms", { limit: MOST_ALARMS }),
  ]);
  return { fleet, selected, asset, own, all };
}

function render({ fleet, selected, asset, own, all }) {
  const listed = byId("only").checked ? own : all;
  show(byId("counts"), counts(fleet));
  show(byId("fleet"), fleetList(fleet, selected ?? {}, byId("search").value !== ""));
  show(byId("notices"), fleet.notices.slice(0, MOST_NOTICES).map((notice) => html("p", { class: "notice" }, notice)));
  show(byId("rates"), ratesTable(fleet));
  show(byId("alarms"), alarmTable(listed), listed.length === MOST_ALARMS && empty("The journal has the rest."));
  show(byId("asset"), asset
    ? assetView(asset, own.find((alarm) => !alarm.cleared))
    : empty(selected ? `Nothing is known of ${selected.asset}.` : "Assets appear as they first publish."));
  const alarms = fleet.states.alarm;
  report(fleet.problem && `Not watching: ${fleet.problem}`, alarms ? `(${alarms}) faultwatch` : "faultwatch");
}

function report(problem, title) {
  byId("status").textContent = problem || "Watching";
  document.body.classList.toggle("trouble", Boolean(problem));
  document.title = problem ? "Not watching – faultwatch" : title;
}

async function refresh() {
  clearTimeout(timer);
  const request = ++newestRequest;
  try {
    const loaded = await load();
    if (request !== newestRequest) return;
    render(loaded);
    lastContact = new Date();
  } catch (error) {
    if (request !== newestRequest) return;
    if (error.status === 401) askForToken();
    const reason = error.status ? error.message : "The monitor does not answer";
    report(lastContact ? `${reason}. This is how things stood at ${when(lastContact)}.` : reason);
  }
  timer = setTimeout(refresh, REFRESH_MS);
}

byId("search").oninput = byId("only").onchange = onhashchange = refresh;
byId("export").onclick = exportJournal;
addEventListener("changed", refresh);
refresh();
