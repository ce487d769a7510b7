import { buttons } from "./alarms.js";
import { bars, scoreChart, sparkline, spectrumChart } from "./charts.js";
import { badge, cells, empty, html, quiet, table } from "./dom.js";
import { condition } from "./fleet.js";
import { chance, fixed, number, percent, when } from "./format.js";

const MOST_BARS = 5;
const MEANING = {
  normal: "Within its limit",
  warning: "Above its warning level",
  warming: "Gathering its first samples",
  stopped: "Not running",
  blind: "Not being watched: it is silent, or too few sensors work",
};

const panel = (title, content, kind) => html("div", { class: kind }, html("h2", {}, title), content);
const lowestFirst = (values) => Object.entries(values ?? {}).sort((a, b) => a[1] - b[1]);

// `alarm` is the asset's open alarm, if it has one.
export function assetView(asset, alarm) {
  const sensors = Object.entries(asset.sensors ?? {});
  return [
    html("div", { class: "heading" },
      html("h3", {}, asset.asset),
      badge(condition(asset)),
      asset.alarm && asset.state === "blind" && badge("blind"),
      asset.shelved && badge("stopped", `shelved until ${when(asset.shelved_until)}`),
      html("span", { class: "actions" }, buttons(alarm, asset))),
    html("p", { class: "summary" }, summary(asset, alarm), quiet(` · ${asset.model} · latest sample ${when(asset.time)}`)),
    sensors.length > 0 && html("p", { class: "notice" },
      "Faulty sensors: ", sensors.map(([name, fault]) => `${name} (${fault.replaceAll("_", " ")})`).join(", ")),
    panel("Score against the limit",
      asset.history.times.length > 1 ? scoreChart(asset.history, when) : empty("No history yet.")),
    html("div", { class: "panels" },
      asset.vibration ? vibration(asset) : blamed(asset), probabilities(asset), distances(asset)),
  ];
}

function summary(asset, alarm) {
  if (!asset.alarm) return MEANING[condition(asset)];
  return [
    html("b", {}, asset.diagnosis === "unknown" ? "An unknown fault" : asset.diagnosis),
    asset.diagnosis !== "unknown" && `, ${chance(asset.confidence)} sure`,
    alarm && `, since about ${when(alarm.onset)}`,
  ];
}

function blamed({ alarm, channels, history }) {
  const rows = channels.map(({ name, actual, expected }) => html("tr", {}, cells(
    name,
    sparkline(history.channels[name] ?? [], expected),
    html("b", {}, actual == null ? "missing" : number(actual, 5)),
    number(expected, 5))));
  return alarm && rows.length > 0 && panel("Channels most responsible", table(["", "", "Actual", "Expected"], rows), "blamed");
}

function vibration({ envelope, vibration: { rise, velocity, defect_scores: scores }, diagnosis }) {
  const ranked = lowestFirst(scores).reverse();
  return [
    envelope && panel("Envelope spectrum, with the defect frequencies", spectrumChart(envelope, diagnosis), "wide"),
    panel("Level", html("p", { class: "figures" },
      html("span", {}, html("b", {}, `${fixed(rise, 1)} dB`), quiet("worst band, over healthy")),
      html("span", {}, html("b", {}, `${fixed(velocity)} mm/s`), quiet("velocity RMS")))),
    ranked.length > 0 &&
      panel("Defect scores: above 1 stands out", bars(ranked, Math.max(2, ranked[0][1]), fixed, diagnosis, 1)),
  ];
}

function probabilities({ alarm, probabilities, diagnosis }) {
  const ranked = lowestFirst(probabilities).reverse().slice(0, MOST_BARS);
  return alarm && ranked.length > 1 && panel("Probabilities", bars(ranked, 1, percent, diagnosis));
}

function distances({ distances, score }) {
  const ranked = lowestFirst(distances).slice(0, MOST_BARS);
  return score != null && ranked.length > 0 &&
    panel("Nearest class centres", bars(ranked, ranked.at(-1)[1], (value) => fixed(value, 1), ranked[0][0]));
}
