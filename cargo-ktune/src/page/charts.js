// Axes, and the shapes that are drawn between them.

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [420, 230, 58, 404, 10, 204];

/** @typedef {{at: (value: number) => number, ticks: number[], show: (value: number) => string}} Scale */

/** @param {number[]} values */
const extent = (values) => values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);

/** Logarithmic where all values are positive and far apart.
 * @param {number[]} values @param {number} from @param {number} to @param {(value: number) => string} show @returns {Scale} */
function scale(values, from, to, show) {
  let [low, high] = extent(values);
  if (low === high) [low, high] = [low - Math.abs(low) / 2, high + (Math.abs(high) / 2 || 1)];
  const isLog = low > 0 && high > 8 * low;
  const warp = isLog ? Math.log10 : Number;
  const at = (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low));
  const ticks = [];
  if (isLog) {
    const decades = Math.log10(high / low);
    for (let power = Math.floor(warp(low)); power <= warp(high); power += Math.ceil(decades / 6))
      ticks.push(...(decades < 2 ? [1, 2, 5] : [1]).map((digit) => digit * 10 ** power));
  } else {
    // Round in the unit that they are shown in.
    const base = show === duration ? unitOf(high)[1] : 1;
    const unit = base * 10 ** Math.floor(Math.log10((high - low) / 5 / base));
    const step = unit * [1, 2, 5, 10].find((digit) => (high - low) / (digit * unit) <= 5.01);
    for (let count = 0; count <= 6; count++) ticks.push((Math.floor(low / step) + count) * step);
  }
  return { at, show, ticks: ticks.filter((tick) => tick >= low && tick <= high) };
}

const across = (values, show) => scale(values, LEFT + 6, RIGHT - 6, show);
const up = (values, show) => scale(values, BOTTOM - 6, TOP + 6, show);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, [text]);
const tip = (text) => svg("title", {}, [text]);
const canvas = (name, children, height = HEIGHT) => svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": name }, children);

/** @param {string} name @param {Scale} x @param {Scale} y @param {Node[]} marks */
function plot(name, x, y, marks) {
  const rules = y.ticks.flatMap((tick) => [
    svg("line", { class: "grid", x1: LEFT, x2: RIGHT, y1: y.at(tick), y2: y.at(tick) }),
    label(LEFT - 6, y.at(tick) + 4, "end", y.show(tick)),
  ]);
  return canvas(name, [...rules, ...x.ticks.map((tick) => label(x.at(tick), BOTTOM + 16, "middle", x.show(tick))), ...marks]);
}

/** @param {number[][]} points @param {Scale} x @param {Scale} y @param {string} kind */
const stairs = (points, x, y, kind) =>
  svg("path", { class: kind, d: points.map(([a, b], place) => (place ? `H${x.at(a)}V${y.at(b)}` : `M${x.at(a)},${y.at(b)}`)).join("") });

const dot = (x, y, kind, text, r = 3.5) => svg("circle", { class: kind, cx: x, cy: y, r }, [tip(text)]);

/** Points that would cover each other are drawn once, in one element.
 * @param {number[][]} points @param {Scale} x @param {Scale} y */
function cloud(points, x, y) {
  const cells = new Set(points.map(([a, b]) => `M${3 * Math.round(x.at(a) / 3) - 1},${3 * Math.round(y.at(b) / 3) - 1}h3v3h-3z`));
  return svg("path", { class: "dim", d: [...cells].join("") });
}

/** From yellow for 0 to dark blue for 1. @param {number} share */
const shade = (share) => `oklch(${0.92 - 0.6 * share} ${0.17 - 0.06 * share} ${100 + 190 * share})`;
