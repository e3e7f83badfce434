//! Our files in other people's programs: Chromium, LibreOffice and Python's hdrhistogram.

use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox, find_program, finish, number, require};

const SCRIPT_NAME: &str = "</title></script><script>console.error(1)</script><img src=x>";

/// The page's document after two seconds, with the console's messages in `stderr`.
fn browse(sandbox: &Sandbox, chromium: &Path, page: &str) -> Outcome {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync --no-proxy-server '--host-resolver-rules=MAP * ~NOTFOUND' \
        --user-data-dir=profile --enable-logging=stderr --window-size=500,900 --virtual-time-budget=2000 --dump-dom";
    let mut command = sandbox.command_of(chromium, flags);
    if nix::unistd::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    finish(command.arg(format!("file://{}", sandbox.path(page).display())))
}

#[test]
fn the_report_sorts_and_plays_in_a_browser_with_no_error_and_no_request() {
    let chromium = find_program("chromium");
    if !require("chromium", chromium.is_some()) {
        return;
    }
    let (sandbox, chromium) = (Sandbox::new(), chromium.unwrap());
    let sweep = r#"
        warmup = "1s"
        duration = "2s"
        world.size = 1500
        movement = { model = "waypoint", speed = 30 }
        sweep = { peers = [20, 100, 9], network.uplink = ["1Mbit/s", "unlimited", "256kbit/s"] }"#;
    sandbox.write("moving.toml", format!("name = {SCRIPT_NAME:?}\n{sweep}"));
    sandbox.exits(0, "run moving.toml --engine sim --out out");
    let reader = format!("<script>{}</script></body>", include_str!("../programs/use_report.js"));
    let page = sandbox.read("out/report.html");
    sandbox.write("used.html", page.replace("</body>", &reader));

    let outcome = browse(&sandbox, &chromium, "used.html");
    assert!(!outcome.stderr.contains("CONSOLE"), "{}", outcome.stderr);
    let body = outcome.stdout.rsplit_once("<body>").unwrap().1.split('<').next().unwrap();
    let seen: Value = serde_json::from_slice(&BASE64_STANDARD.decode(body.trim()).unwrap()).unwrap();
    let thrice = |values: [&'static str; 3]| values.map(|value| [value; 3]).concat();
    let expected = json!({
        "name": SCRIPT_NAME,
        "rising": thrice(["9", "20", "100"]),
        "falling": thrice(["100", "20", "9"]),
        "uplinks": thrice(["256kbit/s", "1Mbit/s", "unlimited"]),
        "details": [[2], [0]],
        "playing": { "frame": 2, "moved": true, "stopped": true },
        "scrubbed_back": true,
        "overflows": false,
        "requests": [],
    });
    assert_eq!(seen, expected);

    // The page forbids every request, so one that it tried would have shown in the console.
    sandbox.write("asking.html", page.replace("</body>", "<img src=\"out/none.png\"></body>"));
    let complaints = browse(&sandbox, &chromium, "asking.html").stderr;
    assert!(
        complaints.lines().any(|line| line.contains("CONSOLE") && line.contains("none.png")),
        "{complaints}"
    );
}

/// The file as LibreOffice understood it, as flat XML.
fn open_in_calc(sandbox: &Sandbox, soffice: &Path, file: &str, filter: Option<&str>) -> String {
    let mut command = sandbox.command_of(soffice, "--headless --convert-to fods");
    command.arg(format!("-env:UserInstallation=file://{}", sandbox.path("profile").display()));
    let outcome = finish(command.args(filter.map(|filter| format!("--infilter={filter}"))).arg(file));
    assert_eq!(outcome.code, 0, "{outcome:?}");
    sandbox.read(Path::new(file).with_extension("fods").to_str().unwrap())
}

#[test]
fn libreoffice_reads_numbers_as_numbers_and_names_as_text_in_every_export() {
    let soffice = find_program("soffice");
    if !require("LibreOffice", soffice.is_some()) {
        return;
    }
    let (sandbox, soffice) = (Sandbox::new(), soffice.unwrap());
    sandbox.write("=2+2", "0 30.25\n30.25 0\n");
    let experiment = r#"
        name = "=1+1"
        duration = "2s"
        network.latency_matrix = { file = "=2+2", unit = "ms", round_trip = false }
        sweep = { scheme = ["aop", "server"], peers = [50, 100], network.latency_matrix.file = ["=2+2"] }"#;
    sandbox.write("small.toml", experiment);
    sandbox.exits(0, "run small.toml --engine sim --out out");
    let summary = sandbox.table("out/summary.csv");
    assert!(summary.iter().any(|row| number(row, "mean_ms").fract() != 0.0));

    // A filter gives the separator, the quote, UTF-8, the first row and the language: US English, then German.
    let exports = [
        ("english.csv", "", Some("CSV:44,34,76,1,,1033")),
        ("german.csv", "--decimal-comma", Some("CSV:59,34,76,1,,1031")),
        ("book.xlsx", "", None),
    ];
    for (file, options, filter) in exports {
        sandbox.exits(0, &format!("export out -o {file} {options}"));
        let sheets = open_in_calc(&sandbox, &soffice, file, filter);
        for row in &summary {
            for column in ["peers", "mean_ms", "p99_ms", "server_datagrams_per_s"] {
                let cell = format!("office:value-type=\"float\" office:value=\"{}\"", row[column]);
                assert!(sheets.contains(&cell), "{file} lacks {cell}");
            }
        }
        assert!(sheets.contains("=2+2</text:p>") && !sheets.contains("table:formula"), "{file}");
    }
    let book = sandbox.read("book.fods");
    assert!(book.contains("<text:p>=1+1</text:p>"));
    assert_eq!(book.matches("<chart:series ").count(), 2);
}

#[test]
fn pythons_hdrhistogram_finds_the_counts_and_percentiles_of_runs_csv_in_the_logs() {
    let has_library =
        Command::new("python3").args(["-c", "import hdrh"]).output().is_ok_and(|it| it.status.success());
    if !require("python3 with PyPI's hdrhistogram", has_library) {
        return;
    }
    let sandbox = Sandbox::new();
    let options = "--set repeats=1 --set duration=3s --set network.jitter=9ms --set sweep.peers=[150]";
    sandbox.exits(0, &format!("run fig4 --engine sim --out out {options}"));
    let runs = sandbox.table("out/runs.csv");
    assert!(runs.iter().any(|run| number(run, "max_ms") > 1000.0), "no histogram had to grow");

    sandbox.write("read_hlog.py", include_str!("../programs/read_hlog.py"));
    let logs = (0..runs.len()).map(|point| format!("out/runs/point-{point:04}-repeat-000.hlog"));
    let outcome = finish(sandbox.command_of(Path::new("python3"), "read_hlog.py").args(logs));
    let found: Vec<serde_json::Map<String, Value>> =
        serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    assert_eq!(found.iter().map(|columns| columns.len()).collect::<Vec<_>>(), [8; 3]);
    for (run, columns) in runs.iter().zip(found) {
        for (name, value) in columns {
            // The table has four decimals.
            assert!(
                (number(run, &name) - value.as_f64().unwrap()).abs() < 6e-5,
                "{name} is {value} for {run:?}"
            );
        }
    }
}
