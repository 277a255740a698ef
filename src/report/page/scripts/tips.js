// The tooltip, and the bars that have one. A pointer, a tap or the arrow keys bring it up.
/* global ARROW_KEYS, clamp, element */
/* exported showTip */
"use strict";

/** Shows text beside a point of the window or, without any, hides it. @param {string} [text] */
function showTip(text, { x, y } = { x: 0, y: 0 }) {
  const tip = element("tip", HTMLElement);
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const { clientWidth, clientHeight } = document.documentElement;
  tip.style.left = `${clamp(x + 14, 8, clientWidth - tip.offsetWidth - 8)}px`;
  tip.style.top = `${y + 16 + tip.offsetHeight < clientHeight ? y + 16 : y - tip.offsetHeight - 10}px`;
}

(() => {
  /** @param {MouseEvent} event */
  function point({ target, clientX: x, clientY: y }) {
    if (target instanceof Element && !(target instanceof HTMLCanvasElement)) {
      showTip(target.closest("[data-tip]")?.getAttribute("data-tip") ?? undefined, { x, y });
    }
  }
  document.addEventListener("pointermove", point);
  // A click by key has no point.
  document.addEventListener("click", (event) => event.detail > 0 && point(event), { capture: true });

  /** The bar that the keys have come to. @type {Element | undefined} */
  let current;

  /** @param {Element} [bar] */
  function tell(bar) {
    current?.classList.remove("current");
    current = bar;
    if (!bar) return showTip();
    bar.classList.add("current");
    const { x, width, bottom } = bar.getBoundingClientRect();
    showTip(bar.getAttribute("data-tip") ?? undefined, { x: x + width / 2, y: bottom - 10 });
  }
  document.addEventListener("scroll", () => tell(current));

  for (const chart of document.querySelectorAll("[tabindex]:has(> [data-tip])")) {
    if (!(chart instanceof HTMLElement)) continue;
    const bars = [...chart.querySelectorAll("[data-tip]")];
    chart.addEventListener("blur", () => tell());
    chart.addEventListener("keydown", (event) => {
      const step = ARROW_KEYS[event.key];
      if (event.key === "Escape") tell();
      if (!step || event.target !== chart || event.altKey || event.metaKey) return;
      const bar = bars[clamp(current ? bars.indexOf(current) + step[0] + step[1] : 0, 0, bars.length - 1)];
      bar.scrollIntoView({ block: "nearest" });
      tell(bar);
      event.preventDefault();
    });
  }
})();
