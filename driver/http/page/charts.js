// The four charts of the timeline.

import { byId } from "./dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const color = (name) => () => getComputedStyle(document.body).getPropertyValue(name);

/** @param {string} id @param {string} label @param {string=} limit The label of a dashed line. */
function makeChart(id, label, limit) {
  const line = (name, stroke, more) => ({
    label: name,
    stroke: color(stroke),
    width: 1.5,
    points: { show: false },
    value: (chart, value, series, index) => {
      const shown = index === null ? chart.data[series].at(-1) : value;
      return shown == null ? "–" : compact.format(shown);
    },
    ...more,
  });
  const axis = { stroke: color("--faint"), grid: { stroke: color("--line"), width: 1 }, ticks: { show: false } };
  const time = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
  const series = [{ label: "at", value: (_, value) => (value == null ? "latest" : time(value)) }];
  series.push(line(label, "--blue", { fill: "#1f6feb22" }));
  if (limit) series.push(line(limit, "--amber", { dash: [5, 4] }));
  // An idle job's rate limit can be so high that it would flatten the rate.
  const top = (chart, most) =>
    id === "rate" ? Math.min(most, 4 * Math.max(...chart.data[1]) || most) : most;
  const size = () => ({ width: byId(id).clientWidth, height: 160 });
  const options = {
    ...size(),
    series,
    cursor: { y: false, drag: { x: false }, sync: { key: "timeline" } },
    scales: { y: { range: (chart, _, most) => [0, 1.1 * top(chart, most) || 1] } },
    axes: [
      { ...axis, size: 24, space: 80, values: (_, ticks) => ticks.map(time) },
      { ...axis, size: 44, values: (_, ticks) => ticks.map(compact.format) },
    ],
  };
  const chart = new uPlot(options, series.map(() => []), byId(id));
  addEventListener("resize", () => chart.setSize(size()));
  return chart;
}

const rate = makeChart("rate", "rate", "limit");
const processing = makeChart("processing", "longest", "interval");
const scheduling = makeChart("scheduling", "longest");
const lag = makeChart("lag", "all partitions");

/** @param {Array<Object>} points From /api/v1/timeline. @param {number} intervalMs */
export function showTimeline(points, intervalMs) {
  const times = points.map((point) => point.time_ms / 1000);
  const column = (name) => points.map((point) => point[name]);
  rate.setData([times, column("rate"), column("rate_limit")]);
  processing.setData([times, column("processing_ms"), points.map(() => intervalMs)]);
  scheduling.setData([times, column("scheduling_ms")]);
  lag.setData([times, column("lag")]);
}
