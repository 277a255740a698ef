//! The page's colours, and its layout on a narrow screen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::chromium::Chromium;
use super::lead::write_uneven;
use super::{assert_holds, assert_quiet, open, report, scratch};

/// A run with most states and most parts of a path.
const VARIED: &str = "halo.jsonl --platform ethernet --noise 50% --jitter 3us";

/// Red, green and blue, from a colour as a browser computes it.
fn channels(colour: &Value) -> [f64; 3] {
    let numbers = colour.as_str().unwrap().split(['(', ',', ')']).filter_map(|number| number.trim().parse().ok());
    numbers.take(3).collect::<Vec<f64>>().try_into().unwrap()
}

/// As WCAG defines it.
fn luminance(colour: [f64; 3]) -> f64 {
    let linear =
        colour.map(|it| it / 255.0).map(|it| if it <= 0.04045 { it / 12.92 } else { ((it + 0.055) / 1.055).powf(2.4) });
    0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
}

fn style(browser: &mut Chromium, selector: &str, property: &str) -> [f64; 3] {
    channels(&browser.evaluate(&format!("getComputedStyle(document.querySelector('{selector}')).{property}")))
}

#[test]
#[ignore = "needs Chromium"]
fn each_colour_has_one_meaning() {
    let scratch = scratch();
    let mut browser = open(&scratch, &format!("{VARIED} --no-curve"), 0);
    let states = "compute overhead sleep late_sender late_receiver held transfer collective one_sided stuck";
    let classes = format!("{states} latency bandwidth contention delay amount");
    browser.evaluate(&format!(
        "document.body.append(...'{classes}'.split(' ').map(className => Object.assign(document.createElement('i'), {{className}})))"
    ));
    for scheme in ["light", "dark"] {
        browser.prefer(scheme);
        let colours: BTreeMap<&str, [f64; 3]> = classes
            .split(' ')
            .map(|it| (it, style(&mut browser, &format!("body > .{it}"), "backgroundColor")))
            .collect();
        for (one, colour) in &colours {
            for (other, other_colour) in colours.iter().filter(|other| other.0 > one) {
                let distance: f64 = colour.iter().zip(other_colour).map(|(one, other)| (one - other).abs()).sum();
                assert!(distance >= 70.0, "{one} and {other} look alike in the {scheme} theme");
            }
        }
        // What is no kind of time has none of their colours.
        for bar in ["#links .track i", "#sizes .legend i"] {
            let colour = style(&mut browser, bar, "backgroundColor");
            assert!(
                colour == colours["amount"] || colours.values().all(|other| *other != colour),
                "{bar} is {colour:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_and_its_canvases_follow_the_theme() {
    let scratch = scratch();
    let mut browser = open(&scratch, &format!("{VARIED} --no-curve"), 0);
    let mut pictures = Vec::new();
    for (scheme, is_dark) in [("light", false), ("dark", true)] {
        browser.prefer(scheme);
        let paper = luminance(style(&mut browser, "section", "backgroundColor"));
        assert_eq!(paper < 0.1, is_dark);
        for text in ["h2", "section > p", ".link", "kbd", "#reset"] {
            let ink = luminance(style(&mut browser, text, "color"));
            assert!((paper.max(ink) + 0.05) / (paper.min(ink) + 0.05) >= 4.5, "{text} is faint in the {scheme} theme");
        }
        pictures.push(browser.evaluate("[...document.querySelectorAll('canvas')].map(it => it.toDataURL())"));
    }
    assert!(pictures[0][0] != pictures[1][0] && pictures[0][1] != pictures[1][1]);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn nothing_is_cut_off_at_400_pixels() {
    let (scratch, mut browser) = (scratch(), Chromium::start());
    scratch.write("a-halo-exchange-with-a-long-name.jsonl", scratch.read("halo.jsonl"));
    browser.be_a_phone(400);
    let long = "a-halo-exchange-with-a-long-name.jsonl --platform ethernet --noise 50%";
    write_uneven(&scratch, "a_namespace::AClassTemplate<double,std::allocator<double>>::and_its_method");
    let pages = [
        (long, 0, "name.jsonl:"),
        ("uneven.jsonl --no-curve", 0, "name.cpp:1042"),
        ("overtake.jsonl", 0, "overtake.jsonl:3"),
        ("deadlock.jsonl", 1, "deadlock.jsonl:2"),
    ];
    for (arguments, code, line) in pages {
        report(&scratch, arguments, code);
        browser.open(&scratch.path("page.html"));
        let point = browser.point("#lanes", 0.5, 0.5);
        browser.tap(point);
        assert_holds(&browser.text("#rank"), &["over the whole run"]);
        assert_holds(browser.evaluate("document.body.innerText").as_str().unwrap(), &[line]);
        assert_eq!(browser.evaluate("[innerWidth, document.documentElement.scrollWidth]"), json!([400, 400]));
        let cut = "[...document.querySelectorAll('section, .rows .name, td, .scroll, .tiles div')]\
                   .filter(it => it.scrollWidth > it.clientWidth + 1).map(it => it.innerText)";
        assert_eq!(browser.evaluate(cut), json!([]), "{arguments}");
    }
    assert_quiet(&mut browser);
}
