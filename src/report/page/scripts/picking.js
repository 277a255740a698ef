// Finds the timeline's items: by a point, or from another item. And outlines them.
/* global clamp, firstWhere, run */
/* exported picking */
"use strict";

const picking = (() => {
  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => number} distance
   * @param {number} reach
   */
  function nearest(items, distance, reach) {
    let found;
    for (const item of items) {
      const far = distance(item);
      if (far < reach) [found, reach] = [item, far];
    }
    return found;
  }

  /** What a rank does at a time or, if nothing, the nearest that it does. @param {number} rank @param {number} time */
  function stateNear(rank, time) {
    const row = run.spans[rank] ?? [];
    return run.cellAt(rank, time) ?? row.at(firstWhere(row, (span) => span.end > time)) ?? row.at(-1);
  }

  /**
   * The item after one of a list or, if that is not in it, the first from its start on. With a `step` of -1, before.
   * @template {Item} T
   * @param {T[]} items in the order of their starts
   * @param {Item | {start: number}} from
   * @param {number} step
   * @returns {T | undefined}
   */
  function among(items, from, step) {
    const at = items.findIndex((item) => item === from);
    return items[at >= 0 ? at + step : firstWhere(items, (item) => item.start >= from.start) + Math.min(step, 0)];
  }

  return {
    stateNear,
    among,

    /**
     * The nearest mark or arrow within `reach` pixels of a point, or else the state there.
     * @param {Lanes} lanes @param {number} x @param {number} y @param {number} reach
     * @returns {Item | undefined}
     */
    at(lanes, x, y, reach) {
      if (x < lanes.left || y < lanes.top || y >= lanes.top + lanes.height) return undefined;
      /** @param {Mark} mark */
      const toMark = ({ start, rank }) => Math.hypot(lanes.x(start) - x, lanes.y(rank) - y);
      /** @param {Arrow} arrow */
      const toArrow = (arrow) => {
        const [left, top, right, bottom] = lanes.ends(arrow);
        const [across, down] = [right - left, bottom - top];
        const along = clamp(((x - left) * across + (y - top) * down) / (across ** 2 + down ** 2 || 1), 0, 1);
        return Math.hypot(left + along * across - x, top + along * down - y);
      };
      const [rank, time] = [Math.floor(lanes.rankAt(y)), lanes.timeAt(x)];
      const stroke = nearest(run.marks, toMark, reach + 4) ?? nearest(lanes.drawn, toArrow, reach);
      return stroke ?? run.cellAt(rank, time) ?? run.spansWithin(rank, time, time).at(0);
    },

    /** The state of the same rank after another, or with a `step` of -1 before it. @param {Span | Cell} state @param {number} step */
    beside(state, step) {
      const { rank, start, end } = state;
      if (state.is === "cell") return stateNear(rank, step > 0 ? end + run.tick / 2 : start - run.tick / 2);
      const next = run.spans[rank][state.at + step];
      return next ?? (step > 0 ? run.cellAt(rank, Math.max(end, run.exactUntil(rank))) : undefined);
    },

    /** What the rank that a span waits for did last before it came or, if it is not late, does meanwhile. @param {Span} span @param {Op} awaited */
    cause(span, { rank, index }) {
      if (!span.isLate) return stateNear(rank, span.start);
      const before = run.spansWithin(rank, -1, span.end).filter(({ op }) => op.rank === rank && op.index < index);
      return (span.end <= run.exactUntil(rank) && before.at(-1)) || stateNear(rank, span.start);
    },

    /** An SVG path round an item, or along it. @param {Lanes} lanes @param {Item} [item] */
    outline(lanes, item) {
      if (!item || item.end < lanes.view.from || item.start > lanes.view.to) return "";
      if (item.is === "arrow") {
        const head = lanes.head(item, 9);
        return `M${lanes.ends(item).join(" ")}${head.length > 0 ? `M${head.flat().join(" ")}` : ""}`;
      }
      if (item.is === "mark") return `M${lanes.x(item.start)} ${lanes.y(item.rank) - 10}l10 10l-10 10l-10 -10z`;
      const [left, right] = [item.start, item.end].map((time) => clamp(lanes.x(time), 0, lanes.left + lanes.width + 9));
      const [width, height] = [Math.max(right - left, 3), Math.max(lanes.rowHeight - 2, 5)];
      return `M${(left + right - width) / 2} ${lanes.y(item.rank) - height / 2}h${width}v${height}h${-width}z`;
    },
  };
})();
