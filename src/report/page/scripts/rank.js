// Tells of one rank: its time, its traffic and its chief peers.
/* global make, rankLink, readData, run, showBytes, showCount, showShare, showTime, tableRow */
/* exported rankCard */
"use strict";

/** @type {(rank: number) => HTMLElement[]} */
const rankCard = (() => {
  /**
   * For each of the first ranks: its nanoseconds by state, its traffic, how many peers it has, and the chief ones.
   * Traffic is the messages and bytes sent, and those received. A peer's ends with the picoseconds of waiting for it.
   * @type {{ranks: [number[], number[], number, [number, number[]][]][], is_partial: boolean}}
   */
  const { ranks, is_partial: isPartial } = readData("ranks-data");

  /** @param {number[]} times */
  function states(times) {
    const total = times.reduce((sum, time) => sum + time, 0);
    const parts = run.states
      .map(([key, label], at) => ({ key, label, time: times[at] }))
      .filter((it) => it.time > 1e-9 * total);
    const bar = parts.map(({ key, time }) => make("i", { class: key, style: `flex-basis:${(100 * time) / total}%` }));
    const legend = parts.map(({ key, label, time }) =>
      make("li", {}, make("i", { class: key }), `${label} ${showShare(time, total)} · ${showTime(time)}`),
    );
    return [make("span", { class: "track" }, ...bar), make("ul", { class: "legend" }, ...legend)];
  }

  /** @param {[number, number[]][]} peers */
  function table(peers) {
    /** @param {number} messages @param {number} bytes */
    const amount = (messages, bytes) =>
      messages > 0 ? `${showBytes(bytes)} in ${messages.toLocaleString("en")}` : "–";
    const rows = peers.map(([peer, [sent, sentBytes, got, gotBytes, waited]]) =>
      tableRow([
        rankLink(peer),
        amount(sent, sentBytes),
        amount(got, gotBytes),
        waited ? showTime(waited / 1000) : "–",
      ]),
    );
    const head = tableRow(["Peer", "Sent to it", "Received", "Waited for it"], "th");
    return make("div", { class: "scroll" }, make("table", { class: "figures" }, head, ...rows));
  }

  return (rank) => {
    const title = make("h3", {}, `Rank ${rank}, over the whole run`);
    if (rank >= ranks.length)
      return [title, make("p", {}, `The page holds this for ranks 0 to ${ranks.length - 1} only.`)];
    const [times, [sent, sentBytes, got, gotBytes], count, peers] = ranks[rank];
    const sends = `${showBytes(sentBytes)} in ${showCount(sent, "message")}`;
    const listed = peers.length < count ? `, of which the chief ${peers.length} are listed` : "";
    const bound = isPartial ? " The pairs are too many to count them all, so figures by peer are lower bounds." : "";
    const text = `It sends ${sends}, and receives ${showBytes(gotBytes)} in ${got.toLocaleString("en")}. It has ${showCount(count, "peer")}${listed}.${bound}`;
    return [title, ...states(times), make("p", {}, text), ...(count > 0 ? [table(peers)] : [])];
  };
})();
