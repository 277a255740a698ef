//! What the page leads with: efficiencies, changes and sites.

use serde_json::json;

use super::{MARKUP, MODEL, assert_holds, assert_quiet, open, report, write_trace};
use crate::common::{Scratch, repository};

/// Rank 0 computes for 3 ms before each of two allreduces, and the other three for 1 ms. Then it sends to rank 1.
pub(super) fn write_uneven(scratch: &Scratch, function: &str) {
    let main = json!({"function": "main", "file": "src/main.cpp", "line": 7});
    let site =
        |line: u32| json!([{"function": function, "file": "src/a_solver_with_a_long_name.cpp", "line": line}, main]);
    let step = |rank: u32| {
        let work = json!({"rank": rank, "op": "compute", "seconds": if rank == 0 { 3e-3 } else { 1e-3 }, "site": 0});
        [work, json!({"rank": rank, "op": "allreduce", "bytes": 8, "site": 0})]
    };
    let message = [
        json!({"rank": 0, "op": "send", "to": 1, "tag": 5, "bytes": 8, "site": 1}),
        json!({"rank": 1, "op": "recv", "from": 0, "tag": 5, "site": 2}),
    ];
    let header = json!({"mpisim_trace": 1, "ranks": 4, "sites": [site(1042), site(1050), site(1052)]});
    write_trace(scratch, "uneven.jsonl", header, (0..4).chain(0..4).flat_map(step).chain(message));
}

#[test]
fn sites_and_efficiencies_come_first_and_agree_with_profile() {
    let scratch = Scratch::new();
    write_uneven(&scratch, "solve");
    let page = report(&scratch, &format!("uneven.jsonl {MODEL} --no-curve"), 0);
    let places =
        ["efficiency", "changes", "sites", "causes", "timeline"].map(|id| page.find(&format!("<section id=\"{id}\"")));
    assert!(places[0].is_some() && places.is_sorted(), "{places:?}");
    let profile = scratch.mpisim(&format!("profile uneven.jsonl {MODEL} --json")).exits(0).json();
    let fractions = ["parallel", "load_balance", "serialisation", "transfer"].map(|name| &profile["efficiency"][name]);
    for fraction in fractions.into_iter().chain([&profile["changes"][0]["gain"]]) {
        assert_holds(&page, &[&format!("<b>{:.1}%</b>", 100.0 * fraction.as_f64().unwrap())]);
    }
    assert!(!report(&scratch, &format!("'{}'", repository("traces/deadlock.jsonl")), 1).contains(r#"id="efficiency""#));
}

#[test]
#[ignore = "needs Chromium"]
fn waiting_is_listed_by_site_and_leads_to_the_timeline() {
    let scratch = Scratch::new();
    write_uneven(&scratch, "Foo<Bar>::run");
    let mut browser = open(&scratch, &format!("uneven.jsonl {MODEL} --no-curve"), 0);
    let site = "allreduce at a_solver_with_a_long_name.cpp:1042";
    assert_holds(&browser.rows("#efficiency")[1], &["load balance", "50.0%"]);
    assert_holds(
        &browser.rows("#sites")[0],
        &[site, "in Foo<Bar>::run", "due to the computation before allreduce", "|50.0%"],
    );
    assert_holds(&browser.rows("#causes")[0], &[site, "3 ms a rank on average, and 6 ms on rank 0"]);
    assert_holds(&browser.text("#changes"), &[&format!("balance the computation before {site}"), "--set "]);
    assert_holds(&browser.text("#path"), &["By site", &format!("computation before {site}")]);
    let point = browser.point("#sites tr", 0.5, 0.5);
    browser.hover(point);
    assert_holds(&browser.text("#tip"), &["\nsrc/main.cpp:7 in main\n", "late member"]);

    let picture = "document.querySelector('#lanes').toDataURL()";
    browser.click("#sites button");
    assert_holds(
        &browser.text("#selection"),
        &["collective", ".cpp:1042 in Foo<Bar>::run", "waits for rank 0 to enter"],
    );
    assert_holds(&browser.text("#stress"), &[site]);
    let stressed = browser.evaluate(picture);
    browser.click("#unstress");
    assert!(browser.text("#stress").is_empty() && browser.evaluate(picture) != stressed);
    browser.press("g 1 Enter z 0", 0);
    assert!((0..20).any(|_| {
        browser.press("m", 0);
        browser.text("#selection").contains("tag 5\nsend 0:4 at a_solver_with_a_long_name.cpp:1050 in Foo<Bar>::run")
    }));
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium"]
fn a_function_named_in_markup_stays_text() {
    let scratch = Scratch::new();
    write_uneven(&scratch, MARKUP);
    let mut browser = open(&scratch, "uneven.jsonl --no-curve", 0);
    browser.click("#causes button");
    for section in ["#sites", "#causes", "#changes", "#selection"] {
        assert_holds(&browser.text(section), &[MARKUP]);
    }
    assert_eq!(browser.evaluate("document.images.length"), 0);
    assert_quiet(&mut browser);
}

#[test]
#[ignore = "needs Chromium, libopen-trace-format2-10 and ../shared"]
fn the_rows_of_an_otf2_archive_differ() {
    let archive = repository("../shared/corpus/real/otf2/scorep-partdiff-16/traces.otf2");
    let mut browser = open(&Scratch::new(), &format!("'{archive}' --no-curve"), 0);
    let names = "[...document.querySelectorAll('#path .thirds > :last-child .name')].map(it => it.textContent)";
    let names: Vec<String> = serde_json::from_value(browser.evaluate(names)).unwrap();
    let distinct = std::collections::BTreeSet::from_iter(&names);
    assert!(names.len() > 2 && distinct.len() == names.len(), "{names:?}");
    assert!(names[0].starts_with("computation before ") && !names.concat().contains("traces.otf2"), "{names:?}");
    assert!(!browser.rows("#sites").is_empty());
    assert_quiet(&mut browser);
}
