import { acknowledge, giveVerdict, shelve, unshelve } from "./actions.js";
import { badge, cells, empty, html, quiet, table } from "./dom.js";
import { link } from "./fleet.js";
import { duration, when } from "./format.js";

const button = (text, onclick, kind) => html("button", { onclick, class: kind, "data-key": text }, text);

// What can be done about an alarm, and about its asset. Either may be absent.
export const buttons = (alarm, asset) => [
  alarm && !alarm.acknowledged && button("Acknowledge", () => acknowledge(alarm), !alarm.cleared && "primary"),
  asset && (asset.shelved_until ? button("Unshelve", () => unshelve(asset)) : button("Shelve", () => shelve(asset))),
  alarm && button("Verdict", () => giveVerdict(alarm)),
];

export function alarmTable(alarms) {
  if (!alarms.length) return empty("No alarms.");
  return table(["Raised", "Asset", "Diagnosis", "Priority", "Status", "Verdict", ""], alarms.map((alarm) =>
    html("tr", { "data-key": alarm.id, class: !alarm.cleared && "open" }, cells(
      when(alarm.raised),
      html("a", { href: link(alarm) }, alarm.asset),
      [alarm.diagnosis, " ", alarm.needs_review && !alarm.verdict && badge("warning", "needs review")],
      alarm.priority,
      status(alarm),
      alarm.verdict === "normal" ? "false alarm" : alarm.verdict,
      html("span", { class: "actions" }, buttons(alarm, alarm.cleared ? null : alarm))))));
}

function status({ raised, cleared, acknowledged, shelved_until }) {
  if (cleared) return quiet(`cleared after ${duration(raised, cleared)}`);
  if (shelved_until) return `shelved until ${when(shelved_until)}`;
  return acknowledged ? "acknowledged" : badge("alarm", "new");
}
