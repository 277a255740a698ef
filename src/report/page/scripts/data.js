// Unpacks the timeline's data. From here on, times are nanoseconds.
/* global clamp, firstWhere, readData */
/* exported run */
"use strict";

/**
 * As the page holds it. Times are whole numbers of `tick` nanoseconds. An operation is four numbers: its kind, its
 * rank less that of the row or sender, its index, and its line in the trace.
 * @typedef {object} Packed
 * @property {number} ranks
 * @property {number} tick
 * @property {number} end
 * @property {[key: string, label: string][]} states
 * @property {[call: string, place: string, inside: string, isComputation: boolean, row: number | null][]} kinds
 * @property {string[]} files
 * @property {number[]} rank_files
 * @property {[first: number, name: string][]} jobs
 * @property {number[][]} spans for the first ranks: the gap, length, state and operation of each. If the number of
 *   states is added to the state, the operation at its other end follows. It is added twice if that one is late.
 * @property {number} spans_until
 * @property {number[][]} arrows from, to, start, length, bytes, eager, operation and, for the program's own, tag
 * @property {number} arrows_until
 * @property {number} messages how many the whole run has
 * @property {[rank: number, time: number, kind: string, text: string][]} marks
 * @property {[time: number, rank: number][]} path
 * @property {{rows: {size: number}, columns: number, cells: string} | null} overview
 */

/**
 * @typedef {{call: string, place: string, inside: string, isComputation: boolean, row: number | null}} Kind a call,
 *   with its site's place and function, and its row in the lists of sites
 * @typedef {{kind: Kind, rank: number, index: number, line: number}} Op
 * @typedef {{start: number, end: number, rank: number}} Stretch
 * @typedef {Stretch & {is: "span", at: number, state: number, op: Op, awaited?: Op, isLate: boolean}} Span the `at`-th of its rank
 * @typedef {Stretch & {is: "cell", column: number}} Cell a rank's part of a cell of the overview
 * @typedef {Stretch & {is: "mark", kind: string, text: string}} Mark
 * @typedef {Stretch & {is: "arrow", from: number, to: number, bytes: number, eager: boolean, op: Op, tag?: number}} Arrow
 * @typedef {Span | Cell | Mark | Arrow} Item what can be selected
 */

const run = (() => {
  /** @type {Packed} */
  const packed = readData("timeline-data");
  const { tick, overview, states } = packed;
  const FIRST_LETTER = "]".charCodeAt(0);
  const LEVELS = 32;
  const kinds = packed.kinds.map(([call, place, inside, isComputation, row]) => ({
    call,
    place,
    inside,
    isComputation,
    row,
  }));

  /** @param {number[]} numbers @param {number} at @param {number} base @returns {Op} */
  function readOp(numbers, at, base) {
    return { kind: kinds[numbers[at]], rank: base + numbers[at + 1], index: numbers[at + 2], line: numbers[at + 3] };
  }

  const spans = packed.spans.map((numbers, rank) => {
    /** @type {Span[]} */
    const row = [];
    for (let at = 0, reached = 0; at < numbers.length;) {
      const [gap, length, code] = numbers.slice(at, at + 3);
      const [start, op] = [(reached + gap) * tick, readOp(numbers, at + 3, rank)];
      const awaited = code >= states.length ? readOp(numbers, at + 7, rank) : undefined;
      reached += gap + length;
      at += awaited ? 11 : 7;
      row.push({
        is: "span",
        at: row.length,
        rank,
        start,
        end: reached * tick,
        state: code % states.length,
        op,
        awaited,
        isLate: code >= 2 * states.length,
      });
    }
    return row;
  });

  const arrows = packed.arrows.map((numbers) => {
    const [from, to, sent, length, bytes, eager] = numbers;
    const [start, end, op, tag] = [sent * tick, (sent + length) * tick, readOp(numbers, 6, from), numbers.at(10)];
    return /** @type {Arrow} */ ({ is: "arrow", rank: from, from, to, start, end, bytes, eager: eager > 0, op, tag });
  });

  /** Until when a rank has spans. After that it has only the overview. @param {number} rank */
  const exactUntil = (rank) => (rank < spans.length ? packed.spans_until * tick : 0);

  return {
    ranks: packed.ranks,
    tick,
    end: packed.end * tick,
    states,
    kinds,
    jobs: packed.jobs,
    overview,
    spans,
    exactRanks: spans.length,
    exactUntil,
    /** @type {Mark[]} */
    marks: packed.marks.map(([rank, time, kind, text]) => {
      return { is: "mark", rank, start: time * tick, end: time * tick, kind, text };
    }),
    path: packed.path.map(([time, rank]) => ({ rank, time: time * tick })),
    /** In the order in which they are sent. */
    arrows: arrows.sort((one, other) => one.start - other.start),
    arrowsUntil: packed.arrows_until * tick,
    messages: packed.messages,

    /** A rank's spans that reach into a time. @param {number} rank @param {number} from @param {number} to */
    spansWithin(rank, from, to) {
      const row = spans[rank] ?? [];
      return row.slice(
        firstWhere(row, (span) => span.end > from),
        firstWhere(row, (span) => span.start > to),
      );
    },

    /** The shares of a cell of the overview. @param {number} row @param {number} column */
    cell(row, column) {
      const at = 3 * (row * (overview?.columns ?? 0) + column);
      /** @param {number} offset */
      const read = (offset) => (overview?.cells.charCodeAt(at + offset) ?? FIRST_LETTER) - FIRST_LETTER;
      return { computing: read(0) / LEVELS, state: read(1), other: read(2) / LEVELS };
    },

    /** The cell at a time, if the rank is averaged there. @param {number} rank @param {number} time @returns {Cell | undefined} */
    cellAt(rank, time) {
      const length = (packed.end * tick) / (overview?.columns ?? 1);
      if (!overview || time < exactUntil(rank) || exactUntil(rank) >= packed.end * tick) return undefined;
      const column = clamp(Math.floor(time / length), 0, overview.columns - 1);
      return {
        is: "cell",
        rank,
        column,
        start: Math.max(column * length, exactUntil(rank)),
        end: (column + 1) * length,
      };
    },

    /** Where an operation is written: in the program, or else in the trace, if that has lines. @param {Op} op */
    place(op) {
      const file = packed.files[packed.rank_files[op.rank]];
      return op.kind.place || (file && op.line > 0 ? `${file}:${op.line}` : "");
    },
  };
})();
