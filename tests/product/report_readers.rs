//! Our files in other people's programs: LibreOffice and Python's hdrhistogram.

use std::path::Path;

use serde_json::Value;

use crate::support::{Sandbox, find_program, finish, has_python, number, require};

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
    if !has_python("hdrh") {
        return;
    }
    let sandbox = Sandbox::new();
    let options = "--set repeats=1 --set duration=3s --set network.jitter=9ms --set sweep.peers=[150]";
    sandbox.exits(0, &format!("run fig4 --engine sim --out out {options}"));
    let runs = sandbox.table("out/runs.csv");
    assert!(runs.iter().any(|run| number(run, "max_ms") > 1000.0), "no histogram had to grow");

    let logs =
        Vec::from_iter((0..runs.len()).map(|point| format!("out/runs/point-{point:04}-repeat-000.hlog")));
    let found = sandbox.python(include_str!("../programs/read_hlog.py"), &logs.join(" "));
    let found: Vec<serde_json::Map<String, Value>> = serde_json::from_value(found).unwrap();
    assert_eq!(found.iter().map(|columns| columns.len()).collect::<Vec<_>>(), [8; 3]);
    for (run, columns) in runs.iter().zip(found) {
        for (name, value) in columns {
            // The table has four decimals, and its percentiles stop at the longest delay.
            let longest = if name.ends_with("_ms") { number(run, "max_ms") } else { f64::MAX };
            assert!(value.as_f64().unwrap() <= longest * 1.001, "{name} is {value} for {run:?}");
            assert!(
                (number(run, &name) - value.as_f64().unwrap().min(longest)).abs() < 6e-5,
                "{name} is {value} for {run:?}"
            );
        }
    }
}
