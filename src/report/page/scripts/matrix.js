// Draws the communication matrix, and lists its top pairs.
/* global ARROW_KEYS, clamp, element, prepare, rankLink, readData, rgb, roundStep, showBytes, showCount */
/* global showShare, showTip, styled, tableRow, whenRestyled */
"use strict";

(() => {
  if (!document.getElementById("matrix")) return;
  /**
   * A cell holds the messages and bytes of the program's own sends, and then those of the others.
   * @type {{ranks: number, groups: {size: number, count: number}, cells: number[][], pairs: [number, number, number[]][]}}
   */
  const { ranks, groups, cells, pairs } = readData("matrix-data");
  const canvas = element("pairs", HTMLCanvasElement);
  const [measure, kind] = ["matrix-measure", "matrix-kind"].map((id) => element(id, HTMLSelectElement));
  const [LEFT, TOP, KEY_HEIGHT] = [30 + 7 * String(ranks - 1).length, 36, 44];
  const side = () => Math.min(canvas.clientWidth - LEFT - 16, 460, Math.max(260, 40 * groups.count));

  /** @param {number[]} cell @param {number} offset 0 for messages, 1 for bytes */
  const amount = (cell, offset) => kind.value.split(",").reduce((sum, at) => sum + cell[Number(at) + offset], 0);

  /** The colour for each level from 0 to 1. */
  function shades() {
    const [empty, full] = [rgb("ground"), rgb("amount")];
    return (/** @type {number} */ level) =>
      `rgb(${empty.map((from, at) => from + (full[at] - from) * (0.2 + 0.8 * level)).join(" ")})`;
  }

  /** @param {CanvasRenderingContext2D} pen */
  function drawAxes(pen) {
    const step = Math.max(1, roundStep(ranks / 9));
    pen.fillStyle = styled("faint");
    for (let rank = 0; rank < ranks; rank += step) {
      const along = ((rank + 0.5) / (groups.size * groups.count)) * side();
      pen.textAlign = "right";
      pen.fillText(String(rank), LEFT - 5, TOP + along);
      pen.textAlign = "center";
      pen.fillText(String(rank), LEFT + along, TOP - 8);
    }
    pen.fillText("receiver", LEFT + side() / 2, 8);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText("sender", -TOP - side() / 2, 8);
    pen.restore();
  }

  /** @param {CanvasRenderingContext2D} pen @param {number[]} ends */
  function drawKey(pen, ends) {
    const [least, most] = ends.map((value) => (measure.value === "1" ? showBytes(value) : showCount(value, "message")));
    const [left, top, width] = [LEFT + side() / 4, TOP + side() + 16, side() / 2];
    const colour = shades();
    for (let x = 0; x < width; x++) {
      pen.fillStyle = colour(least === most ? 1 : x / width);
      pen.fillRect(left + x, top, 2, 10);
    }
    pen.fillStyle = styled("faint");
    if (least !== most) pen.fillText("logarithmic", left + width / 2, top + 20);
    pen.textAlign = "right";
    pen.fillText(least, left - 6, top + 5);
    pen.textAlign = "left";
    pen.fillText(most, left + width + 8, top + 5);
  }

  function draw() {
    const pen = prepare(canvas, TOP + side() + KEY_HEIGHT);
    const used = [...cells.keys()].filter((at) => amount(cells[at], 0) > 0);
    const values = used.map((at) => amount(cells[at], Number(measure.value)));
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const range = Math.log1p(most) - Math.log1p(least);
    /** @param {number} group */
    const edge = (group) => Math.round((group * side()) / groups.count);
    const gap = side() / groups.count > 12 ? 1 : 0;
    const colour = shades();
    pen.fillStyle = styled("ground");
    pen.fillRect(LEFT, TOP, side(), side());
    used.forEach((at, position) => {
      const [row, column] = [Math.floor(at / groups.count), at % groups.count];
      pen.fillStyle = colour(range > 0 ? (Math.log1p(values[position]) - Math.log1p(least)) / range : 1);
      pen.fillRect(
        LEFT + edge(column),
        TOP + edge(row),
        edge(column + 1) - edge(column) - gap,
        edge(row + 1) - edge(row) - gap,
      );
    });
    drawAxes(pen);
    if (used.length > 0) drawKey(pen, [least, most]);
  }

  function listPairs() {
    const offset = Number(measure.value);
    const total = cells.reduce((sum, cell) => sum + amount(cell, offset), 0);
    const top = pairs.filter(([, , cell]) => amount(cell, 0) > 0);
    top.sort((one, other) => amount(other[2], offset) - amount(one[2], offset));
    const rows = top.slice(0, 10).map(([from, to, cell]) => {
      const figures = [showBytes(amount(cell, 1)), amount(cell, 0).toLocaleString("en")];
      return tableRow([rankLink(from), rankLink(to), ...figures, showShare(amount(cell, offset), total)]);
    });
    element("top-pairs", HTMLElement).replaceChildren(...rows);
  }

  /** The row and column that the keys move from. */
  let current = [0, 0];

  /** Outlines a cell and tells of it or, without one, stops doing so. @param {number[]} [pair] its row and column */
  function tell(pair) {
    const outline = element("cell", SVGPathElement);
    if (!pair || pair.some((group) => group < 0 || group >= groups.count)) {
      outline.removeAttribute("d");
      return showTip();
    }
    current = pair;
    const [from, to] = pair.map((group) => {
      const [first, last] = [group * groups.size, Math.min(ranks, (group + 1) * groups.size) - 1];
      return first === last ? `rank ${first}` : `ranks ${first} to ${last}`;
    });
    const [cell, size] = [cells[pair[0] * groups.count + pair[1]], side() / groups.count];
    const [x, y, edges] = [LEFT + pair[1] * size, TOP + pair[0] * size, canvas.getBoundingClientRect()];
    outline.setAttribute("d", `M${x} ${y}h${size}v${size}h${-size}z`);
    const text = `${from} → ${to}\n${showBytes(amount(cell, 1))} in ${showCount(amount(cell, 0), "message")}`;
    showTip(text, { x: edges.x + x + size, y: edges.y + y + size / 2 });
  }

  /** @param {MouseEvent} event */
  const point = (event) =>
    tell([event.offsetY - TOP, event.offsetX - LEFT].map((at) => Math.floor((at / side()) * groups.count)));
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("click", point);
  canvas.addEventListener("pointerleave", () => tell());
  canvas.addEventListener("blur", () => tell());
  canvas.addEventListener("keydown", (event) => {
    const [across, down] = ARROW_KEYS[event.key] ?? [0, 0];
    if (event.key === "Escape") tell();
    if ((!across && !down) || event.altKey || event.metaKey) return;
    tell([current[0] + down, current[1] + across].map((group) => clamp(group, 0, groups.count - 1)));
    event.preventDefault();
  });
  for (const choice of [measure, kind]) {
    choice.addEventListener("change", draw);
    choice.addEventListener("change", listPairs);
  }
  whenRestyled(draw);
  draw();
  listPairs();
})();
