// A line chart with an optional band, a mark and a read-out under the pointer.

import { el, svg } from "./dom.js";
import { tick } from "./words.js";

const MARGIN = { left: 44, right: 12, top: 18, bottom: 22 };
let pointer = null; // so that the read-out outlives a redraw

/** Round values that cover low..high. */
function ticks(low, high, count) {
  const rough = (high - low || Math.abs(high) || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step + 1e-9);
  const steps = Math.max(Math.ceil(high / step - 1e-9) - first, 1);
  return Array.from({ length: steps + 1 }, (_, k) => Number(((first + k) * step).toPrecision(12)));
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low || 1)) * (to - from);
const path = (points) => `M${points.map((point) => point.map((v) => v.toFixed(1))).join("L")}`;

/**
 * `points` are {x, y, low?, high?}, by rising x. `mark` is an upright line, {x, label, shaded?}, and may
 * shade what lies before it. `dot` is a point to stress; `say` words a point for the read-out.
 */
export function chart({ title, axis, width, height, points, mark, dot, say, yLabel = tick, fromZero = true }) {
  points = points.filter((point) => Object.values(point).every(Number.isFinite));
  if (!points.length) return null;
  const [first, last] = [points[0].x, points.at(-1).x];
  const lowest = fromZero ? 0 : Math.min(...points.map((p) => p.y));
  const ys = ticks(lowest, Math.max(...points.map((p) => p.high ?? p.y)), 4);
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const [x, y] = [scale(first, last, left, right), scale(ys[0], ys.at(-1), bottom, top)];
  const xs = ticks(first, last, Math.max(width / 60, 3)).filter((value) => value >= first && value <= last);
  const along = (name) => points.map((point) => [x(point.x), y(point[name])]);
  const floor = "low" in points[0] ? along("low").reverse() : [[right, bottom], [left, bottom]];

  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}. ${say(dot ?? points.at(-1))}` },
    ys.map((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 7, y: y(value) + 4, "text-anchor": "end" }, yLabel(value)),
    ]),
    xs.map((value) => svg("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, tick(value))),
    fromZero && svg("path", { class: "band", d: `${path([...along("low" in points[0] ? "high" : "y"), ...floor])}Z` }),
    mark?.x > first && mark.x <= last && [
      mark.shaded && svg("rect", { class: "shade", x: left, y: top, width: x(mark.x) - left, height: bottom - top }),
      svg("line", { class: "mark", x1: x(mark.x), x2: x(mark.x), y1: top - 3, y2: bottom }),
      svg("text", { x: Math.min(x(mark.x), right - 14), y: top - 7, "text-anchor": "middle" }, mark.label),
    ],
    svg("path", { class: "line", d: path(along("y")) }),
    dot && svg("circle", { class: "dot", cx: x(dot.x), cy: y(dot.y), r: 4.5 }),
  );
  const caption = el("p", { class: "readout" }, axis);
  follow(picture, title, (share) => {
    const distance = (point) => Math.abs(x(point.x) - share * width);
    const point = share == null ? null : points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    picture.querySelector(".probe")?.remove();
    if (point) picture.append(svg("circle", { class: "probe", cx: x(point.x), cy: y(point.y), r: 4 }));
    caption.textContent = point ? say(point) : axis;
  });
  return el("figure", {}, el("figcaption", {}, title), picture, caption);
}

/** Calls `point` with the pointer's place as a share of the width, and with null when it leaves. */
function follow(picture, title, point) {
  picture.addEventListener("pointermove", (event) => {
    const box = picture.getBoundingClientRect();
    pointer = { title, share: (event.clientX - box.left) / box.width };
    point(pointer.share);
  });
  picture.addEventListener("pointerleave", () => point((pointer = null)));
  if (pointer?.title === title) point(pointer.share);
}
