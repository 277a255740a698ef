// Has the pointer, the keys and the page's buttons work the timeline.
/* global ARROW_KEYS, describe, element, picking, run, selection, showTip, sight, whenRestyled */
"use strict";

(() => {
  const { canvas } = sight;
  const rankField = element("go-rank", HTMLInputElement);
  /** How many pixels from an arrow still count as on it, and how many make a press a drag. */
  const [MOUSE_REACH, FINGER_REACH] = [3, 8];

  /** Where in the window the mouse is, while it is over the canvas. @type {{x: number, y: number} | undefined} */
  let pointer;
  /** @type {{x: number, y: number, base: View, reach: number, hasMoved: boolean} | undefined} */
  let grip;

  /** A point of the window, as one of the canvas. @param {{x: number, y: number}} point */
  function within({ x, y }) {
    const edges = canvas.getBoundingClientRect();
    return { x: x - edges.x, y: y - edges.y };
  }

  /** Outlines and describes what is under the mouse. */
  function hover() {
    const point = pointer && !grip?.hasMoved ? within(pointer) : undefined;
    const item = point && picking.at(sight.lanes(), point.x, point.y, MOUSE_REACH);
    element("hovered", SVGPathElement).setAttribute("d", picking.outline(sight.lanes(), item));
    showTip(item && describe(item), pointer);
  }

  canvas.addEventListener("drawn", () => {
    const { left, top } = sight.lanes();
    element("highlights", SVGGElement).style.clipPath = `inset(${top - 2}px 0 0 ${left - 2}px) view-box`;
    if (pointer) hover();
  });
  document.addEventListener("scroll", () => pointer && hover());

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const reach = event.pointerType === "touch" ? FINGER_REACH : MOUSE_REACH;
    grip = { x: event.clientX, y: event.clientY, base: sight.view(), reach, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", ({ clientX: x, clientY: y, pointerType }) => {
    if (grip && (grip.hasMoved ||= Math.hypot(grip.x - x, grip.y - y) > grip.reach)) {
      const { width, height } = sight.lanes();
      // A finger that goes up or down scrolls the page.
      sight.pan(grip.base, (grip.x - x) / width, pointerType === "touch" ? 0 : (grip.y - y) / height);
    }
    pointer = pointerType === "touch" ? undefined : { x, y };
    hover();
  });
  canvas.addEventListener("pointerup", () => {
    if (grip && !grip.hasMoved) selection.pick(within(grip).x, within(grip).y, grip.reach);
    grip = undefined;
  });
  canvas.addEventListener("pointercancel", () => (grip = undefined));
  canvas.addEventListener("pointerleave", () => {
    pointer = undefined;
    hover();
  });
  canvas.addEventListener("dblclick", sight.reset);

  /** A wheel alone scrolls the page. A pinch on a touchpad comes as one with Ctrl. @param {WheelEvent} event */
  function turnWheel(event) {
    const [lanes, pixels] = [sight.lanes(), event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30];
    // With Shift, some browsers report the wheel as a sideways one.
    const factor = Math.exp(((event.deltaY || event.deltaX) * pixels) / 300);
    if (event.shiftKey) sight.zoomRanks(factor, (event.offsetY - lanes.top) / lanes.height);
    else if (event.ctrlKey || event.metaKey) sight.zoomTime(factor, (event.offsetX - lanes.left) / lanes.width);
    else if (Math.abs(event.deltaX) > 2 * Math.abs(event.deltaY))
      sight.pan(sight.view(), (event.deltaX * pixels) / lanes.width, 0);
    else return;
    event.preventDefault();
  }
  canvas.addEventListener("wheel", turnWheel, { passive: false });

  /** Zooms about the selection if that is in sight, or else about the middle. @param {number} factor */
  function zoomTime(factor) {
    const [item, { from, to }] = [selection.item(), sight.view()];
    const across = item ? ((item.start + item.end) / 2 - from) / (to - from) : -1;
    sight.zoomTime(factor, across >= 0 && across <= 1 ? across : 0.5);
  }

  /** Zooms about the selected rank if that is in sight, or else about the first. @param {number} factor */
  function zoomRanks(factor) {
    const [{ rank = -1 }, { first, rows }] = [sight.stress, sight.view()];
    sight.zoomRanks(factor, sight.hasRank(rank) ? (rank + 0.5 - first) / rows : 0);
  }

  /** @type {[key: string, act: () => void, button?: string][]} */
  const actions = [
    ["+", () => zoomTime(0.5), "time-in"],
    ["=", () => zoomTime(0.5)],
    ["-", () => zoomTime(2), "time-out"],
    ["]", () => zoomRanks(0.5), "ranks-in"],
    ["[", () => zoomRanks(2), "ranks-out"],
    ["0", sight.reset, "reset"],
    ["ArrowLeft", () => selection.stepAlong(-1), "previous"],
    ["ArrowRight", () => selection.stepAlong(1), "next"],
    ["ArrowUp", () => selection.stepAcross(-1)],
    ["ArrowDown", () => selection.stepAcross(1)],
    ["m", () => selection.stepMessage(1)],
    ["M", () => selection.stepMessage(-1)],
    ["r", () => selection.stepMark(1)],
    ["R", () => selection.stepMark(-1)],
    ["w", selection.follow, "follow"],
    ["z", selection.fit, "fit"],
    ["g", () => rankField.select()],
    ["Escape", selection.clear, "clear"],
  ];
  for (const [, act, button] of actions) if (button) element(button, HTMLButtonElement).addEventListener("click", act);
  element("timeline", HTMLElement).addEventListener("keydown", (event) => {
    const [step, action] = [ARROW_KEYS[event.key], actions.find(([key]) => key === event.key)];
    // Some keyboards need AltGr for brackets, which can come as Ctrl with Alt.
    const isBrowsers = event.metaKey || (event.ctrlKey && !event.altKey) || (step && event.altKey);
    if (!action || isBrowsers || event.target === rankField || (step && event.target !== canvas)) return;
    if (step && event.shiftKey) sight.pan(sight.view(), step[0] / 4, step[1] / 2);
    else action[1]();
    event.preventDefault();
  });

  /** Hands the keys to the timeline, and scrolls to it. */
  function attend() {
    canvas.focus({ preventScroll: true });
    const { top, bottom } = canvas.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight - 200) element("timeline", HTMLElement).scrollIntoView();
  }

  element("go", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    selection.goTo(rankField.valueAsNumber);
    attend();
  });

  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    const { rank, site, refusal } = target.dataset;
    if (rank) selection.goTo(Number(rank));
    else if (site) selection.showSite(Number(site), target.textContent ?? "");
    else if (refusal) {
      const mark = run.marks.filter(({ kind }) => kind === "refusal").at(Number(refusal));
      if (mark) sight.near(mark.rank);
      selection.move(mark);
    } else return;
    attend();
  });

  element("unstress", HTMLButtonElement).addEventListener("click", selection.unstress);
  whenRestyled(() => sight.show());
})();
