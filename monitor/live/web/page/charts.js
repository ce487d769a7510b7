// Charts in percentages of their box, so they follow the window without being measured.

import { html, svg } from "./dom.js";
import { number } from "./format.js";

const scale = (low, high) => (value) => +((100 * (value - low)) / (high - low || 1)).toFixed(2);
const known = (values) => values.filter((value) => value != null);

function roundTicks(high, count) {
  const unit = 10 ** Math.floor(Math.log10(high / count));
  const step = unit * [1, 2, 5, 10].find((factor) => unit * factor * count >= high);
  return Array.from({ length: Math.floor(high / step) + 1 }, (_, index) => index * step);
}

// A missing value breaks the line.
function line(xs, ys, x, y) {
  const steps = ys.map((value, index) =>
    value == null ? "" : `${ys[index - 1] == null ? "M" : "L"}${x(xs[index])} ${y(value)}h0`);
  return svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, svg("path", { d: steps.join("") }));
}

const level = (y, kind) => svg("line", { class: kind, x2: "100%", y1: `${y}%`, y2: `${y}%` });

function chart(name, xs, ys, top, ticks, marks) {
  const x = scale(xs[0], xs.at(-1)), y = scale(top, 0);
  return html("div", { class: "chart" }, svg("svg", { role: "img", "aria-label": name },
    roundTicks(top, 5).map((tick) => [
      level(y(tick), "grid"),
      svg("text", { x: -8, y: `${y(tick)}%`, dy: 4, "text-anchor": "end" }, number(tick)),
    ]),
    ticks.map(([tick, text]) => svg("text", { x: `${x(tick)}%`, y: "100%", dy: 17, "text-anchor": "middle" }, text)),
    line(xs, ys, x, y),
    marks(x, y)));
}

export function scoreChart({ times, scores, alarm }, formatTime) {
  const xs = times.map(Date.parse), last = xs.length - 1;
  const ticks = [0.12, 0.5, 0.88].map((share) => xs[0] + share * (xs[last] - xs[0])).map((t) => [t, formatTime(t)]);
  const starts = [...alarm.keys()].filter((index) => alarm[index] && !alarm[index - 1]);
  const spans = starts.map((start) => [start, alarm.findIndex((open, index) => index > start && !open)]);
  return chart("Score against the limit", xs, scores, 1.1 * Math.max(1.2, ...known(scores)), ticks, (x, y) => [
    spans.map(([start, end]) => svg("rect", {
      class: "span", x: `${x(xs[start])}%`, width: `${x(xs.at(end)) - x(xs[start])}%`, height: "100%",
    })),
    level(y(1), "limit"),
    svg("text", { class: "limit", x: 6, y: `${y(1)}%`, dy: -5 }, "limit"),
  ]);
}

export function spectrumChart({ frequencies, amplitudes, defects }, diagnosis) {
  const highest = frequencies.at(-1);
  const ticks = roundTicks(highest, 8).map((tick) => [tick, `${number(tick)} Hz`]);
  return chart("Envelope spectrum", frequencies, amplitudes, 1.3 * Math.max(5, ...amplitudes), ticks, (x) =>
    Object.entries(defects).filter(([, hertz]) => hertz <= highest).sort((a, b) => a[1] - b[1])
      .map(([defect, hertz], index) => svg("g", { class: defect === diagnosis ? "defect named" : "defect" },
        svg("line", { x1: `${x(hertz)}%`, x2: `${x(hertz)}%`, y2: "100%" }),
        svg("text", { x: `${x(hertz)}%`, dx: 4, y: 10 + 13 * (index % 3) }, defect))));
}

export function sparkline(values, expected) {
  const range = known([...values, expected]), y = scale(Math.max(...range), Math.min(...range));
  return svg("svg", { class: "spark", "aria-hidden": true },
    level(y(expected), "expected"), line([...values.keys()], values, scale(0, values.length - 1), y));
}

export function bar(share, kind = "", mark = null) {
  return svg("svg", { class: `bar ${kind}`, "aria-hidden": true },
    svg("rect", { class: "track", width: "100%", height: "100%", rx: 2 }),
    svg("rect", { width: `${100 * Math.min(Math.max(share, 0), 1) || 0}%`, height: "100%", rx: 2 }),
    mark && svg("line", { x1: `${100 * mark}%`, x2: `${100 * mark}%`, y1: -3, y2: 11 }));
}

// Named values as bars, in the order given. `chosen` is the name to stress.
export function bars(entries, full, format, chosen, mark = null) {
  return html("div", { class: "bars" }, entries.map(([name, value]) => [
    html("span", { title: name }, name),
    bar(value / full, name === chosen ? "chosen" : "", mark && mark / full),
    html("span", {}, format(value)),
  ]));
}
