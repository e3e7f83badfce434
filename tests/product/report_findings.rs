//! The sentences that open a report, and the answer of a capacity search. They must never mislead.

use serde_json::{Value, json};

use crate::reports::{SMALL, assert_shows, simulated};
use crate::support::{Sandbox, number};
use crate::target_support::with_mock;

/// The findings of the folder `out`, as plain text.
fn findings(sandbox: &Sandbox) -> String {
    let page = sandbox.read("out/report.html");
    let list = page.split_once("<header>").unwrap().1.split_once("</ul>").unwrap().0;
    list.replace("&#60;", "<").replace("&#39;", "'").replace('\u{a0}', " ")
}

#[track_caller]
fn assert_finds(sandbox: &Sandbox, wanted: &[&str]) {
    let all = findings(sandbox);
    wanted.iter().for_each(|text| assert!(all.contains(text), "{text:?} is not in: {all}"));
}

/// A sandbox whose folder `out` holds a search in a small world, and what the search said on stderr.
fn searched(code: i32, settings: &str, options: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", format!("{SMALL}{settings}"));
    let complaints = sandbox.exits(code, &format!("capacity small.toml --out out --quiet {options}")).stderr;
    (sandbox, complaints)
}

#[test]
fn the_findings_name_the_only_scheme_that_keeps_up_and_where_each_meets_the_requirement() {
    let sandbox = Sandbox::new();
    let settings = "server.cost_per_datagram = '700us'\nnetwork.uplink = 'unlimited'
        sweep = { scheme = ['p2p', 'server'], peers = [8, 10, 60] }";
    sandbox.write("small.toml", format!("{SMALL}{settings}"));
    let printed = sandbox.exits(1, "run small.toml --engine sim --out out --require 'p90_ms < 90'").stdout;
    assert!(printed.contains("p90_ms") && printed.contains("out/report.html"), "{printed}");
    let wanted = [
        "“90th percentile of delay < 90 ms” is met at 5 of 6 points: by p2p throughout; by server up to 10 peers.",
        "Only p2p keeps up at 60 peers",
        "At 10 peers, of those that meet the requirements, p2p is the fastest",
        "It saturates the server at 60 peers",
    ];
    assert_finds(&sandbox, &wanted);
}

#[test]
fn schemes_are_ranked_within_one_world_and_every_tie_is_named() {
    let sweep =
        "sweep = { scheme = ['p2p', 'server'], events.rate = [1, 2, 3], network.delay = ['5ms', '50ms'] }";
    let ranking =
        "and 50 ms one way, p2p is the fastest, with a mean delay of 50 ms against 100 ms for server.";
    assert_finds(&simulated(sweep), &[ranking]);
    let tie = "network.delay = '0ms'\nnetwork.uplink = 'unlimited'\nsweep.scheme = ['aop', 'p2p', 'server']";
    assert_finds(&simulated(tie), &["aop, p2p and server are the fastest and cannot be told apart"]);
}

#[test]
fn a_series_that_ended_on_thin_uplinks_is_not_said_to_fail_on_thick_ones() {
    let sandbox = simulated(
        "stop_after_saturated = 1\nevents.placement = 'in-aoi'\nnetwork.burst_bytes = 1200
        sweep = { scheme = ['p2p', 'server'], network.uplink = ['5kbit/s', '1Mbit/s'] }",
    );
    assert_finds(&sandbox, &["p2p saturates the peers' uplinks at 5 kbit/s uplinks"]);
    assert_eq!(sandbox.table("out/summary.csv").len(), 3);
    assert!(!findings(&sandbox).contains("Only"), "{}", findings(&sandbox));
}

#[test]
fn the_findings_say_what_the_state_checker_found() {
    assert!(!findings(&simulated("")).contains("state checker"));
    let sandbox = simulated("scheme = 'server'\nobjects = { count = 20, update_rate = 1, trade_rate = 1 }");
    let committed = &sandbox.table("out/summary.csv")[0]["trades_committed"];
    let trades = format!("{committed} trades were committed");
    assert_finds(&sandbox, &["the state checker found no object lost or owned twice", &trades]);

    let path = "out/runs/point-0000-repeat-000.json";
    let mut record: Value = serde_json::from_str(&sandbox.read(path)).unwrap();
    for (fault, count) in [("objects_lost", 3), ("objects_lost_with_backup", 2), ("trades_torn", 1)] {
        record["measurements"]["state"][fault] = json!(count);
    }
    sandbox.write(path, record.to_string());
    sandbox.exits(0, "report out");
    assert_finds(
        &sandbox,
        &["found 3 objects lost and 1 trade torn", "For 2 objects, the owner and its backup"],
    );
}

#[test]
fn the_findings_and_the_note_say_what_a_restart_took() {
    let restart = "faults = [{ kind = 'restart', at = '1500ms', lasts = '100ms' }]";
    let sandbox = simulated(&format!("scheme = 'server'\n{restart}\nobjects.count = 20"));
    let point = &sandbox.table("out/summary.csv")[0];
    let lost = &point["objects_lost"];
    assert!(point["note"].contains(&format!("a restart of the server took {lost} of the objects")));
    assert_finds(&sandbox, &[&format!("Restarts of the server took {lost} objects")]);
}

#[test]
fn a_lone_series_gives_its_cost_to_the_server() {
    // Each peer gets 62 bytes from every other four times a second.
    let sandbox = simulated("scheme = 'server'\nworld.aoi_radius = 3000\nsweep.peers = [20, 40]");
    assert_finds(&sandbox, &["It costs the server 0.754 and 3.1 Mbit/s of egress"]);
}

#[test]
fn a_backlog_left_over_from_the_start_is_pointed_out() {
    // Until the peers have their member lists, everything goes through the server.
    let sandbox = Sandbox::new();
    let run = "run fig4 --engine sim --set scheme=aop --set peers=450 --set repeats=1 --set duration=4s";
    sandbox.exits(0, &format!("{run} --out out --set warmup=3s"));
    assert_finds(&sandbox, &["still falling after the warm-up"]);
    std::fs::remove_dir_all(sandbox.path("out")).unwrap();
    sandbox.exits(0, &format!("{run} --out out --set warmup=6s"));
    assert!(!findings(&sandbox).contains("still falling"));
}

#[test]
fn a_capacity_report_shows_the_requirement_and_the_size_that_was_found() {
    let (sandbox, _) =
        searched(0, "scheme = 'server'\nserver.cost_per_datagram = '1ms'", "--require 'p99_ms < 100'");
    let peers = &sandbox.table("out/capacity.csv")[0]["max_peers"];
    let holds = format!("server holds {peers}");
    assert_shows(&sandbox.read("out/small.svg"), &["required: 99th percentile of delay &lt; 100 ms", &holds]);
    assert_finds(
        &sandbox,
        &[
            &format!("With “99th percentile of delay < 100 ms”, {holds} peers (between "),
            "% of its modelled time",
        ],
    );
    let world = format!("<option>server ({peers} peers)</option>");
    assert!(sandbox.read("out/report.html").contains(&world));
}

#[test]
fn a_capacity_that_hides_misses_or_rests_on_few_deliveries_says_so() {
    let (sandbox, complaints) = searched(
        1,
        "network.loss_pct = 30\nsweep.scheme = ['server', 'p2p']",
        "--require 'p99_ms < 30' --max-peers 30 --set repeats=1",
    );
    assert!(number(&sandbox.table("out/capacity.csv")[1], "missed_pct") > 20.0);
    let doubts =
        ["At 30 peers, p2p misses", "may have passed by chance", "does not meet p99_ms < 30: it has 40"];
    assert!(doubts.iter().all(|doubt| complaints.contains(doubt)), "{complaints}");
    assert_finds(
        &sandbox,
        &[doubts[0], doubts[1], "does not meet “99th percentile of delay < 30 ms”: it has 40"],
    );
    assert_finds(
        &sandbox,
        &[
            "p2p holds at least 30 peers with 3",
            "% missed, where no server limit was modelled; server never passed",
        ],
    );
    assert_shows(&sandbox.read("out/small.svg"), &["p2p holds at least 30", "server never passed"]);
}

#[test]
fn a_report_opens_with_what_was_tested_and_where_each_design_breaks_in_words_that_it_explains() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run fig4 --engine sim --out out --set repeats=1 --set sweep.peers=[100,120,300]");
    let wanted = [
        "A simulation of how aop (Areas of Propagation), p2p (full peer-to-peer) and server (client/server) spread updates among 100 to 300 players (“peers”)",
        "Under assumptions that were calibrated to a paper, aop keeps up at 300 peers (mean delay 2",
        "but saturates the peers' uplinks at 120 peers; server keeps up at 120 peers (4",
        "but saturates the server at 300 peers.</p>",
    ];
    assert_finds(&sandbox, &wanted);
    assert!(!findings(&sandbox).contains("4b"));
    let page = sandbox.read("out/report.html");
    for term in ["peer", "saturated", "uplink", "measuring node", "AoI", "calibrated"] {
        assert_eq!(page.matches(&format!("<dt>{term}</dt>")).count(), 1, "{term}");
    }
    let sandbox = simulated(
        "network.uplink = 'unlimited'\nmovement.model = 'waypoint'\nschemes.p2p.member_updates = 'each-move'\nsweep = { scheme = ['p2p', 'server'], peers = [100] }",
    );
    assert_finds(&sandbox, &["times as many datagrams as server does", "most of that is upkeep"]);
    let relayed = "network = { uplink = 'unlimited', nat = 'symmetric' }\nsweep = { scheme = ['vsm', 'server'], peers = [60] }";
    assert!(!findings(&simulated(relayed)).contains("upkeep"));
    assert_finds(&simulated("sweep.network.loss_pct = [0, 60]"), &["at 60% loss. aop (60% loss) misses"]);
}

/// The texts of the elements with this tag, between two marks of the page.
fn texts_of(page: &str, [from, until]: [&str; 2], tag: &str) -> Vec<String> {
    let part = page.split_once(from).unwrap().1.split_once(until).unwrap().0;
    let element = |rest: &str| rest.split_once('>').unwrap().1.split('<').next().unwrap().trim().to_owned();
    part.split(&format!("<{tag}")).skip(1).map(element).collect()
}

#[test]
fn a_games_report_has_every_scheme_by_class_and_site_and_watches_a_typical_peer() {
    let sandbox = Sandbox::new();
    sandbox.exits(
        0,
        "run game --engine sim --out out --set sweep.peers=[100] --set repeats=1 --set duration=2s",
    );
    let page = sandbox.read("out/report.html");
    let mut menu = texts_of(&page, ["id=\"scene\"", "</select>"], "option");
    menu.sort();
    assert_eq!(menu, ["aop", "p2p", "server", "tick", "vsm"].map(|it| format!("{it} (100 peers)")));
    assert_eq!(page.matches("the watched peer, of the class wired, at ").count(), 5);
    assert!(page.contains("an event of that peer, delivered by peers"));

    for (by, group) in [("class", "wifi"), ("site", "europe")] {
        let shown = texts_of(&page, [&format!(">{by} {group}<"), "</tr>"], "td");
        let rows = sandbox.table("out/groups.csv").into_iter().filter(|row| row["group"] == group);
        let means: Vec<f64> = rows.map(|row| number(&row, "mean_ms")).collect();
        assert_eq!([shown.len(), means.len()], [5; 2]);
        for (cell, mean) in shown.iter().zip(means) {
            assert!((cell.trim_end_matches(" ms").parse::<f64>().unwrap() - mean).abs() <= 0.5, "{shown:?}");
        }
    }
}

#[test]
fn the_answer_gives_the_slowest_design_too_and_blames_none_for_what_all_miss() {
    let sandbox = simulated(
        "events.rate = 20\nnetwork = { uplink = 'unlimited', classes = [{ share_pct = 100, loss_pct = 1 }] }
        sweep = { scheme = ['aop', 'server', 'tick'], peers = [100] }",
    );
    let rows = sandbox.table("out/summary.csv");
    let short = |number: f64, decimals: usize| format!("{number:.decimals$}").parse::<f64>().unwrap();
    let missed = || rows.iter().map(|row| number(row, "missed_pct"));
    let [least, most] = [f64::min, f64::max].map(|pick| short(missed().reduce(pick).unwrap(), 2));
    let (slowest, shares) = (short(number(&rows[2], "mean_ms"), 1), format!("misses {least}% to {most}%"));
    let answer = format!(
        "aop is the fastest, with a mean delay of 20 ms against 40 ms for server and up to {slowest} ms for tick, \
        while each {shares}. At 100 peers, every design that keeps up {shares} of its deliveries.</p>"
    );
    assert_finds(&sandbox, &[&answer]);
}

#[test]
fn the_details_open_at_the_first_size_that_gave_out_and_say_why_it_did() {
    let sandbox =
        simulated("scheme = 'server'\nserver.cost_per_datagram = '700us'\nsweep.peers = [10, 20, 60, 80]");
    let page = sandbox.read("out/report.html");
    assert!(page.contains("<option selected>server (60 peers)</option>"));
    assert!(page.contains("server (60 peers) has the status saturated-server: the server was offered"));
    assert_shows(&sandbox.read("out/small.svg"), &["its queue grows"]);
}

#[test]
fn a_server_that_sheds_its_clients_is_not_said_to_have_a_growing_queue() {
    let Some(sandbox) = with_mock("'kick'") else { return };
    sandbox.decided_point(0, "mock.toml --set duration=5s");
    let page = sandbox.read("out/report.html");
    let figures = page.split_once("id=\"figures\"").unwrap().1.split_once("<aside").unwrap().0;
    assert!(figures.contains("has the status saturated-server: 1 bot lost its connection"));
    assert!(!figures.contains("grows"));
}

#[test]
fn a_large_world_is_pictured_only_where_its_peers_are_known() {
    let page =
        simulated("sweep.peers = [2000]\nevents.rate = 0.5\nscheme = 'server'").read("out/report.html");
    let across = page.split_once("Part of the world, ").unwrap().1.split_once(" m across").unwrap().0;
    // 500 of 2,000 peers cover a quarter of the world, and the square lies within that.
    assert!((400.0..750.0).contains(&across.parse::<f64>().unwrap()), "{across}");
}
