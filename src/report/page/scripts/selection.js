// The selected item and rank: moves them, and tells of them below the timeline.
/* global clamp, describe, element, picking, rankCard, run, sight */
/* exported selection */
"use strict";

const selection = (() => {
  /** @type {Item | undefined} */
  let item;
  /** The time that a step to another rank keeps to. */
  let time = 0;

  /** The rank at the other end of the selected wait or message. */
  function otherRank() {
    if (item?.is === "arrow") return sight.stress.rank === item.to ? item.from : item.to;
    return item?.is === "span" ? item.awaited?.rank : undefined;
  }

  /** Hides or shows something. The timeline takes over its focus. @param {HTMLElement} part @param {boolean} isHidden */
  function hide(part, isHidden) {
    if (isHidden && part.contains(document.activeElement)) sight.canvas.focus({ preventScroll: true });
    part.hidden = isHidden;
  }

  function outline() {
    const lanes = sight.lanes();
    element("selected", SVGPathElement).setAttribute("d", picking.outline(lanes, item));
    const cause = item?.is === "span" && item.isLate && item.awaited ? picking.cause(item, item.awaited) : undefined;
    element("awaited", SVGPathElement).setAttribute("d", picking.outline(lanes, cause));
  }
  sight.canvas.addEventListener("drawn", outline);

  /** Selects an item, a rank that has none, or nothing. @param {Item} [chosen] */
  function set(chosen, rank = chosen?.rank) {
    if (rank !== sight.stress.rank)
      element("rank", HTMLElement).replaceChildren(...(rank === undefined ? [] : rankCard(rank)));
    [item, sight.stress.rank] = [chosen, rank];
    hide(element("details", HTMLElement), rank === undefined);
    element("selection", HTMLElement).textContent = item ? describe(item) : `rank ${rank} does nothing`;
    const [follow, other] = [element("follow", HTMLButtonElement), otherRank()];
    hide(follow, other === undefined);
    follow.textContent = `go to rank ${other}`;
    sight.show();
  }

  /** Selects an item if there is one, and brings it into sight. @param {Item} [chosen] */
  function move(chosen, rank = chosen?.rank) {
    if (!chosen || rank === undefined) return;
    set(chosen, rank);
    sight.reveal({ ...chosen, rank });
    const { from, to } = sight.view();
    time = (Math.max(from, chosen.start) + Math.min(to, chosen.end)) / 2;
  }

  /** The selected rank and item, or else the first rank in sight at the left edge. */
  function here() {
    const { first, from } = sight.view();
    return { rank: sight.stress.rank ?? first, from: item ?? { start: from } };
  }

  /** @param {number} step */
  function stepMessage(step) {
    const { rank, from } = here();
    const own = run.arrows.filter((arrow) => arrow.from === rank || arrow.to === rank);
    move(picking.among(own, from, step), rank);
  }

  /** @param {number} step */
  const stepMark = (step) => move(picking.among(run.marks, here().from, step));

  function unstress() {
    sight.stress.kinds = undefined;
    hide(element("stress", HTMLElement), true);
    sight.show();
  }

  /** @param {Span[]} spans @returns {Span | undefined} */
  function longest(spans) {
    return spans.reduce((best, span) => (span.end - span.start > best.end - best.start ? span : best), spans[0]);
  }

  return {
    item: () => item,
    unstress,

    clear() {
      unstress();
      set();
    },

    /** Has a row of the lists of sites stand out, and selects its longest span. @param {number} row @param {string} name */
    showSite(row, name) {
      const kinds = new Set(run.kinds.filter((kind) => kind.row === row));
      sight.stress.kinds = kinds;
      element("stress", HTMLElement).hidden = false;
      element("stressed", HTMLElement).textContent = name;
      set();
      move(longest(run.spans.flatMap((spans) => spans.filter((span) => kinds.has(span.op.kind)))));
    },

    move,
    stepMessage,
    stepMark,

    /** Selects what is at a point. @param {number} x @param {number} y @param {number} reach */
    pick(x, y, reach) {
      const lanes = sight.lanes();
      if (y < lanes.top) return set();
      const rank = clamp(Math.floor(lanes.rankAt(y)), 0, run.ranks - 1);
      time = lanes.timeAt(Math.max(x, lanes.left));
      const found = picking.at(lanes, x, y, reach) ?? picking.stateNear(rank, time);
      set(found, found?.is === "arrow" && !sight.hasRank(found.from) ? found.to : (found?.rank ?? rank));
    },

    /** Goes to the next item of the selected kind or, with -1, to the one before. @param {number} step */
    stepAlong(step) {
      const { rank, from } = here();
      if (!item) move(picking.stateNear(rank, from.start));
      else if (item.is === "arrow") stepMessage(step);
      else if (item.is === "mark") stepMark(step);
      else move(picking.beside(item, step));
    },

    /** Goes to the state of the next rank or, with -1, of the one before. @param {number} step */
    stepAcross(step) {
      const isNew = sight.stress.rank === undefined;
      const rank = clamp(here().rank + (isNew ? 0 : step), 0, run.ranks - 1);
      if (isNew) time = sight.view().from;
      set(picking.stateNear(rank, time), rank);
      sight.reveal({ rank, start: -1, end: Infinity });
    },

    /** Goes to what the selected wait is for, or to the other end of the selected message. */
    follow() {
      const rank = otherRank();
      if (item?.is === "span" && item.awaited) move(picking.cause(item, item.awaited));
      else if (item?.is === "arrow" && rank !== undefined) {
        move(picking.stateNear(rank, rank === item.to ? item.end - run.tick / 2 : item.start));
      }
    },

    /** Zooms to the selected item. */
    fit() {
      if (!item) return;
      sight.fit(item);
      sight.near(here().rank);
    },

    /** Shows a rank among its neighbours, and selects its longest wait in sight. @param {number} rank */
    goTo(rank) {
      const { from, to } = sight.view();
      const waits = run.spansWithin(rank, from, to).filter((span) => span.awaited);
      const found = longest(waits) ?? picking.stateNear(rank, from);
      time = clamp(found ? (found.start + found.end) / 2 : from, from, to);
      set(found, rank);
      sight.near(rank);
    },
  };
})();
