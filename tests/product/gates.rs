//! `--require`, `capacity` and `compare` pass only what was measured and met.

use crate::own_schemes::run_example;
use crate::reports::simulated;
use crate::support::{Sandbox, number};

fn with(experiment: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", experiment);
    sandbox
}

fn opening(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.read(&format!("{folder}/report.html")).split("</header>").next().unwrap().replace('\u{a0}', " ")
}

#[test]
fn no_percentile_is_above_the_longest_delay() {
    let sandbox = simulated("scheme = 'server'\nrepeats = 2\nnetwork.classes = [{ share_pct = 100 }]");
    sandbox.exits(0, "run small.toml --engine sim --require 'max_ms <= 40' --require 'p99_ms == 40'");
    assert_eq!(sandbox.table("out/groups.csv")[0]["max_ms"], "40");
}

#[test]
fn a_lossy_point_meets_a_requirement_only_where_another_limits_that_loss() {
    let sandbox = with(
        "scheme = 'faulty'\nschemes.faulty.fault = 'thin'\npeers = 20\nworld.size = 300\nduration = '2s'",
    );
    let run = |options: &str| run_example(&sandbox, "faulty", &format!("run e.toml --engine sim {options}"));
    for (further, code) in
        [("", 1), ("unseen_pct < 9", 1), ("missed_pct > 1", 1), ("missed_pct < 1", 1), ("missed_pct < 9", 0)]
    {
        let further = if further.is_empty() { String::new() } else { format!("--require '{further}'") };
        assert_eq!(run(&format!("--require 'p99_ms < 100' {further}")).code, code, "{further}");
    }
    let blind = run("--set schemes.faulty.fault=drop --require 'missed_pct < 9'");
    assert!(blind.code == 1 && blind.stderr.contains("peer 1 got none"), "{}", blind.stderr);
    assert_eq!((run("--out lossy").code, run("--out whole --set schemes.faulty.fault=none").code), (0, 0));
    assert!(opening(&sandbox, "lossy").contains("faulty is lossy: it lost"));
    assert!(sandbox.exits(1, "compare whole lossy --allow p99_ms=+5%").stderr.contains("in B, it is lossy"));
    sandbox.exits(0, "compare whole lossy --allow p99_ms=+5% --allow missed_pct=+9");

    run("--out drawn --set 'sweep.peers=[10,20]'");
    assert!(sandbox.read("drawn/e.svg").contains("\nlossy\n"));
}

#[test]
fn a_server_that_is_not_installed_fails_a_gate_and_is_recorded() {
    let sandbox = with(
        "peers = 3\nwarmup = '500ms'\nduration = '500ms'\nworld.size = 100\nsweep.scheme = ['server', 'absent']
        targets.absent = { start = ['no-such-server', '{port}'], driver = 'nats', install = 'ask Ops' }",
    );
    for (command, folder) in [
        ("run e.toml --require 'p99_ms < 9000'", "gate"),
        ("capacity e.toml --max-peers 3 --set repeats=1", "search"),
    ] {
        sandbox.exits(1, &format!("{command} --out {folder}"));
        let row = sandbox.table(&format!("{folder}/summary.csv")).pop().unwrap();
        let cells = ["status", "harness", "events", "note"].map(|column| &*row[column]);
        assert_eq!(cells, ["failed", "", "", "absent is not installed (ask Ops)"]);
        assert!(opening(&sandbox, folder).contains("is not installed"));
    }
    sandbox.exits(0, "run e.toml --out plain");
    assert!(sandbox.read("plain/report.html").contains("absent is not installed (ask Ops), and is left out"));
}

#[test]
fn compare_fails_a_delay_that_unfinished_deliveries_could_change() {
    let sandbox = with("scheme = 'server'\npeers = 40\nduration = '2s'\nworld.size = 1000\nwarmup = '15s'");
    let far = "--set 'network.classes=[{share_pct=95},{share_pct=5,delay=\"5s\"}]'";
    for (folder, options) in
        [("near", String::new()), ("far", far.into()), ("cut", format!("{far} --set drain=2s"))]
    {
        sandbox.exits(0, &format!("run e.toml --engine sim --out {folder} {options}"));
    }
    assert!(sandbox.exits(1, "compare near far --allow p99_ms=+5%").stderr.contains("goes from 40 to 504"));
    for limit in ["--allow p99_ms=+5%", "--tolerance-pct 5"] {
        assert!(sandbox.exits(1, &format!("compare near cut {limit}")).stderr.contains("unfinished"));
    }
    sandbox.exits(0, "compare near cut --allow p50_ms=+5%");
}

#[test]
fn compare_refuses_searches_of_two_kinds_and_fails_two_that_found_nothing() {
    let sandbox = simulated("scheme = 'server'");
    for (code, folder, limit) in [(0, "strict", 50), (0, "loose", 90), (1, "none", 1)] {
        sandbox.exits(
            code,
            &format!("capacity small.toml --max-peers 40 --require 'p99_ms < {limit}' --out {folder}"),
        );
    }
    assert!(
        sandbox.exits(2, "compare strict loose --allow max_peers=-5%").stderr.contains("not of one kind")
    );
    sandbox.exits(1, "compare none none --allow max_peers=-5%");
    sandbox.exits(0, "compare loose loose --allow max_peers=-5%");
}

#[test]
fn a_size_with_no_samples_sends_the_search_upwards() {
    let sandbox = with("scheme = 'tick'\nduration = '1s'");
    for start in 3..=15 {
        let search =
            format!("--set peers={start} --max-peers 100 --require 'age_p99_ms < 500' --out from-{start}");
        let printed = sandbox.exits(0, &format!("capacity e.toml --set repeats=1 {search}")).stdout;
        assert!(
            printed.contains("tick holds at least 100 peers, where no server limit was modelled"),
            "{printed}"
        );
    }
    assert!(opening(&sandbox, "from-3").contains("where no server limit was modelled"));
    let printed =
        sandbox.exits(0, "capacity e.toml --max-peers 20 --set server.cost_per_datagram=1us").stdout;
    assert!(!printed.contains("no server limit"), "{printed}");
}

#[test]
fn searches_that_differ_only_by_chance_have_ranges_that_meet() {
    let sandbox = with("events.in_aop_pct = 80\nduration = '3s'\nsweep.seed = [1, 2, 3, 4]");
    sandbox.exits(0, "capacity e.toml --require 'mean_ms < 24' --max-peers 1000 --out noisy");
    let rows = sandbox.table("noisy/capacity.csv");
    let ends = |column: &str| Vec::from_iter(rows.iter().map(|row| row[column].parse().unwrap_or(1000)));
    let (lows, highs) = (ends("max_peers_low"), ends("max_peers_high"));
    assert!(lows.iter().max() <= highs.iter().min() && highs[0] > lows[0] * 2, "{rows:?}");
    assert!(sandbox.table("noisy/summary.csv").len() <= 4 * 11);

    sandbox.exits(
        0,
        "capacity e.toml --set scheme=server --set seed=1 --set server.cost_per_datagram=500us --out sharp",
    );
    let row = sandbox.table("sharp/capacity.csv").remove(0);
    let [low, most, high] = ["max_peers_low", "max_peers", "max_peers_high"].map(|it| number(&row, it));
    assert!(low <= most && most <= high && high < low * 1.15, "{row:?}");
}

#[test]
fn the_fastest_and_the_cheapest_are_of_those_that_meet_the_requirements() {
    let sandbox = with(
        "scheme = 'server'\npeers = 40\nworld.size = 500\nduration = '2s'\npositions.share = true
        sweep.schemes.server.bucket = ['0s', '50ms', '100ms', '500ms']",
    );
    sandbox.exits(1, "run e.toml --engine sim --require 'server_datagrams_per_s < 2000' --require 'p99_ms < 200' --out out");
    let page = sandbox.read("out/report.html").replace('\u{a0}', " ");
    for finding in ["server (bucket 50 ms) is the fastest", "server (bucket 100 ms) is the cheapest"] {
        assert!(page.contains(finding), "{finding}: {}", &page[page.find("<main>").unwrap()..][..1500]);
    }
}
