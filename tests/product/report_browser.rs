//! report.html in Chromium.

use serde_json::{Value, json};

use crate::report_fixture::{spoil, with_fixture};
use crate::reports::simulated;
use crate::support::{Sandbox, find_program, has_python, require};

const SCRIPT_NAME: &str = "</title></script><script>console.error(1)</script><img src=x>";

fn has_browser() -> bool {
    require("chromium and poppler-utils", find_program("chromium").and(find_program("pdftotext")).is_some())
        && has_python("playwright")
}

fn browse(sandbox: &Sandbox, page_and_uses: &str) -> Value {
    let arguments = format!("{} {page_and_uses}", find_program("chromium").unwrap().display());
    sandbox.python(include_str!("../programs/use_report.py"), &arguments)
}

#[test]
fn the_report_works_on_a_phone_in_the_dark_on_paper_and_after_going_back() {
    if !has_browser() {
        return;
    }
    let sandbox = Sandbox::new();
    let sweep = r#"
        warmup = "1s"
        duration = "2s"
        world.size = 1500
        movement = { model = "waypoint", speed = 30 }
        sweep = { peers = [20, 100, 9], network.uplink = ["1Mbit/s", "unlimited", "256kbit/s"] }"#;
    sandbox.write("moving.toml", format!("name = {SCRIPT_NAME:?}\n{sweep}"));
    sandbox.exits(0, "run moving.toml --engine sim --out out");
    let thrice = |values: [&'static str; 3]| values.map(|value| [value; 3]).concat();
    let theme = |is_dark: bool| json!({ "is_dark": [is_dark, is_dark], "node_shows": true });
    let expected = json!({
        "controls": {
            "name": SCRIPT_NAME,
            "rising": thrice(["9", "20", "100"]),
            "falling": thrice(["100", "20", "9"]),
            "uplinks": thrice(["256kbit/s", "1Mbit/s", "unlimited"]),
            "details": [2, 0],
            "playing": { "moved": true, "stopped": true },
            "scrubbed_back": true,
        },
        "back": { "place": true, "world": true, "columns": true },
        "phone": {
            "answer_on_first_screen": true,
            "type_is_12_px": true,
            "label_beside_number": true,
            "label_stays": true,
            "says_it_scrolls": true,
            "overflows": false,
        },
        "colours": {
            "light, forced none": theme(false),
            "light, forced active": theme(false),
            "dark, forced none": theme(true),
            "dark, forced active": theme(true),
        },
        "paper": { "has_much": true, "lacks": [] },
        "forbidden": true,
        "complaints": [],
    });
    assert_eq!(browse(&sandbox, "out/report.html controls back phone colours paper forbidden"), expected);
}

#[test]
fn a_table_keeps_its_headings_its_focus_and_its_notes_in_view_on_a_phone() {
    if !has_browser() {
        return;
    }
    let sandbox = simulated(
        "scheme = 'server'\nserver.cost_per_datagram = '700us'\nsweep = { peers = [10, 20, 60], seed = [1, 2, 3, 4] }",
    );
    let expected = json!({ "headings_stay": true, "hidden_when_focused": [], "note_fits": true });
    assert_eq!(browse(&sandbox, "out/report.html table"), json!({ "table": expected, "complaints": [] }));
}

#[test]
fn a_report_with_failed_harness_limited_and_unfinished_points_says_so_on_its_first_screen() {
    if !has_browser() {
        return;
    }
    let sandbox = with_fixture();
    sandbox.exits(0, "report old");
    assert_eq!(browse(&sandbox, "old/report.html health")["health"]["texts"][1], "Health: sound");

    spoil(&sandbox);
    sandbox.edit_json("old/manifest.json", |it| it["finished"] = Value::Null);
    sandbox.exits(0, "report old");
    let seen = browse(&sandbox, "old/report.html health phone");
    let texts = &seen["health"]["texts"];
    assert_eq!(texts[1], "Health: use with care");
    assert_eq!(texts[2], "Use with care: a check fails, on results and dropped datagrams.");
    let faults =
        "1 point failed. 1 point measured the harness more than the scheme. The sweep has not finished.";
    assert!(texts[3].as_str().unwrap().contains(faults), "{seen}");
    assert_eq!(seen["health"]["statuses"], json!(["harness-limited", "failed", "ok"]));
    assert_eq!([&seen["health"]["dead_links"], &seen["complaints"]], [&json!([]); 2]);
    assert_eq!(seen["phone"]["answer_on_first_screen"], true);
}
