// Elements and numbers. Every string goes into the page as a text node, never as markup.

/** @typedef {Node | string | null} Child */

/** @param {Element} element @param {Record<string, any>} attributes @param {Child[]} children */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children) if (child !== null) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, any>} attributes @param {Child[]} children */
const html = (tag, attributes = {}, children = []) => filled(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Record<string, any>} attributes @param {Child[]} children */
const svg = (tag, attributes = {}, children = []) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} title @param {string} hint @param {Child[]} children */
const card = (title, hint, children, kind = "") =>
  html("section", { class: kind }, [html("h2", {}, [title]), html("p", { class: "hint" }, [hint]), ...children]);

/** @param {string} label @param {string[]} names @param {number} chosen @param {(place: number) => void} choose */
function chooser(label, names, chosen, choose) {
  const list = html("select", { change: () => choose(list.selectedIndex) }, names.map((name) => html("option", {}, [name])));
  list.selectedIndex = chosen;
  return html("label", {}, [`${label} `, list]);
}

/** A chart under two choosers, drawn again when either changes.
 * @param {string[]} names @param {number[]} chosen @param {(across: number, up: number) => Node} draw */
function withAxes(names, chosen, draw) {
  const holder = html("div", {}, [draw(chosen[0], chosen[1])]);
  const choosers = ["Across", "Up"].map((label, axis) =>
    chooser(label, names, chosen[axis], (place) => {
      chosen[axis] = place;
      holder.replaceChildren(draw(chosen[0], chosen[1]));
    }),
  );
  return [html("div", { class: "controls" }, choosers), holder];
}

/** @param {number} value */
function figure(value) {
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e7) return String(value);
  return size >= 1e-3 && size < 1e7 ? String(Number(value.toPrecision(3))) : value.toExponential(1);
}

const UNITS = [["h", 3.6e6], ["min", 6e4], ["s", 1e3], ["ms", 1], ["µs", 1e-3]];

/** @param {number} milliseconds */
const unitOf = (milliseconds) => UNITS.find(([, size]) => milliseconds >= 0.9995 * size) ?? ["ns", 1e-6];

/** @param {number} milliseconds */
function duration(milliseconds) {
  const [unit, size] = unitOf(milliseconds);
  return milliseconds === 0 ? "0" : `${Number((milliseconds / size).toPrecision(3))} ${unit}`;
}

/** @param {Record<string, any>} values */
const assignments = (values) => Object.entries(values).map(([name, value]) => `${name}=${value}`).join(" ");

/** @param {string} text @param {number} most */
const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
