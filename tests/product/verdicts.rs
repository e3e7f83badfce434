//! A status, a gate or a capacity says no more than was measured.

use crate::own_schemes::run_example;
use crate::support::{Outcome, Row, Sandbox, number};

/// The summary of a simulated run of `experiment`, which is a built-in's name or else a file's text.
fn simulated(code: i32, experiment: &str, options: &str) -> (Vec<Row>, Outcome, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", experiment);
    let name = if experiment.contains('=') { "e.toml" } else { experiment };
    let outcome = sandbox.exits(code, &format!("run {name} --engine sim --quiet --out out {options}"));
    (sandbox.table("out/summary.csv"), outcome, sandbox)
}

fn statuses(rows: &[Row]) -> Vec<&str> {
    rows.iter().map(|row| row["status"].as_str()).collect()
}

/// Walkers with ample uplinks, for whom AoP in the paper's form keeps long lists.
const WALKERS: &str = "events.placement = 'in-aoi'\nmovement.model = 'waypoint'
    network.classes = [{ share_pct = 90, uplink = '256kbit/s' }, { share_pct = 10, uplink = '5Mbit/s' }]
    sweep.scheme = ['aop', 'p2p', 'server', 'vsm']";

#[test]
fn a_server_that_is_swamped_by_position_reports_is_saturated() {
    let options = "--set repeats=1 --set peers=100 --set server.cost_per_datagram=190us";
    let (rows, _, sandbox) = simulated(0, WALKERS, options);
    assert_eq!([&rows[0]["scheme"], &rows[0]["status"]], ["aop", "saturated-server"]);
    assert!(rows[0]["note"].contains("the server was offered 7."), "{rows:?}");
    assert!(!sandbox.read("out/report.html").contains("aop is the fastest"));
}

#[test]
fn an_uplink_that_carries_its_load_is_not_saturated_at_any_duration() {
    let options = "--set scheme=aop --set peers=200 --set repeats=1 --set movement.model=hotspots \
        --set movement.hotspots.share_pct=60 --set movement.hotspots.radius=200 \
        --set schemes.aop.member_updates=batched --set 'sweep.duration=[10s,30s]'";
    let (rows, ..) = simulated(0, WALKERS, options);
    assert_eq!(statuses(&rows), ["ok"; 2]);
    assert!(number(&rows[0], "p99_ms") > 100.0 && rows[0]["note"].contains("waited over 100 ms"), "{rows:?}");
}

#[test]
fn overload_comes_before_no_data_and_ends_its_series() {
    let experiment = "scheme = 'server'\nworld.size = 500\nserver.cost_per_datagram = '190us'
        stop_after_saturated = 1\nsweep.peers = [25, 200, 300, 400]";
    let (rows, ..) = simulated(0, experiment, "");
    assert_eq!(statuses(&rows), ["ok", "saturated-server"]);
    assert_eq!(rows[1]["delivered"], "0");
}

/// One site in five is three seconds from the rest.
fn with_a_far_site(code: i32, options: &str) -> (Row, String) {
    let sandbox = Sandbox::new();
    let sites = ["east", "north", "south", "west", "yonder"];
    let pairs =
        sites.iter().flat_map(|from| sites.iter().filter(move |to| *to != from).map(move |to| (from, to)));
    let rows = pairs.map(|(from, to)| {
        format!("{from},{to},{}\n", if [from, to].contains(&&"yonder") { 6000 } else { 20 })
    });
    sandbox.write("rtt.csv", format!("from,to,rtt\n{}", rows.collect::<String>()));
    let experiment =
        "scheme = 'server'\npeers = 10\ndrain = '2s'\nwarmup = '8s'\nduration = '0.9s'\nworld.size = 500
        network.latency_matrix.file = 'rtt.csv'";
    sandbox.write("e.toml", experiment);
    let outcome = sandbox.exits(code, &format!("run e.toml --engine sim --quiet --out out {options}"));
    (sandbox.table("out/summary.csv").remove(0), outcome.stderr)
}

#[test]
fn a_delay_requirement_is_not_met_where_unfinished_deliveries_could_change_it() {
    for requirement in ["p99_ms < 100", "p90_ms <= 100", "mean_ms < 100", "max_ms < 100"] {
        let (row, complaints) = with_a_far_site(1, &format!("--require '{requirement}'"));
        assert!(number(&row, "missed_pct") > 40.0 && row["unfinished"] == row["missed"], "{row:?}");
        assert!(complaints.contains("unfinished when the run ended, and could change that"), "{complaints}");
    }
    let (_, complaints) = with_a_far_site(0, "--require 'p50_ms < 100'");
    assert!(
        complaints.contains("only in what arrived") && complaints.contains("a longer drain"),
        "{complaints}"
    );
    let (row, _) = with_a_far_site(1, "--require 'p99_ms < 100' --set drain=10s");
    assert_eq!([&row["missed"], &row["unfinished"]], ["0"; 2]);
}

#[test]
fn lost_deliveries_are_not_unfinished_and_a_gate_that_passes_amid_them_warns() {
    let experiment = "scheme = 'server'\npeers = 10\nduration = '3s'\nrequire = ['p99_ms < 100']
        world.size = 500\nnetwork.loss_pct = 60";
    let (rows, outcome, sandbox) = simulated(0, experiment, "");
    assert!(number(&rows[0], "missed_pct") > 80.0 && rows[0]["unfinished"] == "0", "{rows:?}");
    assert!(
        outcome.stderr.contains("only in what arrived") && outcome.stderr.contains("missed_pct"),
        "{outcome:?}"
    );
    assert!(sandbox.read("out/report.html").contains("only in what arrived"));
    let (_, outcome, _) = simulated(0, experiment, "--require 'missed_pct < 90'");
    assert!(!outcome.stderr.contains("only in what arrived"), "{outcome:?}");
}

#[test]
fn a_short_drain_leaves_exactly_the_deliveries_that_a_long_one_makes() {
    let experiment = "peers = 30\nworld.size = 1000\nnetwork = { delay = '300ms', uplink = '1Mbit/s' }
        warmup = '5s'\nduration = '2s'\nsweep = { scheme = ['aop', 'p2p', 'server'], network.loss_pct = [0, 10], drain = ['100ms', '5s'] }";
    let (rows, ..) = simulated(0, experiment, "");
    for pair in rows.chunks(2) {
        let later = number(&pair[1], "delivered") - number(&pair[0], "delivered");
        let unfinished = number(&pair[0], "unfinished");
        // A copy that is under way to the server can still be lost on its second hop.
        let most = if pair[0]["network.loss_pct"] == "0" { later } else { later * 1.3 };
        assert!(later > 0.0 && (later..=most).contains(&unfinished), "{later} came later: {pair:?}");
        assert_eq!(pair[1]["unfinished"], "0");
    }
}

#[test]
fn misses_stand_beside_every_capacity_and_every_winner() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "e.toml",
        "duration = '2s'\nworld.size = 2000\nnetwork.loss_pct = 40\nsweep.scheme = ['p2p', 'server']",
    );
    sandbox.exits(0, "capacity e.toml --require 'p99_ms < 100' --max-peers 30 --out most");
    for file in ["most/e.svg", "most/report.html"] {
        let text = sandbox.read(file);
        let claims: Vec<&str> = text.split("holds at least 30").skip(1).collect();
        assert!(claims.len() >= 2, "{file}");
        assert!(claims.iter().all(|rest| rest[..30].contains("% missed")), "{file}");
    }
    sandbox.exits(0, "run e.toml --engine sim --set peers=30 --out both");
    let page = sandbox.read("both/report.html");
    assert!(page.split_once("p2p is the fastest").unwrap().1[..60].contains("% missed"));
    let figure = sandbox.read("both/e.svg");
    let words = Vec::from_iter(figure.lines().filter(|line| !line.starts_with('<'))).join(" ");
    assert!(words.contains("Delays are of what arrived"), "{words}");
}

#[test]
fn harm_to_shared_state_reaches_the_note_and_stderr() {
    let experiment = "scheme = 'vsm'\npeers = 30\nworld.size = 800\nnetwork.uplink = '1Mbit/s'
        objects = { count = 50, trade_rate = 1 }\nchurn = { mean_session = '4s', crash_pct = 100 }";
    let (rows, outcome, _) = simulated(0, experiment, "");
    let lost = format!("{} objects lost", rows[0]["objects_lost"]);
    assert!(rows[0]["note"].contains(&lost) && outcome.stderr.contains(&lost), "{rows:?}\n{outcome:?}");
}

fn mesh(sweep: &str) -> Vec<Row> {
    let sandbox = Sandbox::new();
    let world =
        "scheme = 'mesh'\npeers = 20\nworld.size = 1000\nnetwork = { uplink = '1Mbit/s', keepalive = '1s' }";
    sandbox.write("e.toml", format!("{world}\n[sweep]\n{sweep}"));
    assert_eq!(run_example(&sandbox, "faulty", "run e.toml --engine sim --out out").code, 0);
    sandbox.table("out/summary.csv")
}

#[test]
fn an_action_in_a_message_is_counted_and_a_mesh_without_links_is_warned() {
    let rows = mesh("schemes.mesh.holds_links = [false, true]");
    // Four events and four positions a second to 19 others, and the positions to the server.
    let padded_kbps = (8.0 * 19.0 + 4.0) * 62.0 * 8e-3;
    assert_eq!((number(&rows[0], "hops_mean"), number(&rows[0], "uplink_mean_kbps")), (1.0, padded_kbps));
    assert!(
        rows[0]["note"].contains("100% of its messages between peers went over no held link"),
        "{rows:?}"
    );
    assert!(
        rows[1]["note"].is_empty() && number(&rows[1], "uplink_mean_kbps") > padded_kbps + 4.0,
        "{rows:?}"
    );
}

#[test]
fn a_peer_that_shows_nothing_knows_nothing_and_ghosts_are_counted() {
    let rows = mesh("schemes.mesh.shows = ['truth', 'half', 'ghosts']");
    let column = |name| rows.iter().map(|row| number(row, name)).collect::<Vec<_>>();
    let (consistency, ghosts) = (column("neighbour_consistency_pct"), column("ghost_pct"));
    assert_eq!(statuses(&rows), ["ok", "lossy", "lossy"]);
    assert!(consistency[0] == 100.0 && (30.0..70.0).contains(&consistency[1]), "{consistency:?}");
    assert!(ghosts[0] == 0.0 && ghosts[2] > 50.0, "{ghosts:?}");
}

#[test]
fn a_backlog_from_the_start_is_told_and_a_longer_warmup_mends_it() {
    let sandbox = Sandbox::new();
    let run = "run vsm-scale --engine sim --set repeats=1 --set peers=60 --set world.peers_per_km2=200 \
        --set 'network.classes=[{share_pct=100,uplink=\"16kbit/s\"}]'";
    assert!(sandbox.exits(0, &format!("{run} --out short")).stderr.contains("raise warmup"));
    assert!(!sandbox.exits(0, &format!("{run} --set warmup=60s --out long")).stderr.contains("raise warmup"));
}

#[test]
fn misses_of_unknown_cause_keep_a_delay_requirement_from_being_met() {
    let sandbox = Sandbox::new();
    let run = "run quick --engine sim --set scheme=server --set peers=100 --set network.delay=200ms --set drain=0s \
        --require 'p99_ms < 500' --out out";
    sandbox.exits(1, run);
    assert!(sandbox.read("out/report.html").contains("unfinished when the run ended"));
    let record = "out/runs/point-0000-repeat-000.json";
    sandbox.write(record, sandbox.read(record).replace("known_misses", "not_stored"));
    assert!(
        sandbox.exits(1, &format!("{run} --resume")).stderr.contains("its misses may have been unfinished")
    );
}

#[test]
fn a_least_count_of_deliveries_allows_for_no_loss() {
    let lossy = "peers = 60\nworld.size = 1000\nwarmup = '500ms'\nchurn.mean_session = '5s'\nnetwork.uplink = '1Mbit/s'";
    let (rows, ..) = simulated(1, lossy, "--require 'p99_ms < 100' --require 'delivered > 0'");
    assert_eq!(statuses(&rows), ["lossy"]);
    simulated(0, lossy, "--require 'p99_ms < 100' --require 'missed_pct < 20'");
}

#[test]
fn a_capacity_that_stopped_at_its_ceiling_is_no_measure_of_a_fall() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "scheme = 'server'\npeers = 10\nrepeats = 1\nduration = '2s'\nworld.size = 500");
    let search = "capacity e.toml --engine sim --require 'p99_ms < 100'";
    sandbox.exits(0, &format!("{search} --max-peers 12 --out stopped"));
    sandbox.exits(0, &format!("{search} --max-peers 100 --set server.cost_per_datagram=500us --out found"));
    let refused = sandbox.exits(1, "compare stopped found --allow max_peers=-5%");
    assert!(refused.stdout.contains("holds at least 12 peers in A"), "{}", refused.stdout);
    assert!(refused.stderr.contains("search A again with a higher --max-peers"), "{}", refused.stderr);
    sandbox.exits(0, "compare stopped stopped --allow max_peers=-5% --out same");
}
