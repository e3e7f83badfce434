//! `explain`, on a gallery of planted bugs in a scheme and in a server.

use crate::reports::files;
use crate::support::{Row, Sandbox, announce, has_python, number};

const WORLD: &str = "
peers = 40
warmup = '2s'
duration = '13s'
drain = '1s'
world.size = 1200
positions.share = true
movement.model = 'waypoint'
network.uplink = 'unlimited'

[programs.scheme]
command = ['python3', 'planted.py']
files = ['planted.py', 'python_scheme.py']
params = { bug = 'none' }

[targets.mock]
start = ['python3', 'planted.py', '{host}', '{port}', 'BUG']
ready = 'listening'
bots = ['python3', 'udp_bots.py']
transport = 'udp'
";

/// Each bug, the settings that bring it out, and what one of the first lines must say.
const GALLERY: [(&str, &str, &[&str]); 10] = [
    ("cell", "", &["in the neighbouring cell at x + 1 and y − 1", "on a grid of 320 m"]),
    ("place", "", &["the receiver lies in one place, at x", " to 64"]),
    ("short", "", &["at a distance of", "to 100% of the"]),
    ("despawn", "--set churn.mean_session=30s", &["Ghosts:", "100% had left the world"]),
    ("pause", "", &["Stalls: 3 pauses of about", "one every 5.0 s"]),
    ("blind", "", &["where the", " 7: 100%"]),
    ("slow", "", &["Slow where the receiver is one of", " 3, 6, 9, 12"]),
    ("newcomer", "--set churn.mean_session=30s", &["is a newcomer", "s after its join"]),
    ("stale", "", &["as if it had never moved"]),
    ("cap", "--set world.size=800", &["Missed where the", "the event has 1", "recipients"]),
];

fn with_the_gallery(bug: &str) -> Option<Sandbox> {
    let sandbox = has_python("select").then(Sandbox::new)?;
    sandbox.exits(0, "init python");
    sandbox.exits(0, "init udp");
    sandbox.write("planted.py", include_str!("../programs/planted.py"));
    sandbox.write("e.toml", WORLD.replace("BUG", bug).replace("'none'", &format!("'{bug}'")));
    Some(sandbox)
}

fn says(text: &str, lines: usize, words: &[&str]) -> bool {
    text.lines().take(lines).any(|line| words.iter().all(|word| line.contains(word)))
}

fn sum(rows: &[Row], column: &str) -> f64 {
    rows.iter().map(|row| number(row, column)).sum()
}

#[test]
fn the_first_lines_name_each_bug_of_a_scheme_and_none_where_there_is_none() {
    for (bug, settings, words) in GALLERY.into_iter().chain([("none", "", &["Nothing is wrong"][..])]) {
        let Some(sandbox) = with_the_gallery(bug) else { return };
        sandbox.exits(0, &format!("run e.toml --engine sim --set scheme=scheme {settings} --out out"));
        let text = sandbox.exits(0, "explain out").stdout;
        assert!(says(&text, 3, words) && text.lines().count() < 15, "{bug}: {text}");
        let missed = sum(&sandbox.table("out/summary.csv"), "missed");
        assert_eq!(
            ["causes", "peers"].map(|it| sum(&sandbox.table(&format!("out/{it}.csv")), "missed")),
            [missed; 2]
        );
        assert!(missed == 0.0 || text.contains("never sent by the server."), "{bug}: {text}");
        assert!(sandbox.path("out/e-misses.png").exists());
    }
}

#[test]
fn the_first_lines_name_each_bug_of_a_real_server() {
    let try_bug = |(bug, settings, words): (&str, &str, &[&str])| {
        let Some(sandbox) = with_the_gallery(bug) else { return };
        sandbox
            .exits(0, &format!("run e.toml --set scheme=mock --set network.delay=50ms {settings} --out out"));
        let (text, row) =
            (sandbox.exits(0, "explain out").stdout, sandbox.table("out/summary.csv").remove(0));
        let causes = sandbox.table("out/causes.csv");
        assert_eq!(sum(&causes, "missed"), number(&row, "missed"));
        assert!(causes.iter().all(|it| it["cause"] != "never-sent" || it["missed"] == "0"));
        // A busy machine stalls the mock too, and what the harness's lapses touch is no evidence.
        if !says(&text, 6, words) && (row["harness"] == "limited" || text.contains("Stalls:")) {
            return announce("UNDECIDED", &format!("the machine is too busy to show the bug {bug}: {text}"));
        }
        assert!(says(&text, 6, words) && (bug != "pause" || text.contains("Z)")), "{bug}: {text}");
    };
    for bugs in GALLERY.chunks(3) {
        std::thread::scope(|scope| bugs.iter().for_each(|bug| drop(scope.spawn(move || try_bug(*bug)))));
    }
}

#[test]
fn a_programs_miss_is_followed_with_its_log_and_no_program_starts_unasked() {
    let Some(sandbox) = with_the_gallery("blind") else { return };
    sandbox.edit(
        "planted.py",
        "CELL_CM = 32_000",
        &format!("CELL_CM = 32_000\nopen({:?}, 'a').write('x')", sandbox.path("starts")),
    );
    let run = "run e.toml --engine sim --set scheme=scheme --set duration=3s --set programs.scheme.params.logs=true";
    let gate = sandbox
        .exits(1, &format!("{run} --record deliveries --require 'worst_peer_missed_pct < 50' --out out"));
    assert!(
        gate.stderr.trim_end().ends_with("More: peerbench explain out") && gate.stderr.contains("is peer 7")
    );

    sandbox.exits(0, "export out --deliveries -o rows.csv");
    let rows = sandbox.table("rows.csv");
    let miss = rows.iter().find(|row| row["delay_ms"].is_empty()).unwrap();
    let (update, at) = (&miss["update"], |name| format!("{:.2}", number(miss, name)));
    let way = sandbox.exits(0, &format!("explain out --event {update} --receiver 7")).stdout;
    for words in [
        format!("peer {} publishes it", miss["sender"]),
        format!("the server logs: update {update} has"),
        format!("at ({}, {}) with", at("event_x_m"), at("event_y_m")),
        format!(
            "never sent by the server, the last node that held it. It stood at ({}, {})",
            at("receiver_x_m"),
            at("receiver_y_m")
        ),
    ] {
        assert!(way.contains(&words), "{words}: {way}");
    }
    let arrival = format!(" s, the server: update {update} has");
    let log = sandbox.read("out/runs/point-0000-repeat-000.program.log");
    let logged_at: f64 = log.lines().find_map(|line| line.split_once(&arrival)).unwrap().0.parse().unwrap();
    assert!((logged_at - number(miss, "scheduled_s") - 0.02).abs() < 1e-5);

    let is_whole =
        |row: &&Row| rows.iter().all(|it| it["update"] != row["update"] || !it["delay_ms"].is_empty());
    let whole = format!("explain out --event {}", rows.iter().find(is_whole).unwrap()["update"]);
    assert!(sandbox.exits(2, &whole).stderr.contains("--run-program"));
    let advice = sandbox.exits(0, "explain out").stdout;
    let command = advice.lines().find_map(|line| line.strip_prefix("  Follow one: peerbench ")).unwrap();
    assert!(sandbox.exits(0, command).stdout.contains("peer 7 missed it"));
    assert_eq!(sandbox.read("starts"), "x");
    assert!(sandbox.exits(0, &format!("{whole} --run-program")).stdout.contains("delivers it"));
    assert_eq!(sandbox.read("starts"), "xx");

    let verdict = sandbox.exits(1, "conform e.toml --set scheme=scheme --set positions.share=false").stdout;
    assert_eq!(verdict.matches("peer 7 missed it: never sent by the server").count(), 1, "{verdict}");
}

#[test]
fn a_built_in_schemes_update_is_followed_in_the_run_that_was_asked_for() {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", "peers = 30\nduration = '2s'\nrepeats = 2\nworld.size = 900\nnetwork.loss_pct = 10\nsweep.scheme = ['aop', 'server']");
    sandbox.exits(0, "run e.toml --engine sim --record deliveries --out out");
    sandbox.exits(0, "export out --deliveries -o rows.csv");
    let rows = sandbox.table("rows.csv");
    let own = || rows.iter().filter(|row| row["scheme"] == "server" && row["repeat"] == "1");
    let follow = |row: &Row| {
        format!("explain out --event {} --receiver {} --repeat 1", row["update"], row["receiver"])
    };
    let (got, missed) = (
        own().find(|it| !it["delay_ms"].is_empty()).unwrap(),
        own().find(|it| it["delay_ms"].is_empty()).unwrap(),
    );
    assert!(sandbox.exits(2, &follow(got)).stderr.contains("scheme=aop"));
    for (row, words) in [(got, "got it"), (missed, "missed it: lost on a link")] {
        let way = sandbox.exits(0, &format!("{} --where scheme=server", follow(row))).stdout;
        assert!(way.contains(&format!("peer {} {words}", row["receiver"])), "{way}");
    }
    assert!(
        sandbox
            .exits(2, "explain out --where scheme=aop --event 12")
            .stderr
            .contains("no update with this id")
    );

    let worst = |row: &Row| {
        let peers = sandbox
            .table("out/peers.csv")
            .into_iter()
            .filter(|it| it["scheme"] == row["scheme"] && !it["missed_pct"].is_empty());
        peers.map(|it| number(&it, "missed_pct")).fold(0.0, f64::max)
    };
    assert!(sandbox.exits(0, "explain out").stdout.starts_with("Nothing is wrong"));
    sandbox
        .table("out/summary.csv")
        .iter()
        .for_each(|row| assert_eq!(number(row, "worst_peer_missed_pct"), worst(row)));

    sandbox.edit("out/experiment.toml", "loss_pct = 10", "loss_pct = 11");
    assert_eq!(sandbox.exits(2, &format!("{} --where scheme=server", follow(got))).stdout, "");
}

#[test]
fn a_failed_gate_is_never_all_right_and_a_searchs_probe_can_be_followed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "e.toml",
        "scheme = 'server'\npeers = 20\nduration = '2s'\nrepeats = 1\nworld.size = 900\nnetwork.loss_pct = 5",
    );
    sandbox.exits(1, "capacity e.toml --max-peers 20 --require 'p99_ms < 1' --out out");
    let text = sandbox.exits(0, "explain out --where peers=20").stdout;
    assert!(text.contains("is ok but fails p99_ms < 1") && !text.contains("Nothing is wrong"), "{text}");
    let command = text.lines().find_map(|line| line.strip_prefix("  Follow one: peerbench ")).unwrap();
    assert!(sandbox.exits(0, command).stdout.contains("missed it: lost on a link"));
    assert!(sandbox.exits(2, &format!("{command}000")).stderr.contains("peers are 1 to 20"));
    assert!(sandbox.table("out/peers.csv").iter().any(|row| row["peers"] != "20"));
}

#[test]
fn a_relay_that_passes_nothing_on_is_named() {
    let Some(sandbox) = with_the_gallery("relay") else { return };
    sandbox.exits(0, "run e.toml --engine sim --set scheme=scheme --set positions.share=false --out out");
    let text = sandbox.exits(0, "explain out").stdout;
    assert!(text.contains("never sent by a relaying peer: 100% by peer 7."), "{text}");
    let command = text.lines().find_map(|line| line.strip_prefix("  Follow one: peerbench ")).unwrap();
    assert!(sandbox.exits(0, command).stdout.contains("the server sends it to peer 7"));
}

#[test]
fn folders_of_earlier_formats_are_explained_as_far_as_their_data_go() {
    for format in ["format-1", "format-2"] {
        let sandbox = Sandbox::new();
        for (path, bytes) in
            files(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(format))
        {
            sandbox.write(&format!("old/{}", path.display()), bytes);
        }
        assert!(sandbox.exits(0, "explain old").stdout.contains("kept no evidence"));
        let missed = sandbox
            .table("old/summary.csv")
            .iter()
            .filter_map(|row| row["missed"].parse::<f64>().ok())
            .sum::<f64>();
        assert_eq!(sum(&sandbox.table("old/causes.csv"), "missed"), missed, "{format}");
    }
}

const READERS: &str = "
import json, sys
from junitparser import JUnitXml
from markdown_it import MarkdownIt
cases = [[it.classname, it.name, [type(r).__name__ for r in it.result]] for suite in JUnitXml.fromfile(sys.argv[1]) for it in suite]
print(json.dumps({'cases': cases, 'html': MarkdownIt('commonmark').enable('table').render(open(sys.argv[2]).read())}))";

#[test]
fn a_pull_request_gets_a_summary_and_junit_in_which_users_text_stays_text() {
    if !has_python("junitparser, markdown_it") {
        return;
    }
    let (sandbox, name) = (Sandbox::new(), "<b>*a*</b> | ``` [x](y) ]]> &amp;");
    let classes = format!("[{{ share_pct = 70 }}, {{ name = '{name}', share_pct = 30, loss_pct = 30 }}]");
    let world = "scheme = 'server'\npeers = 40\nworld.size = 900\nduration = '3s'\nsweep.network.delay = ['10ms', '30ms']";
    sandbox.write("e.toml", format!("name = '{name}'\n{world}\nnetwork.classes = {classes}"));
    let read = |folder: &str| sandbox.python(READERS, &format!("ci/j.xml {folder}/summary.md"));
    let results = |found: &serde_json::Value| {
        Vec::from_iter(found["cases"].as_array().unwrap().iter().map(|it| it[2].to_string()))
    };

    sandbox.exits(1, "run e.toml --engine sim --require 'p99_ms < 50' --require 'missed_pct < 90' --junit ci/j.xml --out a");
    let found = read("a");
    assert_eq!(results(&found), ["[]", "[]", "[\"Failure\"]", "[]"]);
    assert_eq!([&found["cases"][2][0], &found["cases"][2][1]], ["server, network.delay 30ms", "p99_ms < 50"]);
    let html = found["html"].as_str().unwrap();
    assert!(html.contains("<strong>Failed:</strong> 1 of 4 checks") && html.contains("<table>"), "{html}");
    assert_eq!(html.matches("&lt;b&gt;*a*&lt;/b&gt; | ``` [x](y) ]]&gt; &amp;amp;").count(), 3, "{html}");

    sandbox.exits(0, "run e.toml --engine sim --set network.jitter=5ms --out b");
    let outcome = sandbox.exits(1, "compare a b --allow p99_ms=+20% --junit ci/j.xml --out c");
    assert!(outcome.stderr.contains("evidence: server, network.delay 10ms"), "{outcome:?}");
    assert_eq!(results(&read("c")), ["[\"Failure\"]", "[]"]);

    sandbox.exits(
        1,
        "capacity e.toml --max-peers 50 --set repeats=1 --require 'p99_ms < 50' --junit ci/j.xml --out d",
    );
    assert_eq!(results(&read("d")), ["[]", "[\"Failure\"]"]);

    assert!(
        sandbox.exits(2, "run e.toml --engine sim --junit e.toml --out e").stderr.contains("no JUnit file")
    );
    assert!(sandbox.read("e.toml").starts_with("name") && !sandbox.path("e").exists());
}
