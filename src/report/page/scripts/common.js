// What the page's charts share: units, colours, canvases and elements.
/* exported ARROW_KEYS, clamp, element, firstWhere, make, prepare, rankLink, readData, rgb, roundStep */
/* exported showBytes, showCount, showShare, showTime, styled, tableRow, whenRestyled */
"use strict";

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks #${id}`);
  return found;
}

/** @param {string} id */
function readData(id) {
  return JSON.parse(element(id, HTMLScriptElement).text);
}

/** @param {string} name a custom property of the style sheet */
function styled(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** The red, green and blue of such a property. @param {string} name */
function rgb(name) {
  const colour = styled(name);
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/**
 * The position from which on something holds of a list's items.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => boolean} holds
 */
function firstWhere(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {number} value @param {number} least @param {number} most */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}

/** The first of 1, 2, 5, 10, 20 and so on, at any scale, that is at least this. @param {number} least */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
}

/** @param {number} value @param {number} step @param {string[]} units @param {number} digits */
function withUnit(value, step, units, digits) {
  let unit = 0;
  for (; value >= step && unit + 1 < units.length; unit++) value /= step;
  return `${Number(value.toPrecision(digits))} ${units[unit]}`;
}

/** @param {number} ns */
function showTime(ns, digits = 4) {
  return withUnit(ns, 1000, ["ns", "us", "ms", "s"], digits);
}

/** @param {number} bytes */
function showBytes(bytes) {
  return withUnit(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"], 4);
}

/** @param {number} part @param {number} whole */
function showShare(part, whole) {
  const share = whole > 0 ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** @param {number} count @param {string} noun */
function showCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Clears a canvas and gives it this height, with one of its pixels for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
function prepare(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/** Has a canvas drawn again when the page's width or colours change. @param {() => void} draw */
function whenRestyled(draw) {
  addEventListener("resize", draw);
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", draw);
}

/**
 * A new element. A string among its children is text, whatever it holds.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
function make(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {(Node | string)[]} cells */
function tableRow(cells, tag = "td") {
  return make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
}

/** A button that leads to a rank in the timeline. @param {number} rank */
function rankLink(rank) {
  return make("button", { class: "link", "data-rank": String(rank) }, `rank ${rank}`);
}

/** The steps right and down that each arrow key stands for. @type {Record<string, [number, number] | undefined>} */
const ARROW_KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
