// What is drawn beside a column of code: the pressure of one bank, and the live ranges.
//
// Lines wrap, and the other column leaves gaps, so all heights are measured from the laid-out rows.

import { svg } from "../dom.js";
import { blockOf, peakOf } from "./model.js";
import { holdsAny } from "./selection.js";
import { go } from "./state.js";

/** @import { Bar, Pane } from "./model.js" */

const PRESSURE_WIDTH = 40;
const BARS_LEFT = PRESSURE_WIDTH + 5;
const WIDEST_COLUMN = 10;
const COLOURS = 6;
/** The height within a line of the slots `B`, `e`, `r` and `d`. */
const SLOT_OFFSETS = [0, 4, 8, 14];
/** How far apart the selected register's name is repeated along its bar. */
const NAME_SPACING = 400;
const NAME_HEIGHT = 12;

export class Gutter {
  /**
   * @param {Pane} pane
   * @param {number} room The most that the bars may take.
   */
  constructor(pane, room) {
    const columns = pane.bars.reduce((most, bar) => Math.max(most, bar.column + 1), 1);
    this.pane = pane;
    this.step = Math.min(WIDEST_COLUMN, room / columns);
    this.width = BARS_LEFT + Math.max(40, Math.ceil(this.step * columns));
    /** @type {number[]} The top of each line. */
    this.tops = [];
    /** @type {number[]} Where the next line starts, or the block's last row ends. */
    this.bottoms = [];
    this.tooltip = svg("title", {});
    this.element = svg("svg", { class: "gutter", width: this.width });
    this.element.onmousemove = (event) => {
      this.tooltip.textContent = this.stretchAt(event)?.bar.name ?? "";
    };
    this.element.onclick = (event) => {
      const found = this.stretchAt(event);
      if (found) go({ pick: found.pick, at: `${pane.id}-${found.line}` });
    };
  }

  /**
   * @param {string} bank
   * @param {number} scale The pressure at the track's right edge.
   * @param {Set<number> | undefined} values The selection.
   */
  draw(bank, scale, values) {
    const paths = new Map();
    const selected = svg("g", { class: "selected" });
    const names = svg("g", { class: "names" });
    /** @type {Set<number>} */
    const takenRows = new Set();
    for (const bar of this.pane.bars) {
      const colour = bar.kind === "virtual" ? `c${this.colourOf(bar)}` : bar.kind;
      const outlines = bar.stretches.map(([from, to]) => this.outline(bar, from, to));
      paths.set(colour, (paths.get(colour) ?? "") + outlines.join(""));
      const isHeld = bar.stretches.map((it) => values && holdsAny(values, this.pane, it[2]));
      if (!isHeld.includes(true)) continue;
      const d = outlines.filter((_, at) => isHeld[at]).join("");
      selected.append(svg("path", { d, "stroke-width": Math.max(3, this.step - 2) }));
      const held = bar.stretches.filter((_, at) => isHeld[at]);
      names.append(...this.names(bar, held, takenRows));
    }
    const bars = [...paths].map(([colour, d]) => svg("path", { class: colour, d }));
    const style = { class: values ? "bars dimmed" : "bars", "stroke-width": this.step * 0.7 };
    const all = [...this.pressure(bank, scale), svg("g", style, ...bars), selected, names];
    this.element.replaceChildren(this.tooltip, ...all);
  }

  /**
   * The scale of the pressure and the names of the physical registers, to stand above the gutter.
   * @param {number} scale
   */
  axis(scale) {
    const physical = this.pane.bars.filter((bar) => bar.kind === "physical" && this.step >= 6);
    const name = (/** @type {Bar} */ bar) =>
      svg("text", { transform: `translate(${this.x(bar) + 3} 29) rotate(-90)` }, bar.name.slice(1));
    return svg(
      "svg",
      { class: "axis", width: this.width, height: 30 },
      svg("text", { x: 1, y: 25 }, "0"),
      svg("text", { x: PRESSURE_WIDTH, y: 25, "text-anchor": "end" }, `${scale}`),
      svg("path", { d: `M0.5 26V29.5H${PRESSURE_WIDTH}V26` }),
      ...physical.map(name),
    );
  }

  /**
   * @param {string} name
   * @param {number} scale
   */
  pressure(name, scale) {
    const bank = this.pane.banks.find((it) => it.name === name);
    if (!bank) return [];
    const x = (/** @type {number} */ count) => ((PRESSURE_WIDTH * count) / scale).toFixed(1);
    const budget = bank.budget ?? Infinity;
    /** The part of each line's count that is above a floor. */
    const above = (/** @type {number} */ floor) => {
      const box = (/** @type {number} */ count, /** @type {number} */ line) =>
        count > floor
          ? `M${x(floor)} ${this.tops[line]}H${x(count)}V${this.bottoms[line]}H${x(floor)}`
          : "";
      return bank.counts.map(box).join("");
    };
    const shapes = [svg("path", { class: "pressure", d: above(0) })];
    if (peakOf(bank) > budget) shapes.push(svg("path", { class: "excess", d: above(budget) }));
    if (budget <= scale) shapes.push(svg("path", { class: "budget", d: `M${x(budget)} 0V1e7` }));
    return shapes;
  }

  /**
   * A bar's name, where each run of stretches starts and now and then along it. The bars of a tuple
   * start together and lie closer than a name is wide, so each name takes the next free row.
   * @param {Bar} bar
   * @param {Bar["stretches"]} stretches
   * @param {Set<number>} takenRows The rows that have a name, each `NAME_HEIGHT` high.
   */
  names(bar, stretches, takenRows) {
    const isOnLeft = this.x(bar) > this.width / 2 + 10;
    const place = {
      x: this.x(bar) + (isOnLeft ? -5 : 5),
      "text-anchor": isOnLeft ? "end" : "start",
    };
    const spans = stretches.map(([from, to]) => this.span(from, to)).sort((a, b) => a[0] - b[0]);
    const names = [];
    let [next, end] = [0, -Infinity];
    for (const [top, bottom] of spans) {
      if (top > end + 20) next = top;
      next = Math.max(next, top);
      while (next < bottom) {
        const row = Math.round(next / NAME_HEIGHT);
        if (takenRows.has(row)) {
          next += NAME_HEIGHT;
          continue;
        }
        takenRows.add(row);
        names.push(svg("text", { ...place, y: row * NAME_HEIGHT + 9 }, bar.name));
        next += NAME_SPACING;
      }
      end = bottom;
    }
    return names;
  }

  /** @param {Bar} bar */
  colourOf(bar) {
    return (Number.parseInt(bar.name.slice(1), 10) || bar.column) % COLOURS;
  }

  /** @param {Bar} bar */
  x(bar) {
    return BARS_LEFT + (bar.column + 0.5) * this.step;
  }

  /**
   * The top and bottom of a stretch. One that lasts to the end of its block ends with that block's
   * rows, since the next block of the pane may be drawn elsewhere.
   * @param {number} from
   * @param {number} to
   */
  span(from, to) {
    const y = (/** @type {number} */ at) => this.tops[at >> 2] + SLOT_OFFSETS[at & 3];
    return [y(from), to & 3 ? y(to) : this.bottoms[(to >> 2) - 1]];
  }

  /**
   * A gap of two pixels shows where one value ends and the next begins.
   * @param {Bar} bar
   * @param {number} from
   * @param {number} to
   */
  outline(bar, from, to) {
    const [top, bottom] = this.span(from, to);
    return `M${this.x(bar).toFixed(1)} ${top + (from & 3 ? 2 : 0)}V${bottom}`;
  }

  /**
   * The stretch under the pointer.
   * @param {MouseEvent} event
   */
  stretchAt({ clientX, clientY }) {
    const { left, top } = this.element.getBoundingClientRect();
    const [column, y] = [Math.floor((clientX - left - BARS_LEFT) / this.step), clientY - top];
    for (const [number, bar] of this.pane.bars.entries()) {
      if (bar.column !== column) continue;
      const at = bar.stretches.findIndex(([from, to]) => {
        const [start, end] = this.span(from, to);
        return start <= y && y < end;
      });
      if (at < 0) continue;
      let line = bar.stretches[at][0] >> 2;
      const { end } = blockOf({ pane: this.pane, line });
      while (line + 1 < end && this.tops[line + 1] <= y) line++;
      return { bar, line, pick: `${this.pane.id}-bar-${number}-${at}` };
    }
    return undefined;
  }
}
