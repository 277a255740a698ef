//! The page's tables and charts in a browser.

use serde_json::json;

use super::{MARKUP, MODEL, assert_holds, assert_quiet, open, scratch, write_markup, write_trace};
use crate::common::Scratch;

#[test]
#[ignore = "needs Chromium"]
fn refusals_are_listed_in_words_and_lead_to_the_timeline() {
    let scratch = scratch();
    let mut browser = open(&scratch, "overtake.jsonl --no-curve", 0);
    let words = "From rank 0 to rank 1, 8 B with tag 7 (send 0:1 at overtake.jsonl:3) overtakes 8 KiB with tag 7 \
                 (isend 0:0 at overtake.jsonl:2). It is held, and matched ";
    let rows = browser.rows("#refusals");
    assert_eq!(rows.len(), 1);
    assert_holds(&rows[0], &[words]);
    browser.click("#refusals button");
    assert_holds(&browser.text("#selection"), &["refusal on rank 1", words]);
    browser.press("Escape r", 0);
    assert_holds(&browser.text("#selection"), &[words]);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn the_matrix_lists_its_top_pairs_and_tells_of_each_cell() {
    // The pairs are single ranks even where the matrix groups them.
    let scratch = Scratch::new();
    let messages = [(0, 1, 10), (0, 1, 10), (0, 1, 10), (299, 7, 970)].into_iter().flat_map(|(from, to, bytes)| {
        [json!({"rank": from, "op": "send", "to": to, "bytes": bytes}), json!({"rank": to, "op": "recv", "from": from})]
    });
    write_trace(&scratch, "pairs.jsonl", json!({"mpisim_trace": 1, "ranks": 300}), messages);
    let mut browser = open(&scratch, "pairs.jsonl --no-curve", 0);
    assert_eq!(browser.rows("#top-pairs"), ["rank 299|rank 7|970 B|1|97.0%", "rank 0|rank 1|30 B|3|3.0%"]);
    browser.evaluate("document.querySelector('#matrix-measure').focus()");
    browser.press("m", 0);
    assert_eq!(browser.rows("#top-pairs"), ["rank 0|rank 1|30 B|3|75.0%", "rank 299|rank 7|970 B|1|25.0%"]);

    browser.press("Tab Tab", 0);
    browser.point("#pairs", 0.0, 0.0);
    browser.press("ArrowUp", 0);
    assert_eq!(browser.text("#tip"), "ranks 0 to 2 → ranks 0 to 2\n30 B in 3 messages");
    let point = browser.point("#pairs", 0.5, 0.5);
    browser.hover(point);
    assert_holds(&browser.text("#tip"), &["0 B in 0 messages"]);
    browser.click("#top-pairs tr:last-child button");
    assert_holds(&browser.text("#rank"), &["Rank 299", "It sends 970 B in 1 message"]);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_column_of_several_ranks_gives_their_average() {
    // Of each two ranks, one waits 8 us for the other.
    let scratch = Scratch::new();
    let pair = |rank: u32| {
        let send = json!({"rank": rank, "op": "send", "to": rank + 1, "bytes": 1});
        [
            json!({"rank": rank, "op": "compute", "seconds": 8e-6}),
            send,
            json!({"rank": rank + 1, "op": "recv", "from": rank}),
        ]
    };
    write_trace(&scratch, "pairs.jsonl", json!({"mpisim_trace": 1, "ranks": 256}), (0..256).step_by(2).flat_map(pair));
    let mut browser = open(&scratch, &format!("pairs.jsonl {MODEL} --no-curve"), 0);
    assert_eq!(browser.text("#waiting h3"), "By rank, averaged over 2 at a time");
    browser.evaluate("document.querySelector('#waiting .columns').focus()");
    browser.press("ArrowRight ArrowRight", 0);
    assert_holds(&browser.text("#tip"), &["ranks 2 to 3, on average\nlate sender 46.2% · 4 us"]);
}

#[test]
#[ignore = "needs Chromium"]
fn a_faulty_page_keeps_its_text_as_text() {
    let scratch = Scratch::new();
    let mut browser = open(&scratch, write_markup(&scratch), 1);
    assert!(browser.text("header p").contains(MARKUP) && browser.text("#fault table").contains(MARKUP));
    browser.evaluate("document.querySelector('#lanes').focus()");
    browser.press("ArrowRight", 0);
    assert_holds(&browser.text("#selection"), &["rank 0: stuck", "<img src=y>"]);
    assert_eq!(browser.evaluate("document.images.length"), 0);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn each_tolerance_lies_on_the_latency_curve() {
    let scratch = scratch();
    let mut browser = open(&scratch, &format!("late.jsonl {MODEL}"), 0);
    // The curve is straight, from the chart's lower left corner to its upper right.
    assert_eq!(
        browser.evaluate("(it => [it.x, it.y, it.width, it.height])(document.querySelector('.plot path').getBBox())"),
        json!([0, 0, 100, 100])
    );
    let dots = "[...document.querySelectorAll('.plot circle')].map(it => [it.cx, it.cy].map(at => at.baseVal.valueInSpecifiedUnits))";
    let dots: Vec<[f64; 2]> = serde_json::from_value(browser.evaluate(dots)).unwrap();
    assert!(dots.len() == 3 && dots.is_sorted() && dots.iter().all(|[x, y]| (x + y - 100.0).abs() < 0.5), "{dots:?}");
    assert_holds(&browser.text(".plot"), &["+5%", "1.5 us", "6.5 us"]);
    assert_quiet(&mut browser);
}
