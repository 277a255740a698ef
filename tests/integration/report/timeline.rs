//! The page's timeline in a browser, under a mouse, keys and a finger.

use serde_json::json;

use super::chromium::{CTRL, Chromium, SHIFT};
use super::{MODEL, assert_holds, assert_quiet, large_report, open, scratch, write_trace};
use crate::common::Scratch;

const WAIT: &str =
    "rank 1: late sender\nrecv 1:0 at late.jsonl:4\nwaits for rank 0: send 0:1 at late.jsonl:3\n5 us, from 0 ns";
const MESSAGE: &str = "11 B from rank 0 to rank 1, tag 0\nsend 0:1 at late.jsonl:3\n\
                       sent at 5 us, arrives at 6.1 us\ntakes 1.1 us, eagerly";

fn late_sender() -> (Scratch, Chromium) {
    let scratch = scratch();
    let browser = open(&scratch, &format!("late.jsonl {MODEL} --no-curve"), 0);
    (scratch, browser)
}

/// The point of the window that shows a time on a rank's row.
fn point_at(browser: &mut Chromium, ns: f64, rank: f64) -> (f64, f64) {
    let (left, top) = browser.point("#lanes", 0.0, 0.0);
    let within = browser.evaluate(&format!("[sight.lanes().x({ns}), sight.lanes().y({rank})]"));
    (left + within[0].as_f64().unwrap(), top + within[1].as_f64().unwrap())
}

/// The middle of a highlight, in the window.
fn middle_of(browser: &mut Chromium, id: &str) -> (f64, f64) {
    let edges = browser.evaluate(&format!("document.getElementById('{id}').getBoundingClientRect().toJSON()"));
    let middle = |one: &str, other: &str| (edges[one].as_f64().unwrap() + edges[other].as_f64().unwrap()) / 2.0;
    (middle("left", "right"), middle("top", "bottom"))
}

fn is_near(one: (f64, f64), other: (f64, f64)) -> bool {
    (one.0 - other.0).hypot(one.1 - other.1) < 3.0
}

#[test]
#[ignore = "needs Chromium"]
fn it_zooms_pans_and_tells_what_is_under_the_pointer() {
    let (_scratch, mut browser) = late_sender();
    let picture = |browser: &mut Chromium| browser.evaluate("document.querySelector('#lanes').toDataURL()");
    let (whole, view) = (picture(&mut browser), browser.text("#view"));
    assert_eq!(view, "0 ns to 6.21 us, ranks 0 to 1.");

    let point = browser.point("#lanes", 0.5, 0.8);
    browser.hover(point);
    assert_eq!(browser.text("#tip"), WAIT);
    browser.wheel(point, -300, CTRL);
    let zoomed = browser.text("#view");
    assert!(zoomed.starts_with("1.9") && picture(&mut browser) != whole, "{zoomed}");
    browser.drag(point, (point.0 - 600.0, point.1));
    assert!(browser.text("#view").starts_with("3.0"), "{}", browser.text("#view"));
    assert_eq!(browser.text("#selection"), "", "a drag selects nothing");
    browser.click("#reset");
    assert!(browser.text("#view") == view && picture(&mut browser) == whole);
    browser.click("#show-path");
    assert!(picture(&mut browser) != whole);
    assert_quiet(&mut browser);

    browser.evaluate("console.error('planted')");
    assert_eq!(browser.complaints.len(), 1);
}

#[test]
#[ignore = "needs Chromium"]
fn a_hover_describes_and_highlights_the_nearest_arrow() {
    // A send takes 100 ns of a run of 100 us, so the arrows are about a pixel apart.
    let scratch = Scratch::new();
    let sends = (0..8).map(|tag| json!({"rank": 0, "op": "send", "to": 1, "tag": tag, "bytes": 1}));
    let receives = (0..8).map(|tag| json!({"rank": 1, "op": "recv", "from": 0, "tag": tag}));
    let work = json!({"rank": 0, "op": "compute", "seconds": 50e-6});
    let operations = [work.clone()].into_iter().chain(sends).chain([work]).chain(receives);
    write_trace(&scratch, "burst.jsonl", json!({"mpisim_trace": 1, "ranks": 2}), operations);
    let mut browser = open(&scratch, &format!("burst.jsonl {MODEL} --no-curve"), 0);

    let mut reached = 0.0;
    for tag in 0..8 {
        let point = point_at(&mut browser, 50_550.0 + 100.0 * f64::from(tag), 0.5);
        browser.hover(point);
        assert_holds(&browser.text("#tip"), &[&format!("1 B from rank 0 to rank 1, tag {tag}\n")]);
        let highlight = middle_of(&mut browser, "hovered");
        assert!(is_near(highlight, point) && highlight.0 > reached, "{highlight:?} for {point:?}");
        reached = highlight.0;
    }
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn the_tooltip_follows_a_zoom_by_key() {
    let (_scratch, mut browser) = late_sender();
    browser.evaluate("document.querySelector('#lanes').focus()");
    let point = point_at(&mut browser, 5900.0, 1.3);
    browser.hover(point);
    assert_holds(&browser.text("#tip"), &["rank 1: transfer"]);
    browser.press("+", 0);
    assert_eq!(browser.text("#tip"), WAIT);
    browser.hover((1.0, 1.0));
    assert_eq!(browser.text("#tip"), "");
}

#[test]
#[ignore = "needs Chromium"]
fn keys_select_states_and_messages_under_a_visible_focus() {
    let (_scratch, mut browser) = late_sender();
    assert_holds(&browser.text("#keys"), &["select", "next, previous message", "go to a rank"]);
    let is_reached = |browser: &mut Chromium| browser.evaluate("document.activeElement.id") == "lanes";
    assert!((0..40).any(|_| {
        browser.press("Tab", 0);
        is_reached(&mut browser)
    }));
    let outline = "(it => `${it.outlineStyle} ${it.outlineWidth}`)(getComputedStyle(document.activeElement))";
    assert_eq!(browser.evaluate(outline), "solid 2px");

    let computing = "rank 0: compute\ncompute 0:0 at late.jsonl:2\n5 us, from 0 ns";
    let steps = [("ArrowRight", computing), ("ArrowDown", WAIT), ("w", computing), ("ArrowDown m", MESSAGE)];
    for (keys, selected) in steps {
        browser.press(keys, 0);
        assert_eq!(browser.text("#selection"), selected, "after {keys}");
    }
    let arrow = point_at(&mut browser, 5550.0, 0.5);
    assert!(is_near(middle_of(&mut browser, "selected"), arrow));

    browser.press("z", 0);
    assert_eq!(browser.text("#view"), "2.91 us to 6.21 us, ranks 0 to 1.");
    browser.press("ArrowLeft", SHIFT);
    assert_eq!(browser.text("#view"), "2.085 us to 5.385 us, ranks 0 to 1.");
    browser.press("Escape", 0);
    assert_eq!(browser.text("#selection"), "");
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_tap_selects_and_brings_up_tooltips() {
    let (_scratch, mut browser) = late_sender();
    browser.be_a_phone(400);
    for (ns, rank, selected) in [(2000.0, 1.0, WAIT), (5650.0, 0.5, MESSAGE)] {
        let point = point_at(&mut browser, ns, rank);
        browser.tap(point);
        assert_eq!(browser.text("#selection"), selected);
    }
    for (selector, text) in [("#links [data-tip]", "11 B in 1 message"), ("#pairs", "rank 0 → rank 1")] {
        let point = browser.point(selector, 0.7, 0.3);
        browser.tap(point);
        browser.wait_for(&format!(
            "(tip => !tip.hidden && tip.textContent.includes('{text}'))(document.querySelector('#tip'))"
        ));
    }
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn the_wheel_scrolls_the_page_past_it() {
    let scratch = scratch();
    let mut browser = open(&scratch, "halo.jsonl --no-curve", 0);
    browser.click("#time-in");
    let view = browser.text("#view");
    for (pixels, comparison) in [(60, ">"), (-60, "<")] {
        let (point, before) = (browser.point("#lanes", 0.5, 0.5), browser.evaluate("scrollY"));
        browser.wheel(point, pixels, 0);
        browser.wait_for(&format!("scrollY {comparison} {before}"));
        assert_eq!(browser.text("#view"), view);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_wait_in_a_collective_names_the_last_rank_to_enter() {
    let scratch = Scratch::new();
    let work = json!({"rank": 2, "op": "compute", "seconds": 50e-6});
    let barriers = (0..4).map(|rank| json!({"rank": rank, "op": "barrier"}));
    write_trace(&scratch, "barrier.jsonl", json!({"mpisim_trace": 1, "ranks": 4}), [work].into_iter().chain(barriers));
    let mut browser = open(&scratch, &format!("barrier.jsonl {MODEL} --no-curve"), 0);
    let point = point_at(&mut browser, 30_000.0, 1.0);
    browser.drag(point, point);
    assert_holds(&browser.text("#selection"), &["waits for rank 2 to enter: barrier 2:1 at barrier.jsonl:5"]);
    browser.click("#follow");
    assert_holds(&browser.text("#selection"), &["rank 2: compute"]);
}

#[test]
#[ignore = "needs Chromium"]
fn one_of_thousands_of_ranks_can_be_found_and_read() {
    // In each of 20 rounds, every rank sends 100 bytes to the next. Rank 1999 starts late.
    let scratch = Scratch::new();
    let round = |rank: u32| {
        let send = json!({"rank": rank, "op": "send", "to": (rank + 1) % 4096, "bytes": 100});
        [send, json!({"rank": rank, "op": "recv", "from": (rank + 4095) % 4096})]
    };
    let rounds = (0..4096).flat_map(|rank| (0..20).flat_map(move |_| round(rank)));
    let late = json!({"rank": 1999, "op": "compute", "seconds": 10e-6});
    write_trace(&scratch, "ring.jsonl", json!({"mpisim_trace": 1, "ranks": 4096}), [late].into_iter().chain(rounds));
    let mut browser = open(&scratch, &format!("ring.jsonl {MODEL} --no-curve"), 0);

    assert_holds(&browser.text("#view"), &["4095. 81,920 messages here: zoom in on ranks"]);
    browser.click("#time-in");
    assert_holds(&browser.text("#view"), &["At least "]);
    browser.press("0 g 2 0 0 0 Enter", 0);
    assert_holds(&browser.text("#view"), &["ranks 1984 to 2015."]);
    assert_holds(&browser.text("#selection"), &["rank 2000: late sender", "waits for rank 1999: send 1999:1"]);
    let traffic = "It sends 1.953 KiB in 20 messages, and receives 1.953 KiB in 20. It has 2 peers.";
    assert_holds(&browser.text("#rank"), &["Rank 2000", traffic, "late sender"]);
    let peers = browser.rows("#rank");
    assert!(peers[0].starts_with("rank 1999|–|1.953 KiB in 20|") && peers[0].ends_with(" us"), "{peers:?}");
    assert_eq!(peers[1..], ["rank 2001|1.953 KiB in 20|–|–"]);
    browser.click("#rank button");
    assert_holds(&browser.text("#rank"), &["Rank 1999", "compute"]);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn too_many_arrows_on_few_ranks_call_for_a_zoom_in_time() {
    let scratch = Scratch::new();
    scratch.mpisim("generate ring --ranks 4 --iterations 400 -o ring.jsonl").exits(0);
    let messages = scratch.mpisim("run ring.jsonl --json").json()["p2p_messages"].take();
    assert_eq!(messages, 1600);
    let mut browser = open(&scratch, "ring.jsonl --no-curve", 0);
    assert_holds(&browser.text("#view"), &["1,600 messages here: zoom in on time"]);
    browser.click("#time-in");
    assert!(browser.text("#view").ends_with("ranks 0 to 3."));
}

#[test]
#[ignore = "needs Chromium"]
fn what_is_averaged_says_so() {
    let (scratch, mut browser) = (Scratch::new(), Chromium::start());
    large_report(&scratch);
    browser.open(&scratch.path("page.html"));
    let point = browser.point("#lanes", 0.5, 0.95);
    browser.hover(point);
    assert_holds(&browser.text("#tip"), &["averaged"]);
    browser.click("#ranks-in");
    assert_holds(&browser.text("#view"), &["ranks 0 to 2499."]);
    browser.press("g 4 5 0 0 Enter", 0);
    let first = browser.text("#selection");
    assert_holds(&first, &["ranks 4500 to 4519", "averaged"]);
    assert_holds(&browser.text("#rank"), &["ranks 0 to 4095 only"]);
    browser.press("ArrowRight", 0);
    assert_ne!(browser.text("#selection"), first);
    assert_quiet(&mut browser);
}
