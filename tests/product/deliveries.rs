//! `--record deliveries`, and its export.

use std::collections::BTreeSet;

use crate::clusters::TestCluster;
use crate::reports::{SMALL, files};
use crate::support::{Row, Sandbox, has_python, number};

const LOSSY: &str = "repeats = 2\nnetwork = { loss_pct = 5, jitter = '8ms' }\nmovement.model = 'waypoint'
    sweep.scheme = ['aop', 'server', 'vsm']";

/// Exports the folder `out`, and returns the rows.
#[track_caller]
fn assert_rows_add_up(sandbox: &Sandbox) -> Vec<Row> {
    sandbox.exits(0, "export out --deliveries -o deliveries.csv");
    let rows = sandbox.table("deliveries.csv");
    for run in sandbox.table("out/runs.csv") {
        let own = || {
            rows.iter().filter(|row| ["scheme", "peers", "repeat"].iter().all(|key| row[*key] == run[*key]))
        };
        let mean = |column: &str| {
            let values = Vec::from_iter(
                own().filter(|row| !row["delay_ms"].is_empty()).map(|row| number(row, column)),
            );
            values.iter().sum::<f64>() / values.len() as f64
        };
        let pairs: BTreeSet<_> = own().map(|row| (&row["event"], &row["receiver"])).collect();
        assert_eq!([own().count(), pairs.len()].map(|it| it as f64), [number(&run, "expected"); 2]);
        assert_eq!(own().filter(|row| row["delay_ms"].is_empty()).count() as f64, number(&run, "missed"));
        for (ours, theirs) in [
            (mean("delay_ms"), "mean_ms"),
            (mean("hops"), "hops_mean"),
            (mean("via_server") * 100.0, "via_server_pct"),
        ] {
            assert!((ours - number(&run, theirs)).abs() < 6e-5, "{theirs} is {ours} for {run:?}");
        }
    }
    rows
}

fn recorded(settings: &str, options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", format!("{SMALL}{settings}"));
    sandbox.exits(0, &format!("run small.toml --record deliveries --out out {options}"));
    sandbox
}

#[test]
fn the_rows_add_up_to_the_tables_in_both_engines() {
    let rows = assert_rows_add_up(&recorded(LOSSY, "--engine sim --set peers=150"));
    assert!(
        rows.len() > 20_000 && rows.iter().any(|row| row["delay_ms"].is_empty() && row["hops"].is_empty())
    );
    assert!(
        rows.iter()
            .all(|row| (1.0..2.0).contains(&number(row, "scheduled_s")) && row["sender"] != row["receiver"])
    );
    assert_rows_add_up(&recorded("network.loss_pct = 10", "--set peers=10 --set world.size=600"));

    // An event at its sender reaches as far as the two radii together.
    let rows =
        assert_rows_add_up(&recorded("events.placement = 'at-sender'", "--engine sim --set peers=100"));
    let farthest = rows.iter().map(|row| number(row, "distance_m")).fold(0.0, f64::max);
    assert!((295.0..=300.0).contains(&farthest), "{farthest}");
}

#[test]
fn a_cluster_sends_its_simulated_deliveries_home() {
    let Some(cluster) = TestCluster::on_loopback(1) else { return };
    cluster.exits(
        0,
        "run small.toml --engine sim --record deliveries --out out --set repeats=3 --set peers=100",
    );
    assert_rows_add_up(&cluster.sandbox);
}

#[test]
fn an_extension_goes_on_recording_and_what_is_not_recorded_or_damaged_is_named() {
    let sandbox = recorded("sweep.peers = [30]", "--engine sim");
    sandbox.exits(0, "run small.toml --engine sim --out out --extend --set 'sweep.peers=[20,30]'");
    assert_rows_add_up(&sandbox);
    sandbox.exits(2, "export out --deliveries -o deliveries.xlsx");

    let (file, exported) = ("runs/point-0001-repeat-000.deliveries", sandbox.read("deliveries.csv"));
    sandbox.write(&format!("out/{file}"), &files(&sandbox.path("out"))[std::path::Path::new(file)][..99]);
    assert!(
        sandbox
            .exits(2, "export out --deliveries -o deliveries.csv")
            .stderr
            .contains(&format!("{file} is damaged"))
    );
    assert_eq!(sandbox.read("deliveries.csv"), exported);

    sandbox.exits(0, "run small.toml --engine sim --out plain");
    assert!(sandbox.exits(2, "export plain --deliveries -o some.csv").stderr.contains("--record deliveries"));
    sandbox.exits(0, "run small.toml --engine sim --out plain --extend --set repeats=2 --record deliveries");
    assert!(sandbox.exits(0, "export plain --deliveries -o some.csv").stderr.contains("only 1 of 2 runs"));
}

#[test]
fn the_manuals_five_lines_load_the_rows_into_pandas() {
    if !has_python("pandas") {
        return;
    }
    let sandbox = recorded(LOSSY, "--engine sim");
    sandbox.exits(0, "export out --deliveries -o deliveries.csv");
    let manual = include_str!("../../docs/exports.md");
    let lines = manual.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(lines.lines().count(), 5);
    let found = sandbox.python(&format!("{lines}print(table.to_json(orient='records'))"), "");
    for (point, row) in sandbox.table("out/summary.csv").iter().zip(found.as_array().unwrap()) {
        for column in ["expected", "missed", "mean_ms"] {
            assert!((number(point, column) - row[column].as_f64().unwrap()).abs() < 6e-5, "{row} {point:?}");
        }
    }
}
