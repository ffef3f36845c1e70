// One kind of plot for the whole page, drawn by uPlot: a line with bands, marks and a read-out under the pointer.

import { el, plain } from "./dom.js";
import { tick } from "./words.js";

const FONT = "11px system-ui, sans-serif";
const plots = new Map(); // by key, so that a plot and its pointer outlive a redraw of the page

const colour = (name, alpha = "") => {
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  return hex + alpha;
};

/**
 * Returns the figure for `key`, redrawn from `spec`:
 *   title, caption, height
 *   x, y           rising x, and the line. `time` makes x Unix seconds
 *   low, high      a band around the line
 *   usualLow, usualHigh   a band behind it
 *   levels         level lines: {y, label}
 *   marks          upright lines: {x, label, tone}. `shaded` greys what lies before, and `pin` draws only a triangle
 *   dot            a point to stress: {x, y}
 *   range, onZoom  the span of x on show, and what to call when another is dragged out (null for all)
 *   fromZero, yLabel, and say(k), which words point k for the read-out
 */
export function plot(key, spec) {
  const id = `${key}\n${Boolean(spec.time)}`;
  if (!plots.has(id)) plots.set(id, new Plot(spec));
  return plots.get(id).draw(spec);
}

/** Frees the plots that have left the page. */
export function sweep() {
  for (const [id, one] of plots) {
    if (one.figure.isConnected) continue;
    one.destroy();
    plots.delete(id);
  }
}

class Plot {
  constructor(spec) {
    this.spec = spec;
    this.title = el("figcaption");
    this.area = el("div", { class: "plot", role: "img", style: { height: `${spec.height}px` } });
    this.readout = el("p", { class: "readout" });
    this.figure = el("figure", {}, this.title, this.area, this.readout);
    this.chart = new uPlot(this.options(), [[], [], [], [], [], []], this.area);
    this.sizer = new ResizeObserver(([{ contentRect: { width } }]) => {
      if (width && width !== this.chart.width) this.chart.setSize({ width, height: spec.height });
    });
    this.sizer.observe(this.area);
  }

  destroy() {
    this.sizer.disconnect();
    this.chart.destroy();
  }

  draw(spec) {
    this.spec = spec;
    const none = spec.x.map(() => null);
    this.chart.setData([spec.x, ...["usualLow", "usualHigh", "low", "high", "y"].map((name) => spec[name] ?? none)]);
    this.title.textContent = plain(spec.title);
    this.area.setAttribute("aria-label", `${spec.title}. ${spec.say(spec.x.length - 1)}`);
    this.read();
    return this.figure;
  }

  read() {
    const point = this.chart?.cursor.idx;
    const pointed = point != null && point < this.spec.x.length;
    this.readout.textContent = plain(pointed ? this.spec.say(point) : this.spec.caption);
    this.readout.classList.toggle("pointed", pointed);
  }

  options() {
    const edge = { stroke: "transparent", width: 0, points: { show: false } };
    const axis = { font: FONT, stroke: () => colour("muted"), ticks: { show: false }, gap: 3 };
    const labels = (word) => (_, values) => values.map((value) => (value == null ? "" : word(value)));
    return {
      width: 300,
      height: this.spec.height,
      padding: [16, 14, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: Boolean(this.spec.onZoom), setScale: false },
        bind: { dblclick: () => () => this.spec.onZoom?.(null) },
      },
      scales: {
        x: { time: Boolean(this.spec.time), range: (_, low, high) => this.spec.range ?? [low, high] },
        y: { range: (_, low, high) => this.yRange(low, high) },
      },
      axes: [
        this.spec.time
          ? { ...axis, size: 22, space: 70, grid: { show: false }, values: (_, times, __, ___, step) => dates(times, step) }
          : { ...axis, size: 22, grid: { show: false }, values: labels(tick) },
        {
          ...axis,
          size: 48,
          space: 26,
          grid: { stroke: () => colour("rule"), width: 1 },
          values: labels((value) => (this.spec.yLabel ?? tick)(value)),
        },
      ],
      series: [{}, ...Array.from({ length: 4 }, () => ({ ...edge })), { stroke: () => colour("accent"), width: 1.5, points: { size: 4, space: 30 } }],
      bands: [
        { series: [2, 1], fill: () => colour("run", "40") },
        { series: [4, 3], fill: () => colour("accent", "2c") },
      ],
      hooks: {
        draw: [(chart) => annotate(chart, this.spec)],
        setCursor: [() => this.read()],
        setSelect: [(chart) => this.zoom(chart)],
      },
    };
  }

  /** A limit is in view, so that the room left below it can be seen. */
  yRange(low, high) {
    const values = [low, high, ...(this.spec.levels ?? []).map((level) => level.y)].filter(Number.isFinite);
    if (!values.length) return [0, 1];
    if (this.spec.fromZero) return [0, Math.max(...values) || 1];
    if (values.every((value) => value === 0)) return [0, 1]; // a counter at rest
    return uPlot.rangeNum(Math.min(...values), Math.max(...values), 0.08, true);
  }

  zoom(chart) {
    const { left, width } = chart.select;
    chart.setSelect({ width: 0, height: 0 }, false);
    if (width > 4) this.spec.onZoom([chart.posToVal(left, "x"), chart.posToVal(left + width, "x")]);
  }
}

function dates(times, step) {
  const day = { month: "short", day: "numeric" };
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...(step < 60 && { second: "2-digit" }) };
  return times.map((time) => {
    const date = new Date(1000 * time);
    const isMidnight = date.getHours() + date.getMinutes() + date.getSeconds() === 0;
    return date.toLocaleString(undefined, step >= 28 * 86400 ? { month: "short", year: "numeric" } : isMidnight ? day : clock);
  });
}

/** Draws the levels, marks and dot. A label that would overlap an earlier one is left out. */
function annotate(chart, { levels = [], marks = [], dot }) {
  const { ctx, bbox: box } = chart;
  const pixel = uPlot.pxRatio;
  const [right, bottom] = [box.left + box.width, box.top + box.height];
  const dashed = (tone, ...[x1, y1, x2, y2]) => {
    ctx.strokeStyle = ctx.fillStyle = colour(tone);
    ctx.beginPath();
    ctx.moveTo(x1, y1);
    ctx.lineTo(x2, y2);
    ctx.stroke();
  };
  ctx.save();
  Object.assign(ctx, { font: FONT.replace("11", 11 * pixel), lineWidth: pixel, textBaseline: "bottom", textAlign: "left" });
  ctx.setLineDash([3 * pixel, 3 * pixel]);
  for (const level of levels) {
    const y = chart.valToPos(level.y, "y", true);
    dashed("replace", box.left, y, right, y);
    const below = y < box.top + 14 * pixel; // clear of the marks' labels
    ctx.fillText(level.label, box.left + 4 * pixel, below ? y + 14 * pixel : y - pixel);
  }
  const taken = [];
  for (const { label, tone = "muted", shaded, pin, ...mark } of marks) {
    const x = chart.valToPos(mark.x, "x", true);
    if (!(x >= box.left - 1 && x <= right + 1)) continue;
    if (pin) {
      ctx.fillStyle = colour(tone);
      ctx.fill(new Path2D(`M${x} ${bottom - 7 * pixel} l${4 * pixel} ${7 * pixel} h${-8 * pixel} z`));
      continue;
    }
    ctx.fillStyle = colour("muted", "20");
    if (shaded) ctx.fillRect(box.left, box.top, x - box.left, box.height);
    dashed(tone, x, box.top - 2 * pixel, x, bottom);
    const { width } = ctx.measureText(label);
    const start = Math.min(x - width / 2, ctx.canvas.width - width);
    if (taken.some(([from, to]) => start < to && start + width > from)) continue;
    taken.push([start - 4 * pixel, start + width + 4 * pixel]);
    ctx.fillText(label, start, box.top - 3 * pixel);
  }
  if (dot?.y != null) {
    ctx.fillStyle = colour("accent");
    ctx.beginPath();
    ctx.arc(chart.valToPos(dot.x, "x", true), chart.valToPos(dot.y, "y", true), 4 * pixel, 0, 2 * Math.PI);
    ctx.fill();
  }
  ctx.restore();
}
