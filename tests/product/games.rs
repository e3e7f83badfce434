//! A game team's experiments: classes, places and NAT in files and tables, and on real processes.

use crate::processes::had_a_lapse;
use crate::programs::has_python;
use crate::support::{Row, Sandbox, number};
use crate::target_support::{assert_status_or_open, is_open, with_the_udp_example};

const SMALL: &str = "--set peers=40 --set duration=2s --set warmup=2s --set world.size=800";

fn total(rows: &[&Row], value: impl Fn(&Row) -> f64) -> f64 {
    rows.iter().map(|row| value(row)).sum()
}

#[test]
fn the_classes_and_the_sites_each_add_up_to_their_point() {
    let sandbox = Sandbox::new();
    sandbox.exits(0, &format!("run game --engine sim {SMALL} --set repeats=2 --out out"));
    let (points, groups) = (sandbox.table("out/summary.csv"), sandbox.table("out/groups.csv"));
    assert_eq!(points.len(), 5);
    for (point, by) in points.iter().flat_map(|point| [(point, "class"), (point, "site")]) {
        let rows: Vec<&Row> =
            groups.iter().filter(|it| it["scheme"] == point["scheme"] && it["by"] == by).collect();
        let peers: Vec<String> =
            rows.iter().map(|it| format!("{} {}", it["group"], it["group_peers"])).collect();
        let wanted = if by == "class" {
            "open 4, wired 20, strict 6, wifi 10"
        } else {
            "europe 16, us-east 14, us-west 10"
        };
        assert_eq!(peers.join(", "), wanted);
        for column in ["expected", "missed"] {
            assert_eq!(total(&rows, |it| number(it, column)), number(point, column));
        }
        for (column, weight, whole) in
            [("mean_ms", "delivered", "delivered"), ("downlink_mean_kbps", "group_peers", "peers")]
        {
            let mean = total(&rows, |it| number(it, column) * number(it, weight)) / number(point, whole);
            assert!((mean - number(point, column)).abs() < 0.001, "{column}: {mean} {point:?}");
        }
    }
    let of_tick = |group: &str| number(groups.iter().find(|it| it["group"] == group).unwrap(), "age_mean_ms");
    assert!(of_tick("wifi") > of_tick("wired") + 3.0 && of_tick("europe") > of_tick("us-east") + 20.0);
    let (page, before) = (sandbox.read("out/report.html"), sandbox.read("out/groups.csv"));
    for finding in ["the freshest", "in the busiest peer", "site europe", "the server at us-east"] {
        assert!(page.contains(finding), "{finding}");
    }
    sandbox.exits(0, "run out/experiment.toml --engine sim --out again");
    assert_eq!(sandbox.read("again/groups.csv"), before);
}

#[test]
fn real_processes_pass_the_same_nat_and_downlinks_as_the_simulator() {
    let sandbox = Sandbox::new();
    let run = "run game --set peers=20 --set world.size=400 --set duration=2s --set warmup=2s --set repeats=1 \
        --set network.downlink=400kbit/s --set network.burst_bytes=0 --set 'sweep.scheme=[p2p,tick]' \
        --set drain=5s";
    sandbox.exits(0, &format!("{run} --out live"));
    sandbox.exits(0, &format!("{run} --out sim --engine sim"));
    for (live, sim) in sandbox.table("live/summary.csv").iter().zip(&sandbox.table("sim/summary.csv")) {
        for column in ["server_out_mbps", "server_in_mbps", "downlink_mean_kbps", "hops_mean"] {
            assert!(
                (number(live, column) / number(sim, column) - 1.0).abs() < 0.2 || had_a_lapse(live),
                "{column}: {live:?}\n{sim:?}"
            );
        }
        // A busy machine can only add.
        assert!(number(live, "age_mean_ms") > number(sim, "age_mean_ms") * 0.95, "{live:?}\n{sim:?}");
        let is_whole = number(live, "unseen_pct") < 5.0 && number(live, "missed_pct") < 5.0;
        assert!(is_whole || had_a_lapse(live), "{live:?}");
        assert_eq!(
            [live, sim].map(|it| it["relayed_pct"].parse().is_ok_and(|it: f64| it > 10.0)),
            [sim["scheme"] == "p2p"; 2]
        );
    }
}

#[test]
fn a_files_labels_name_its_sites_in_every_form_and_the_seeds_choice_is_told() {
    let sandbox = Sandbox::new();
    let keys = "scheme = 'server'\npeers = 10\nworld.size = 100\nduration = '1s'\n[network.latency_matrix]\nfile = 'm.csv'\nround_trip = false";
    sandbox.write("pinned.toml", format!("{keys}\nserver_site = 'fra'\npeer_sites = {{ 'St. Louis' = 1 }}"));
    for text in [
        ",nyc,fra,St. Louis\nnyc,0,40,15\nfra,40,0,55\nSt. Louis,15,56,0\n",
        "nyc;FRA;St. Louis\r\n0;40;15\r\n40;0;55\r\n15;56;0\r\n",
        "from,to,ms\nSt. Louis,fra,56\nfra,St. Louis,55\nnyc,fra,40\nnyc,St. Louis,15\n",
    ] {
        sandbox.write("m.csv", text);
        assert_eq!(sandbox.point(0, "pinned.toml --engine sim").0["mean_ms"], "111", "{text}");
    }
    sandbox.write("free.toml", keys);
    let (row, outcome) = sandbox.point(0, "free.toml --engine sim");
    let site = row["note"].strip_prefix("the seed put the server at the site ").unwrap();
    assert!(outcome.stderr.contains(&format!("the seed puts the server at the site {site};")), "{outcome:?}");
    let pinned = sandbox
        .point(0, &format!("free.toml --engine sim --set 'network.latency_matrix.server_site={site}'"))
        .0;
    assert_eq!([&pinned["mean_ms"], &pinned["note"]], [&row["mean_ms"], ""]);
}

#[test]
fn slips_in_the_network_keys_are_named() {
    let sandbox = Sandbox::new();
    for (setting, wanted) in [
        ("network.latency_matrix.server_site=europ", "did you mean \"europe\""),
        ("network.latency_matrix.measuring_site=4", "a number from 1 to 3"),
        ("network.latency_matrix.peer_sites={europe=0}", "no site has any weight"),
        ("network.latency_matrix.peer_sites={europe=1,1=2}", "given twice"),
        ("network.latency_matrix.peer_sites={europe=-1}", "0 or more"),
        ("network.latency_matrix.delays=[[0,1],[1,0]]", "a label for each"),
        ("network.latency_matrix.delays=[[0,1,1],[1,0],[1,1,0]]", "in row 2"),
        ("network.classes=[{share_pct=100,jitter=\"5ms\"}]", "at most network.classes[0].delay"),
        ("network.classes=[{share_pct=50,name=\"a\"},{share_pct=50,name=\"a\"}]", "a name of its own"),
        ("network.nat=full-cone", "none, cone, symmetric"),
        ("network.queue_limit=0s", "1ms to 60s"),
        ("schemes.tick.budget=1kbit/s", "give at least 14880bit/s"),
    ] {
        let refusal = sandbox.exits(2, &format!("check game --set '{setting}'")).stderr;
        assert!(refusal.contains(wanted), "{setting}: {refusal}");
    }
    for (setting, wanted) in [
        ("network.loss_burst=1s", "network.loss_burst has no effect"),
        ("network.delay=5ms", "takes the place of the file's latency matrix"),
        ("network.keepalive=1min", "keeps no mapping open"),
        ("peers=5", "the class \"open\" is less than one"),
    ] {
        let warning = sandbox.exits(0, &format!("check game --set {setting}")).stderr;
        assert!(warning.contains(wanted), "{setting}: {warning}");
    }
}

#[test]
fn setting_the_uplink_or_the_weights_keeps_the_rest_of_a_game() {
    let sandbox = Sandbox::new();
    let changes = "--set network.uplink=1Mbit/s --set 'network.latency_matrix.peer_sites={europe=1}'";
    sandbox.point(0, &format!("game --engine sim {SMALL} --set scheme=tick --set repeats=1 {changes}"));
    let groups: Vec<String> =
        sandbox.table("out/groups.csv").iter().map(|row| row["group"].clone()).collect();
    assert_eq!(groups, ["open", "wired", "strict", "wifi", "europe"]);
    assert!(sandbox.read("out/experiment.toml").contains("uplink = \"1Mbit/s\""));
}

#[test]
fn a_folder_from_before_a_key_can_be_resumed_unless_that_key_is_set() {
    let sandbox = Sandbox::new();
    let run = "run quick --engine sim --set peers=10 --out out";
    sandbox.exits(0, run);
    sandbox.edit("out/experiment.toml", "downlink = \"unlimited\"\n", "");
    assert!(
        sandbox
            .exits(2, &format!("{run} --resume --set network.downlink=1Mbit/s"))
            .stderr
            .contains("network.downlink")
    );
    sandbox.exits(0, &format!("{run} --resume"));
}

#[test]
fn an_age_among_few_shown_peers_passes_only_with_a_limit_on_the_unseen() {
    let sandbox = Sandbox::new();
    let starved = "--set scheme=tick --set schemes.tick.budget=10kbit/s --set world.size=100 --set peers=200 \
        --set duration=1s --set events.rate=0.01 --require 'age_mean_ms < 5000'";
    let outcome = sandbox.exits(1, &format!("run quick --engine sim {starved}"));
    assert!(outcome.stderr.contains("it is lossy, and nothing limits its unseen_pct of 81"), "{outcome:?}");
    sandbox.exits(0, &format!("run quick --engine sim {starved} --require 'unseen_pct < 90'"));
}

#[test]
fn a_node_program_is_judged_by_what_it_shows_like_a_built_in_scheme() {
    let Some(sandbox) = has_python().then(Sandbox::new) else { return };
    sandbox.exits(0, "init python");
    let run =
        format!("python.toml --engine sim {SMALL} --set positions.share=true --set movement.model=waypoint");
    let [ours, theirs] =
        ["server", "mine"].map(|name| sandbox.point(0, &format!("{run} --set scheme={name}")).0);
    for column in ["age_mean_ms", "drift_m", "unseen_pct", "ghost_pct", "postdated_pct"] {
        assert_eq!(ours[column], theirs[column], "{column}");
    }
}

#[test]
fn bots_that_only_show_have_data_to_the_end_and_their_downlinks_saturate() {
    let Some(sandbox) = with_the_udp_example() else { return };
    sandbox.edit("udp_bots.py", "tell(\"deliver\", node=self.node, id=tag)", "pass");
    let run = "udp.toml --set peers=12 --set world.size=150 --set positions.share=true --set warmup=1s --set drain=0s";
    let gate = "--require 'age_p99_ms < 5000' --require 'unseen_pct < 1'";
    let (row, _) = sandbox.decided_point(1, &format!("{run} --set duration=3s {gate}"));
    assert_status_or_open(
        &row,
        "lossy",
        "it lost every event; for a run with positions only, set events.rate = 0",
    );
    let (row, _) = sandbox.decided_point(0, &format!("{run} --set duration=10s --set events.rate=0 {gate}"));
    assert_status_or_open(&row, "ok", "");
    assert_eq!([&row["events"], &row["missed_pct"]], ["0", ""]);
    let age_ms = number(&row, "age_mean_ms");
    assert!(age_ms > 160.0 && (age_ms < 400.0 || is_open(&row)), "{row:?}");
    let (row, _) =
        sandbox.decided_point(0, &format!("{run} --set duration=3s --set network.downlink=20kbit/s"));
    assert_status_or_open(&row, "saturated-downlink", "downlinks were offered");
}
