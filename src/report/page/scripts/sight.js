// The part of the run that is in sight: moves it, has it drawn, and says what it is.
/* global Lanes, clamp, element, run, showCount, showTime */
/* exported sight */
"use strict";

const sight = (() => {
  const canvas = element("lanes", HTMLCanvasElement);
  const [showPath, showArrows] = ["show-path", "show-arrows"].map((id) => element(id, HTMLInputElement));
  /** The most ranks in sight after going to one, so that its row can be read. */
  const NEAR_RANKS = 32;
  const shortest = Math.min(run.end, 50 * run.tick);
  const whole = { from: 0, to: run.end, first: 0, rows: run.ranks };
  /** What stands out. @type {{rank?: number, kinds?: Set<Kind>}} */
  const stress = {};
  let view = whole;
  let lanes = draw();
  let isDue = false;

  /** The most arrows that are under way at one time. @param {Arrow[]} arrows in the order of their starts */
  function crowd(arrows) {
    const ends = Float64Array.from(arrows, (arrow) => arrow.end).sort();
    let [ended, most] = [0, 0];
    arrows.forEach(({ start }, started) => {
      while (ends[ended] < start) ended++;
      most = Math.max(most, started + 1 - ended);
    });
    return most;
  }

  /** How many messages are in sight, and how to see those that are not drawn. @param {Lanes} picture */
  function aboutArrows({ arrows, drawn }) {
    const isAll = view.to - view.from >= run.end && view.rows === run.ranks;
    const isKnown = run.arrows.length === run.messages || (view.to < run.arrowsUntil && run.ranks === run.exactRanks);
    if (!showArrows.checked || (isKnown && drawn.length === arrows.length)) return "";
    if (arrows.length === 0) return " The page holds no arrows here.";
    const count = `${isAll || isKnown ? "" : "At least "}${showCount(isAll ? run.messages : arrows.length, "message")}`;
    if (drawn.length === arrows.length) return ` ${count} here, of which only some have arrows.`;
    const axis = crowd(arrows) > Lanes.MOST_ARROWS && view.rows > NEAR_RANKS ? "ranks" : "time";
    if (drawn.length > 0) return ` ${count} here: rank ${stress.rank}'s are drawn. Zoom in on ${axis} for the rest.`;
    return ` ${count} here: zoom in on ${axis}, or select a rank, for arrows.`;
  }

  function draw() {
    const picture = new Lanes(canvas, view);
    picture.draw({ arrows: showArrows.checked, path: showPath.checked, ...stress });
    const digits = clamp(4 + Math.floor(Math.log10(view.to / (view.to - view.from))), 4, 14);
    const times = `${showTime(view.from, digits)} to ${showTime(view.to, digits)}`;
    const ranks = `ranks ${view.first} to ${view.first + view.rows - 1}`;
    element("view", HTMLOutputElement).value = `${times}, ${ranks}.${aboutArrows(picture)}`;
    return picture;
  }

  /** Moves as near to a view as the run allows. The canvas gets the event `drawn` once it shows that. @param {View} wanted */
  function show({ from, to, first, rows } = view) {
    const start = clamp(from, 0, run.end - (to - from));
    view = { from: start, to: start + (to - from), first: clamp(Math.round(first), 0, run.ranks - rows), rows };
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      lanes = draw();
      canvas.dispatchEvent(new Event("drawn"));
    });
  }

  /** @param {number} rank */
  const hasRank = (rank) => rank >= view.first && rank < view.first + view.rows;

  /** @param {number} rank @param {number} rows */
  const centre = (rank, rows) => show({ ...view, first: rank - Math.floor(rows / 2), rows });

  for (const box of [showPath, showArrows]) box.addEventListener("change", () => show());

  return {
    canvas,
    stress,
    show,
    hasRank,
    view: () => view,
    /** The last picture. */
    lanes: () => lanes,
    reset: () => show(whole),

    /** @param {number} factor @param {number} fixed how far across the point that stays is, from 0 to 1 */
    zoomTime(factor, fixed) {
      const length = clamp((view.to - view.from) * factor, shortest, run.end);
      const from = view.from + fixed * (view.to - view.from - length);
      show({ ...view, from, to: from + length });
    },

    /** @param {number} factor @param {number} fixed how far down the point that stays is, from 0 to 1 */
    zoomRanks(factor, fixed) {
      const rows = clamp((factor < 1 ? Math.floor : Math.ceil)(view.rows * factor), Math.min(run.ranks, 2), run.ranks);
      show({ ...view, first: view.first + fixed * (view.rows - rows), rows });
    },

    /** @param {View} base @param {number} across @param {number} down in parts of what is in sight */
    pan(base, across, down) {
      const shift = across * (base.to - base.from);
      show({ ...base, from: base.from + shift, to: base.to + shift, first: base.first + down * base.rows });
    },

    /** Shows a rank among its neighbours. @param {number} rank */
    near: (rank) => centre(rank, Math.min(view.rows, NEAR_RANKS)),

    /** Pans, if some of a stretch is not in sight already. @param {Stretch} stretch */
    reveal({ start, end, rank }) {
      const half = (view.to - view.from) / 2;
      if (end <= view.from) show({ ...view, from: end - half, to: end + half });
      else if (start >= view.to) show({ ...view, from: start - half, to: start + half });
      if (!hasRank(rank)) centre(rank, view.rows);
    },

    /** Has a stretch take the middle third. @param {{start: number, end: number}} stretch */
    fit({ start, end }) {
      const length = clamp(end > start ? 3 * (end - start) : (view.to - view.from) / 4, shortest, run.end);
      show({ ...view, from: (start + end - length) / 2, to: (start + end + length) / 2 });
    },
  };
})();
