//! A live result folder of format 1, which every release must read, and what becomes of it when damaged.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::reports::{assert_shows, files};
use crate::support::Sandbox;

/// A sandbox with a copy of the stored folder of format 1, as `old`.
pub fn with_fixture() -> Sandbox {
    let sandbox = Sandbox::new();
    for (path, bytes) in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1")) {
        sandbox.write(&format!("old/{}", path.display()), bytes);
    }
    sandbox
}

#[test]
fn a_folder_of_format_1_is_read_by_report_export_and_compare() {
    let sandbox = with_fixture();
    let stored = sandbox.table("old/summary.csv");
    assert!(sandbox.exits(0, "report old").stderr.is_empty());
    sandbox.exits(0, "export old -o old.csv");
    sandbox.exits(0, "export old -o old.xlsx");
    sandbox.exits(2, "export old -o old.ods");
    sandbox.exits(2, "export old -o nowhere/old.csv");
    sandbox.exits(2, "export old -o old/summary.csv --decimal-comma");
    sandbox.exits(0, "compare old old --tolerance-pct 0");
    for table in [sandbox.table("old/summary.csv"), sandbox.table("old.csv")] {
        assert_eq!(table.len(), stored.len());
        // A later release may add columns.
        for (now, then) in table.iter().zip(&stored) {
            then.iter()
                .filter(|(name, _)| *name != "note")
                .for_each(|(name, value)| assert_eq!(&now[name], value, "{name}"));
        }
    }
    assert_shows(
        &sandbox.read("old/format-1.svg"),
        &["Real processes over UDP", "Server CPU (% of one core)"],
    );
    assert!(sandbox.path("old/format-1-world.png").exists());
}

#[test]
fn a_workbooks_header_is_frozen() {
    let sandbox = with_fixture();
    sandbox.exits(0, "export old -o old.XLSX");
    let mut book = zip::ZipArchive::new(fs::File::open(sandbox.path("old.XLSX")).unwrap()).unwrap();
    let sheet = std::io::read_to_string(book.by_name("xl/worksheets/sheet1.xml").unwrap()).unwrap();
    assert!(sheet.contains(r#"<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>"#));
}

#[test]
fn a_damaged_record_is_named_and_the_other_runs_are_still_reported() {
    let sandbox = with_fixture();
    let (record, points) = ("old/runs/point-0001-repeat-000.json", sandbox.table("old/summary.csv").len());
    sandbox.write(record, &sandbox.read(record)[..900]);
    sandbox.write("old/runs/point-0000-repeat-000.scene.json", "{");
    for command in ["report old", "export old -o old.csv", "compare old old"] {
        assert!(sandbox.exits(0, command).stderr.contains(&format!("{record} is damaged")));
    }
    sandbox.exits(1, "compare old old --tolerance-pct 50");
    assert_eq!(sandbox.table("old/summary.csv").len(), points - 1);
    assert!(sandbox.read("old/report.html").contains("point-0001-repeat-000.json is damaged"));
}

#[test]
fn a_newer_format_is_refused_by_name_and_left_alone() {
    let sandbox = with_fixture();
    sandbox.write("old/manifest.json", r#"{"format": 2, "title": "all else has changed"}"#);
    let before = files(&sandbox.path(""));
    for command in ["report old", "export old -o old.csv", "compare old old"] {
        assert!(sandbox.exits(2, command).stderr.contains("old/manifest.json has format 2"));
    }
    assert!(before == files(&sandbox.path("")));
}

/// Makes the first point harness-limited, and the second failed.
pub fn spoil(sandbox: &Sandbox) {
    sandbox.edit_json("old/runs/point-0000-repeat-000.json", |it| {
        it["measurements"]["health"]["kernel_drops"] = json!(999)
    });
    sandbox.edit_json("old/runs/point-0001-repeat-000.json", |it| {
        (it["measurements"], it["failure"]) = (Value::Null, json!("<b>died"))
    });
}

#[test]
fn failed_and_harness_limited_points_are_marked_and_decide_no_claim() {
    let sandbox = with_fixture();
    spoil(&sandbox);
    sandbox.exits(0, "report old");
    assert_shows(&sandbox.read("old/format-1.svg"), &["harness-limited", "failed, or no samples"]);
    let verdicts: Vec<_> = sandbox.table("old/claims.csv").iter().map(|row| row["verdict"].clone()).collect();
    assert_eq!(verdicts, ["inconclusive"; 3]);
    let page = sandbox.read("old/report.html");
    assert!(page.contains("1 point failed") && page.contains("died") && !page.contains("<b>"));
    assert!(sandbox.exits(1, "compare old old --tolerance-pct 50").stderr.contains("failed in A"));
}

#[test]
fn a_folder_of_format_2_keeps_its_numbers_and_its_experiment_repeats_them() {
    let sandbox = Sandbox::new();
    for (path, bytes) in files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-2")) {
        sandbox.write(&format!("old/{}", path.display()), bytes);
    }
    let stored = ["summary", "groups"].map(|name| sandbox.table(&format!("old/{name}.csv")));
    sandbox.exits(0, "report old");
    for (name, rows) in ["summary", "groups"].into_iter().zip(&stored) {
        for (then, now) in rows.iter().zip(sandbox.table(&format!("old/{name}.csv"))) {
            then.iter()
                .filter(|it| it.0 != "note")
                .for_each(|(column, cell)| assert_eq!(cell, &now[column], "{column}"));
        }
    }
    sandbox.exits(0, "run old/experiment.toml --engine sim --out again");
    for (then, now) in stored[0].iter().zip(sandbox.table("again/summary.csv")) {
        for column in ["events", "expected", "missed", "mean_ms", "datagrams", "server_out_mbps"] {
            assert_eq!(then[column], now[column], "{column} of {}", then["scheme"]);
        }
    }
    sandbox.exits(0, "run old/experiment.toml --engine sim --out old --extend --set repeats=2");
}
