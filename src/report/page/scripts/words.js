// Says what a part of the timeline is.
/* global run, showBytes, showTime */
/* exported describe */
"use strict";

/** Its first line is a title. @type {(item: Item) => string} */
const describe = (() => {
  /** Such as `send 0:3 at solver.c:42 in solve`. A computation has the site of the call after it. @param {Op} op */
  function cite(op) {
    const [{ call, inside }, place] = [op.kind, run.place(op)];
    const where = op.kind.place && op.kind.isComputation ? "before" : "at";
    return `${call} ${op.rank}:${op.index}${place && ` ${where} ${place}`}${inside && ` in ${inside}`}`;
  }

  /** @param {Span} span */
  function describeSpan({ rank, state, op, awaited, isLate, start, end }) {
    const [key, label] = run.states[state];
    const why = key === "collective" ? " to enter" : "";
    const whom = awaited ? [`${isLate ? "waits for" : "with"} rank ${awaited.rank}${why}: ${cite(awaited)}`] : [];
    return [`rank ${rank}: ${label}`, cite(op), ...whom, `${showTime(end - start)}, from ${showTime(start, 6)}`];
  }

  /** @param {Arrow} arrow */
  function describeArrow({ from, to, start, end, bytes, eager, op, tag }) {
    return [
      `${showBytes(bytes)} from rank ${from} to rank ${to}${tag === undefined ? "" : `, tag ${tag}`}`,
      `${tag === undefined ? "inside " : ""}${cite(op)}`,
      `sent at ${showTime(start, 6)}, arrives at ${showTime(end, 6)}`,
      `takes ${showTime(end - start)}, ${eager ? "eagerly" : "with a wait for its receive"}`,
    ];
  }

  /** @param {Cell} cell */
  function describeCell({ rank, column, start, end }) {
    const size = run.overview?.rows.size ?? 1;
    const row = Math.floor(rank / size);
    const { computing, state, other } = run.cell(row, column);
    const who = size > 1 ? `ranks ${row * size} to ${Math.min(run.ranks, (row + 1) * size) - 1}` : `rank ${rank}`;
    const rest = other > 0 ? [`${Math.round(100 * other)}% other, chiefly ${run.states[state][1]}`] : [];
    return [`${who} near ${showTime((start + end) / 2)}, averaged`, `${Math.round(100 * computing)}% compute`, ...rest];
  }

  return (item) => {
    if (item.is === "mark") return `${item.kind} on rank ${item.rank}, at ${showTime(item.start, 6)}\n${item.text}`;
    if (item.is === "cell") return describeCell(item).join("\n");
    return (item.is === "span" ? describeSpan(item) : describeArrow(item)).join("\n");
  };
})();
