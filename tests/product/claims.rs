//! The papers' claims on real sweeps, and the ranges in which they hold.

use crate::support::{Row, Sandbox};

fn judged(sandbox: &Sandbox, out: &str, arguments: &str) -> Vec<Row> {
    sandbox.exits(0, &format!("run {arguments} --engine sim --quiet --out {out}"));
    sandbox.table(&format!("{out}/claims.csv"))
}

fn verdicts<'r>(rows: &'r [Row], claim: &str) -> Vec<&'r str> {
    rows.iter().filter(|row| row["claim"] == claim).map(|row| row["verdict"].as_str()).collect()
}

#[test]
fn one_thin_world_decides_nothing_and_the_simulator_gives_small_worlds_enough() {
    let (sandbox, small) = (Sandbox::new(), "fig4 --set 'sweep.peers=[10,25,50]'");
    let thin = judged(&sandbox, "thin", &format!("{small} --set repeats=1"));
    assert_eq!([verdicts(&thin, "4a"), verdicts(&thin, "4c")], [["inconclusive"]; 2]);
    let full = judged(&sandbox, "full", small);
    assert_eq!([verdicts(&full, "4a"), verdicts(&full, "4c")], [["reproduced"]; 2]);
    assert_eq!(full[2]["basis"], "by-construction");
    assert!(full[2]["evidence"].contains("burst allowance of 1500 bytes"), "{full:?}");
    assert!(sandbox.read("full/report.html").contains("a burst allowance of 1,500 bytes"));
    let repeats: Vec<_> =
        sandbox.table("full/summary.csv").iter().map(|row| row["repeats"].clone()).collect();
    assert_eq!(repeats[..3], ["100", "100", "3"]);
}

#[test]
fn each_value_of_a_further_key_gets_its_own_verdict_and_its_place_in_the_ranges() {
    let sandbox = Sandbox::new();
    let costs = "fig4 --set scheme=server --set repeats=1 --set 'sweep.peers=[250,300]' \
        --set 'sweep.server.cost_per_datagram=[250us,100us,180us,190us]'";
    let rows = judged(&sandbox, "costs", costs);
    assert_eq!(verdicts(&rows, "4d"), ["not-reproduced", "not-reproduced", "reproduced", "reproduced"]);
    assert_eq!(rows[0]["server.cost_per_datagram"], "250us");

    let rows = judged(&sandbox, "bursts", "fig5 --set repeats=1 --set 'sweep.network.burst_bytes=[0,1500]'");
    assert_eq!(verdicts(&rows, "5a"), ["not-reproduced", "reproduced"]);

    sandbox.exits(0, "sensitivity costs bursts --out ranges");
    let ranges = sandbox.table("ranges/sensitivity.csv");
    let of_4d = ranges.iter().find(|row| row["claim"] == "4d").unwrap();
    assert_eq!([&of_4d["reproduced"], &of_4d["not_reproduced"]], ["180us to 190us", "100us, 250us"]);
    assert!(sandbox.read("ranges/sensitivity.svg").contains("Burst allowance"));
    assert!(sandbox.exits(2, "sensitivity costs --out ranges").stderr.contains("already"));
    assert!(sandbox.exits(2, "sensitivity costs costs").stderr.contains("a second time"));
}

#[test]
fn a_key_that_only_one_scheme_reads_leaves_the_others_in_every_verdict() {
    let refreshes =
        "fig4 --set repeats=2 --set 'sweep.peers=[100]' --set 'sweep.schemes.aop.refresh=[500ms,1s]'";
    assert_eq!(verdicts(&judged(&Sandbox::new(), "out", refreshes), "4c"), ["reproduced"; 2]);
}

#[test]
fn state_that_is_lost_to_crashes_further_apart_than_the_window_refutes_v4() {
    let churn = "vsm-churn --set scheme=vsm --set peers=60 --set world.size=2000 --set movement.model=waypoint \
        --set repeats=1 --set churn.mean_session=5s --set churn.crash_pct=50 --set objects.failure_window=100ms";
    let sandbox = Sandbox::new();
    let v4 = judged(&sandbox, "out", churn).remove(0);
    let lost = &sandbox.table("out/summary.csv")[0]["objects_lost"];
    assert!(
        v4["verdict"] == "not-reproduced"
            && v4["evidence"].contains(&format!("{lost} objects were lost in all")),
        "{v4:?}"
    );
}
