// Draws the timeline.
/* global clamp, prepare, rgb, roundStep, run, showTime, styled */
/* exported Lanes */
"use strict";

/** @typedef {{from: number, to: number, first: number, rows: number}} View the time and the ranks in sight */

/** One picture of the timeline. */
class Lanes {
  static MOST_ARROWS = 1200;
  static COMPUTE = 0;
  /** The strength of what does not stand out. */
  static PALE = 0.15;

  /** @param {HTMLCanvasElement} canvas @param {View} view */
  constructor(canvas, view) {
    this.view = view;
    this.left = 22 + 7 * String(run.ranks - 1).length;
    this.top = 22;
    this.width = Math.max(1, canvas.clientWidth - this.left);
    this.height = run.ranks > 128 ? 512 : run.ranks * clamp(Math.floor(512 / run.ranks), 4, run.ranks > 8 ? 28 : 40);
    this.rowHeight = this.height / view.rows;
    this.pen = prepare(canvas, this.top + this.height);
    const last = view.first + view.rows;
    /** @param {number} rank */
    const isShown = (rank) => rank >= view.first && rank < last;
    this.arrows = run.arrows.filter(
      (it) => it.end >= view.from && it.start <= view.to && (isShown(it.from) || isShown(it.to)),
    );
    /** The arrows that are drawn. @type {Arrow[]} */
    this.drawn = [];
    this.colours = run.states.map(([key]) => rgb(key));
    this.ink = styled("ink");
    this.paper = styled("paper");
    /** @type {Set<Kind> | undefined} */
    this.kinds = undefined;
  }

  /** @param {number} time */
  x(time) {
    return this.left + ((time - this.view.from) / (this.view.to - this.view.from)) * this.width;
  }

  /** The middle of a rank's row. @param {number} rank */
  y(rank) {
    return this.top + (rank + 0.5 - this.view.first) * this.rowHeight;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + ((x - this.left) / this.width) * (this.view.to - this.view.from);
  }

  /** @param {number} y */
  rankAt(y) {
    return this.view.first + (y - this.top) / this.rowHeight;
  }

  /**
   * Where the arrows are too many, those of `rank` are drawn. With `kinds`, all other operations are pale.
   * @param {{arrows: boolean, path: boolean, rank?: number, kinds?: Set<Kind>}} shown
   */
  draw(shown) {
    this.kinds = shown.kinds;
    this.drawAxes(shown.rank);
    this.pen.beginPath();
    this.pen.rect(this.left, this.top, this.width, this.height);
    this.pen.clip();
    this.drawStates();
    this.drawRows();
    if (shown.arrows) {
      const own = this.arrows.filter(({ from, to }) => from === shown.rank || to === shown.rank);
      this.drawn = [this.arrows, own].find((arrows) => arrows.length <= Lanes.MOST_ARROWS) ?? [];
    }
    this.drawArrows();
    if (shown.path) this.drawPath();
    if (run.overview) this.drawBorder();
    this.drawJobs();
    this.drawMarks();
  }

  /** @param {number} [chosen] a rank to point out */
  drawAxes(chosen) {
    const { pen, view } = this;
    pen.fillStyle = styled("faint");
    const step = roundStep(((view.to - view.from) * 100) / this.width);
    for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
      const [x, label] = [this.x(tick * step), showTime(tick * step, 13)];
      pen.fillRect(Math.round(x), this.top - 16, 1, 16);
      if (x + 4 + pen.measureText(label).width < this.left + this.width) pen.fillText(label, x + 4, this.top - 10);
    }
    pen.textAlign = "right";
    pen.fillText("rank", this.left - 5, this.top - 10);
    const every = Math.max(1, roundStep((this.rowHeight < 14 ? 30 : 14) / this.rowHeight));
    /** @param {number} rank */
    const level = (rank) => clamp(this.y(rank), this.top + 7, this.top + this.height - 7);
    const isShown = chosen !== undefined && chosen >= view.first && chosen < view.first + view.rows;
    for (let rank = Math.ceil(view.first / every) * every; rank < view.first + view.rows; rank += every) {
      if (!isShown || Math.abs(level(rank) - level(chosen)) >= 12)
        pen.fillText(String(rank), this.left - 5, level(rank));
    }
    if (isShown) {
      pen.fillStyle = styled("accent");
      pen.fillRect(0, level(chosen) - 7, this.left - 2, 14);
      pen.fillStyle = this.paper;
      pen.fillText(String(chosen), this.left - 5, level(chosen));
    }
    pen.textAlign = "left";
  }

  /** Each pixel mixes the states that fall in it by their share, so nothing small is lost or exaggerated. */
  drawStates() {
    const { first, rows } = this.view;
    const [width, lines] = [Math.ceil(this.width * devicePixelRatio), Math.min(rows, this.height)];
    const image = new ImageData(width, lines);
    for (let line = 0; line < lines; line++) {
      const [low, high] = [line, line + 1].map((edge) => first + Math.floor((edge * rows) / lines));
      const sums = this.mix(low, high, width);
      for (let at = 0; at < 4 * width; at += 4) {
        const covered = sums[at + 3];
        for (let channel = 0; channel < 3; channel++)
          image.data[4 * width * line + at + channel] = sums[at + channel] / covered;
        image.data[4 * width * line + at + 3] = 255 * covered;
      }
    }
    const buffer = new OffscreenCanvas(width, lines);
    buffer.getContext("2d")?.putImageData(image, 0, 0);
    this.pen.imageSmoothingEnabled = false;
    this.pen.drawImage(buffer, this.left, this.top, this.width, this.height);
  }

  /** @param {Span} span */
  strength(span) {
    return !this.kinds || this.kinds.has(span.op.kind) ? 1 : Lanes.PALE;
  }

  /** Red, green, blue and cover, for each pixel across some ranks. @param {number} low @param {number} high @param {number} width */
  mix(low, high, width) {
    const { from, to } = this.view;
    const [sums, scale] = [new Float32Array(4 * width), width / (to - from)];
    /** @param {number} start @param {number} end @param {number} state @param {number} weight */
    const add = (start, end, state, weight) => {
      const [left, right] = [Math.max(0, (start - from) * scale), Math.min(width, (end - from) * scale)];
      const colour = this.colours[state];
      for (let pixel = Math.floor(left); pixel < right && weight > 0; pixel++) {
        const share = weight * (Math.min(right, pixel + 1) - Math.max(left, pixel));
        sums[4 * pixel] += share * colour[0];
        sums[4 * pixel + 1] += share * colour[1];
        sums[4 * pixel + 2] += share * colour[2];
        sums[4 * pixel + 3] += share;
      }
    };
    const until = run.exactUntil(high - 1);
    for (let rank = low; rank < high && from < until; rank++) {
      for (const span of run.spansWithin(rank, from, to))
        add(span.start, Math.min(span.end, until), span.state, this.strength(span) / (high - low));
    }
    if (run.overview && to > until) {
      const [{ rows, columns }, strength] = [run.overview, this.kinds ? Lanes.PALE : 1];
      const [row, length] = [Math.floor(low / rows.size), run.end / columns];
      for (let column = Math.floor(Math.max(from, until) / length); column < Math.min(columns, to / length); column++) {
        const { computing, state, other } = run.cell(row, column);
        const [start, end] = [Math.max(until, column * length), (column + 1) * length];
        add(start, end, Lanes.COMPUTE, strength * computing);
        add(start, end, state, strength * other);
      }
    }
    return sums;
  }

  /** Sets tall rows apart, and names the calls that there is room for. */
  drawRows() {
    const { pen, view, rowHeight } = this;
    for (let rank = view.first; rank < view.first + view.rows && rowHeight >= 6; rank++) {
      const gap = rowHeight >= 18 ? Math.round(rowHeight / 7) : 1;
      pen.fillStyle = this.paper;
      pen.fillRect(this.left, Math.round(this.y(rank) - rowHeight / 2), this.width, Math.floor(gap / 2));
      pen.fillRect(
        this.left,
        Math.round(this.y(rank) + rowHeight / 2) - Math.ceil(gap / 2),
        this.width,
        Math.ceil(gap / 2),
      );
      for (const span of rowHeight >= 14 ? run.spansWithin(rank, view.from, view.to) : []) {
        const [left, right] = [this.x(Math.max(span.start, view.from)), this.x(Math.min(span.end, view.to))];
        if (
          right - left > 30 &&
          span.state !== Lanes.COMPUTE &&
          this.strength(span) === 1 &&
          right - left > pen.measureText(span.op.kind.call).width + 10
        ) {
          const [red, green, blue] = this.colours[span.state];
          pen.fillStyle = 2 * red + 5 * green + blue < 1000 ? "#fff" : "#11161c";
          pen.fillText(span.op.kind.call, left + 5, this.y(rank) - (rowHeight >= 28 ? rowHeight / 5 : 0));
        }
      }
    }
  }

  /**
   * A line's ends, cut to the time in sight, since a canvas loses one whose ends are very far off.
   * @param {{start: number, from: number, end: number, to: number}} line
   */
  ends({ start, from, end, to }) {
    /** @param {number} time @param {number} rank */
    const point = (time, rank) => {
      const inside = clamp(time, this.view.from, this.view.to);
      return [this.x(inside), this.y(inside === time ? rank : from + ((to - from) * (inside - start)) / (end - start))];
    };
    return [...point(start, from), ...point(end, to)];
  }

  /** The corners of an arrow's head, with its point in the middle. @param {Arrow} arrow @param {number} size */
  head(arrow, size) {
    const [x0, y0, x1, y1] = this.ends(arrow);
    const [angle, x, y] = [Math.atan2(y1 - y0, x1 - x0), this.x(arrow.end), this.y(arrow.to)];
    /** @param {number} side */
    const barb = (side) => [x - size * Math.cos(angle + side), y - size * Math.sin(angle + side)];
    return arrow.end > this.view.to ? [] : [barb(-0.4), [x, y], barb(0.4)];
  }

  /** @param {{start: number, from: number, end: number, to: number}} line */
  line(line) {
    const [x0, y0, x1, y1] = this.ends(line);
    this.pen.moveTo(x0, y0);
    this.pen.lineTo(x1, y1);
  }

  drawArrows() {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = `${this.ink}${this.drawn.length > 150 ? "55" : "aa"}`;
    pen.lineWidth = 0.8;
    for (const arrow of this.drawn) {
      pen.beginPath();
      this.line(arrow);
      pen.stroke();
      pen.beginPath();
      for (const [x, y] of this.head(arrow, 6)) pen.lineTo(x, y);
      pen.fill();
    }
  }

  drawPath() {
    const { pen, view } = this;
    let travel = 0;
    pen.beginPath();
    run.path.slice(1).forEach((end, at) => {
      const start = run.path[at];
      if (end.time < view.from || start.time > view.to) return;
      this.line({ start: start.time, from: start.rank, end: end.time, to: end.rank });
      travel += Math.min(this.height, Math.abs(end.rank - start.rank) * this.rowHeight);
    });
    // A path that crosses the rows every few pixels would hide all else if it were drawn boldly.
    const cover = travel / (this.width * this.height);
    const isDense = cover > 0.05;
    pen.lineCap = "round";
    pen.strokeStyle = `${this.paper}cc`;
    pen.lineWidth = 4;
    if (!isDense) pen.stroke();
    pen.strokeStyle = this.ink;
    pen.lineWidth = isDense ? 1.2 : 2;
    pen.globalAlpha = isDense ? clamp(0.1 / cover, 0.2, 1) : 1;
    pen.stroke();
    pen.globalAlpha = 1;
  }

  /** Averaged cells look unlike exact ones, which must not be taken for a change in the run. */
  drawBorder() {
    const { pen } = this;
    const [right, bottom] = [this.left + this.width, this.top + this.height];
    const x = clamp(this.x(run.exactUntil(0)), this.left - 2, right + 2);
    const y = clamp(this.y(run.exactRanks - 0.5), this.top - 2, bottom + 2);
    if (x > right - 1 && y > bottom - 1) return;
    const label = "averaged outside the dashed line";
    const width = pen.measureText(label).width + 10;
    pen.fillStyle = `${this.paper}dd`;
    pen.fillRect(right - width, bottom - 16, width, 16);
    pen.fillStyle = pen.strokeStyle = this.ink;
    pen.fillText(label, right - width + 5, bottom - 8);
    pen.lineWidth = 1;
    pen.setLineDash([5, 4]);
    pen.strokeRect(0, 0, x < right - 1 ? x : right + 2, y < bottom - 1 ? y : bottom + 2);
    pen.setLineDash([]);
  }

  drawJobs() {
    const { pen } = this;
    run.jobs.forEach(([first, name], job) => {
      const [top, bottom] = [first, run.jobs[job + 1]?.[0] ?? run.ranks].map((rank) => this.y(rank - 0.5));
      if (bottom - top < 16) return;
      const [width, right] = [pen.measureText(name).width + 10, this.left + this.width];
      pen.fillStyle = this.ink;
      pen.fillRect(this.left, top, this.width, 1);
      pen.fillRect(right - width, top, width, 15);
      pen.fillStyle = this.paper;
      pen.fillText(name, right - width + 5, top + 8);
    });
  }

  drawMarks() {
    const { pen } = this;
    const size = clamp(this.rowHeight / 2, 4, 7);
    const held = styled("held");
    pen.strokeStyle = this.paper;
    pen.lineWidth = 1.2;
    for (const { rank, start: time, kind } of run.marks) {
      pen.fillStyle = kind === "refusal" ? held : this.ink;
      pen.beginPath();
      for (const [across, down] of [
        [0, -1],
        [1, 0],
        [0, 1],
        [-1, 0],
      ])
        pen.lineTo(this.x(time) + across * size, this.y(rank) + down * size);
      pen.closePath();
      pen.fill();
      pen.stroke();
    }
  }
}
