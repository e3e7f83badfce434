//! What is reported of stages and faults: phases.csv, requirements on a phase, figures over time and the opening.

use crate::report_fixture::with_fixture;
use crate::reports::assert_shows;
use crate::support::{Sandbox, column, number};

/// All see each other.
const ROOM: &str = "scheme = 'server'\npeers = 10\nworld.size = 100\nnetwork.uplink = '10Mbit/s'\n";
const DEPLOY: &str =
    "load.stages = [{ name = 'ramp', online_pct = 100, over = '4s' }, { name = 'hold', over = '16s' }]
faults = [{ name = 'deploy', kind = 'restart', at = '14s', lasts = '2s' }]\n";
/// Each of n peers sends 4 events a second to all, so the server is full at about 11.
const SPIKE: &str = "server.cost_per_datagram = '1500us'
load = { start_pct = 25, stages = [{ name = 'hold', over = '8s' }, { name = 'spike', online_pct = 100, over = '15s' }] }\n";

fn with(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", format!("{ROOM}{settings}"));
    sandbox
}

#[track_caller]
fn assert_says(text: &str, wanted: &[&str]) {
    wanted.iter().for_each(|it| assert!(text.contains(it), "{it:?} is not in: {text}"));
}

/// What stands before the links to the sections.
fn opening(sandbox: &Sandbox) -> String {
    let page = sandbox.read("out/report.html");
    page[page.find("<h1").unwrap()..page.find("<nav").unwrap()].replace('\u{a0}', " ")
}

#[test]
fn the_stages_add_up_to_the_run_and_only_a_run_with_phases_has_their_table() {
    let sandbox = with(DEPLOY);
    let printed = sandbox.exits(0, "run e.toml --engine sim --out out --set repeats=2").stdout;
    let (rows, whole) = (sandbox.table("out/phases.csv"), &sandbox.table("out/summary.csv")[0]);
    for (name, wanted) in [
        ("phase", ["ramp", "hold", "deploy"]),
        ("kind", ["stage", "stage", "restart"]),
        ("from_s", ["3", "7", "14"]),
        ("to_s", ["7", "23", "16"]),
    ] {
        assert_eq!(column(&rows, name), wanted);
    }
    for name in ["events", "expected", "delivered", "missed", "missed_in_faults"] {
        assert_eq!(number(&rows[0], name) + number(&rows[1], name), number(whole, name), "{name}");
    }
    assert_eq!(column(&rows, "back_to_normal_s"), ["", "", &whole["back_to_normal_s"]]);
    assert!(number(&rows[2], "missed_pct") > 95.0 && rows[2]["status"] == "ok", "{:?}", rows[2]);
    assert!(printed.lines().any(|line| line.starts_with("deploy ")), "{printed}");
    assert_says(&sandbox.read("out/report.html"), &["<h2>Phases</h2>", "Peers online over time"]);

    let sheets = |folder: &str| {
        sandbox.exits(0, &format!("export {folder} -o {folder}.xlsx"));
        let book = std::fs::read(sandbox.path(&format!("{folder}.xlsx"))).unwrap();
        String::from_utf8_lossy(&book).matches("xl/worksheets/sheet").count() / 2
    };
    sandbox.write("plain.toml", format!("{ROOM}duration = '1s'"));
    assert!(!sandbox.exits(0, "run plain.toml --engine sim --out plain").stdout.contains("phase"));
    assert!(!sandbox.path("plain/phases.csv").exists());
    assert_eq!(sheets("out"), sheets("plain") + 1);
}

#[test]
fn a_requirement_that_no_phase_can_answer_is_refused_before_anything_runs() {
    let sandbox = with(DEPLOY);
    sandbox.write("plain.toml", ROOM);
    for (command, requirement, complaint) in [
        ("run e.toml", "hodl: p99_ms < 100", "unknown phase \"hodl\""),
        ("capacity e.toml", "hodl: p99_ms < 100", "unknown phase \"hodl\""),
        ("run plain.toml", "hold: p99_ms < 100", "there is no phase \"hold\""),
        ("run e.toml", "hold: back_to_normal_s < 1", "only a fault has back_to_normal_s"),
        ("run e.toml", "hold: datagrams < 1", "only a whole run has datagrams"),
        ("run e.toml", "hold: p98_ms < 1", "p98_ms"),
        ("run e.toml", ": p99_ms < 1", "is no requirement"),
    ] {
        let refusal =
            sandbox.exits(2, &format!("{command} --engine sim --out out --require '{requirement}'"));
        assert_says(&refusal.stderr, &[complaint]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn a_phase_is_judged_alone_and_the_opening_says_when_the_limit_was_passed() {
    let sandbox = with(SPIKE);
    let run = |code, out: &str, requirement: &str| {
        sandbox.exits(
            code,
            &format!("run e.toml --engine sim --set peers=16 --out {out} --require '{requirement}'"),
        )
    };
    run(0, "hold", "hold: p99_ms < 100");
    assert_eq!(column(&sandbox.table("hold/phases.csv"), "status"), ["ok", "saturated-server"]);
    assert_says(&run(1, "spike", "spike: p99_ms < 100").stderr, &["that phase is saturated-server"]);

    let printed = run(1, "out", "p99_ms < 100").stdout;
    let (_, rest) = printed.split_once("p99 passed 100 ms at ").expect(&printed);
    let (second, rest) = rest.split_once(" s, with ").unwrap();
    let online = rest.split_once(" online").unwrap().0;
    assert_says(&opening(&sandbox), &[&format!("p99 passed 100 ms at {second} s, with {online} online")]);
    let [second, online] = [second, online].map(|it| it.parse::<f64>().unwrap());
    // From 11 s on the spike brings 12 peers in 15 s.
    assert!((8.0..=13.0).contains(&online), "{printed}");
    assert!((4.0 + (second + 0.5 - 11.0) * 0.8 - online).abs() <= 1.0, "{printed}");
}

#[test]
fn a_search_finds_the_capacity_of_one_phase() {
    let sandbox = with(&format!("{SPIKE}repeats = 1").replace("'15s'", "'2s'").replace("'8s'", "'3s'"));
    let found = ["hold", "spike"].map(|phase| {
        sandbox.exits(0, &format!("capacity e.toml --out {phase} --require '{phase}: p99_ms < 200'"));
        let answer = &sandbox.table(&format!("{phase}/capacity.csv"))[0];
        assert!(number(answer, &format!("{phase}: p99_ms")) < 200.0, "{answer:?}");
        number(answer, "max_peers")
    });
    // Only a quarter are online in the first.
    assert!(found[0] > 2.0 * found[1], "{found:?}");
}

#[test]
fn a_world_that_is_never_back_meets_no_requirement_and_is_worse_than_any_that_is() {
    let sandbox = with("faults = [{ name = 'deploy', kind = 'restart', at = '8s', lasts = '1s' }]");
    sandbox.exits(0, "run e.toml --engine sim --out back --require 'deploy: back_to_normal_s < 1'");
    for (out, requirement) in [("never", "back_to_normal_s < 100"), ("out", "deploy: back_to_normal_s >= 0")]
    {
        let to_the_end = "--set faults.deploy.lasts=5s";
        let outcome = sandbox
            .exits(1, &format!("run e.toml --engine sim --out {out} {to_the_end} --require '{requirement}'"));
        assert_says(&outcome.stderr, &["never was back to normal"]);
        assert_says(&outcome.stdout, &[" never", "too soon to see the world back to normal"]);
    }
    assert_eq!(sandbox.table("never/summary.csv")[0]["back_to_normal_s"], "");
    let compare = |code, a: &str, b: &str| {
        sandbox.exits(code, &format!("compare {a} {b} --out {a}-{b} --allow back_to_normal_s=+100")).stderr
    };
    assert_says(&compare(1, "back", "never"), &["in B, it never was back to normal"]);
    compare(1, "never", "never");
    compare(0, "never", "back");
}

#[test]
fn the_opening_says_what_a_fault_cost_and_who_recovers_first() {
    let sandbox = with(DEPLOY);
    let printed = sandbox.exits(0, "run e.toml --engine sim --out out").stdout;
    let lost = number(&sandbox.table("out/summary.csv")[0], "missed_in_faults");
    let wanted = ["All saw the world again ", &format!("after “deploy”; {lost} updates were lost.")];
    assert_says(&printed, &wanted);
    assert_says(&opening(&sandbox), &wanted);

    // A mesh needs no server, and a relay must work off what came during the pause.
    let sandbox = with(&(DEPLOY.replace("restart", "pause") + "server.cost_per_datagram = '600us'"));
    sandbox.exits(0, "run e.toml --engine sim --out out --set sweep.scheme=[server,p2p]");
    assert_says(&opening(&sandbox), &["After “deploy”, p2p recovers first (0 s), then server ("]);
    sandbox.exits(0, "run e.toml --engine sim --out restart --set sweep.scheme=[server,p2p] --set faults.deploy.kind=restart");
    let lost = number(&sandbox.table("restart/summary.csv")[0], "missed_in_faults");
    let losses = format!("server lost the most, {lost} updates, and p2p the fewest, 0.");
    assert_says(&sandbox.read("restart/report.html"), &[&losses]);
}

#[test]
fn plot_draws_any_column_of_the_timeline_with_the_phases_marked() {
    let sandbox = with(&format!("{DEPLOY}sweep.scheme = ['server', 'p2p']"));
    sandbox.exits(0, "run e.toml --engine sim --out out");
    assert_shows(&sandbox.read("out/e.svg"), &["Peers online", "Missed deliveries (%)", "Faults are shaded"]);
    assert_eq!(sandbox.exits(0, "plot out -o own.svg --x time --y online,missed --bare").stderr, "");
    let wanted =
        ["Time since the start of the run (s)", "in each second", "ramp hold deploy", "server", "p2p"];
    assert_shows(&sandbox.read("own.svg"), &wanted);
    sandbox.exits(0, "plot out -o own.svg --x time --y missed_pct --x-range 12:20 --bare");
    assert!(!sandbox.read("own.svg").contains("ramp"));
    for (options, complaint) in [
        ("--x time --y hops_mean", "hops_mean is not measured second by second"),
        ("--x time --y p98_ms", "p98_ms"),
        ("--x time --kind cdf", "only lines go along time"),
        ("--x scheme --y online", "needs time"),
    ] {
        assert_says(&sandbox.exits(2, &format!("plot out -o bad.svg {options}")).stderr, &[complaint]);
    }
}

#[test]
fn an_older_folder_is_drawn_over_time_with_what_it_has() {
    let sandbox = with_fixture();
    sandbox.exits(0, "report old");
    assert_says(&sandbox.read("old/report.html"), &["Mean delay over time", "the second of its arrival"]);
    sandbox.exits(0, "plot old -o own.svg --x time");
    assert_shows(&sandbox.read("own.svg"), &["Mean delay (ms)", "Server CPU", "the second of its arrival"]);
    let warnings = sandbox.exits(0, "plot old -o own.svg --x time --y mean_ms,missed_pct").stderr;
    assert_says(&warnings, &["No second has a value for missed_pct"]);
}
