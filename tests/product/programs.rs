//! Node programs: the Python scheme that users copy, and programs that go wrong.

use nix::sys::signal::Signal;

use crate::clusters::TestCluster;
use crate::processes::{Background, assert_none_left, has_proc, processes, wait_until};
use crate::support::{Row, Sandbox, find_program, finish, number, require, without_wall_time};

const ONE_POINT: &str = "python.toml --set scheme=mine --set peers=25";

pub fn has_python() -> bool {
    require("python3", find_program("python3").is_some())
}

fn with_the_python_scheme() -> Option<Sandbox> {
    let sandbox = has_python().then(Sandbox::new)?;
    sandbox.exits(0, "init python");
    Some(sandbox)
}

fn simulate(sandbox: &Sandbox, arguments: &str, out: &str) -> Row {
    sandbox.exits(0, &format!("run {ONE_POINT} --engine sim {arguments} --out {out}"));
    sandbox.table(&format!("{out}/summary.csv")).remove(0)
}

#[test]
fn the_python_scheme_measures_like_server_and_twice_alike() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    let [first, second] = ["first", "second"].map(|out| {
        sandbox.exits(
            0,
            &format!("run python.toml --engine sim --set server.cost_per_datagram=50us --out {out}"),
        );
        without_wall_time(sandbox.table(&format!("{out}/summary.csv")))
    });
    assert_eq!(first, second);
    for (mine, server) in first[..2].iter().zip(&first[2..]) {
        assert!(number(mine, "expected") > 100.0 && mine["missed"] == "0" && mine["status"] == "ok");
        assert_eq!(mine["expected"], server["expected"]);
        assert!((number(mine, "mean_ms") - number(server, "mean_ms")).abs() < 0.01, "{mine:?} {server:?}");
    }
    assert!(sandbox.exits(0, &format!("conform {ONE_POINT}")).stdout.contains("conforms in all 9 worlds"));
}

#[test]
fn it_runs_live_and_on_a_cluster_from_the_result_folders_own_copy() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    let simulated = simulate(&sandbox, "--set drain=5s", "sim");
    let agrees = |live: &Row| {
        assert_eq!([&live["expected"], &live["missed"]], [&simulated["expected"], "0"], "{live:?}");
        assert!(number(live, "mean_ms") > 39.0, "{live:?}");
    };
    std::fs::remove_file(sandbox.path("python_scheme.py")).unwrap();
    sandbox.exits(0, "run sim/experiment.toml --out live");
    agrees(&sandbox.table("live/summary.csv")[0]);

    let Some(cluster) = TestCluster::on_loopback(2) else { return };
    cluster.exits(0, &format!("run {} --out out", sandbox.path("sim/experiment.toml").display()));
    agrees(&cluster.sandbox.table("out/summary.csv")[0]);
}

#[test]
fn a_metric_works_in_tables_figures_requirements_and_comparisons() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    let run = format!("run {ONE_POINT} --engine sim");
    let narrow = sandbox.exits(0, &format!("{run} --require 'recipients < 3' --out narrow"));
    assert!(
        narrow.stdout.contains("Self-reported, and not checked by the harness: recipients."),
        "{narrow:?}"
    );
    let row = sandbox.table("narrow/summary.csv").remove(0);
    let per_event = number(&row, "expected") / number(&row, "events");
    assert!((number(&row, "recipients") - per_event).abs() < 0.1, "{row:?}");
    assert!(sandbox.read("narrow/python.svg").contains("Recipients of an update, self-reported"));
    let page = sandbox.read("narrow/report.html");
    let heading = page.lines().find(|line| line.contains("<code>recipients</code></button>")).unwrap();
    assert!(heading.contains("self-reported"), "{heading}");

    let wide = format!("{run} --set programs.mine.params.margin_m=900 --require 'recipients < 3' --out wide");
    assert!(sandbox.exits(1, &wide).stderr.contains("does not meet recipients < 3"));
    assert!(
        sandbox
            .exits(0, "compare narrow wide --out both")
            .stdout
            .contains("self-reported recipients differs")
    );
    assert_eq!(sandbox.table("both/comparison.csv")[0]["recipients_a"], row["recipients"]);
}

#[test]
fn charged_time_delays_and_then_saturates_and_a_declared_size_is_what_the_link_pays() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    let plain = simulate(&sandbox, "", "plain");
    sandbox.edit(
        "python_scheme.py",
        "recipients = self.who",
        "self.charge(self.params['server'])\n            recipients = self.who",
    );
    sandbox.edit(
        "python_scheme.py",
        "self.deliver(update)",
        "self.charge(self.params['peer']); self.deliver(update)",
    );
    let charging = |server: u32, peer: u32| {
        let params = format!("--set 'programs.mine.params={{server={server},peer={peer}}}'");
        simulate(&sandbox, &params, &format!("{server}-{peer}"))
    };
    let added = number(&charging(300, 700), "mean_ms") - number(&plain, "mean_ms");
    assert!((1.0..1.05).contains(&added), "{added}");
    assert_eq!(charging(20_000, 0)["status"], "saturated-server");
    assert_eq!(charging(0, 600_000)["status"], "saturated-peer");

    sandbox.edit("python_scheme.py", "size=self.constants[\"position_bytes\"] - HEADER_BYTES", "size=130");
    let added = number(&charging(0, 0), "uplink_mean_kbps") - number(&plain, "uplink_mean_kbps");
    assert!((added - 4.0 * 100.0 * 8.0 / 1000.0).abs() < 0.01, "{added}");
}

#[test]
fn conform_fails_a_program_that_drops_or_draws_its_own_chance() {
    for (old, new, complaint) in [
        ("self.deliver(update)", "self.id == 2 or self.deliver(update)", "were missed"),
        (
            "[SERVER], updates=[update]",
            "[SERVER], None, [update], size=random.randrange(500)",
            "from one seed differ",
        ),
    ] {
        let Some(sandbox) = with_the_python_scheme() else { return };
        sandbox.edit("python_scheme.py", old, new);
        assert!(sandbox.exits(1, &format!("conform {ONE_POINT}")).stdout.contains(complaint));
    }
}

fn with_broken_programs(faults: &[&str]) -> Option<Sandbox> {
    let sandbox = (has_python() && has_proc()).then(Sandbox::new)?;
    sandbox.write("broken.py", include_str!("../programs/broken.py"));
    let experiment = "scheme = 'mine'\npeers = 3\nwarmup = '500ms'\nduration = '500ms'\ndrain = '200ms'
        programs.mine.command = ['python3', 'broken.py']";
    sandbox.write("e.toml", format!("{experiment}\nsweep.programs.mine.params.fault = {faults:?}"));
    Some(sandbox)
}

#[track_caller]
fn assert_no_program_is_left(sandbox: &Sandbox) {
    assert_none_left(sandbox);
    wait_until("no program is left", || {
        ["broken.py", "grandchild"].iter().all(|argument| processes(&sandbox.path(""), argument).is_empty())
    });
}

fn each_fails_only_its_own_run(engine: &str, cases: &[(&str, &[&str])]) {
    let faults: Vec<&str> = cases.iter().map(|case| case.0).chain(["none"]).collect();
    let Some(sandbox) = with_broken_programs(&faults) else { return };
    let mut command = sandbox.command(&format!("run e.toml --engine {engine} --out out"));
    let outcome = finish(command.env_remove("PYTHONUNBUFFERED"));
    assert_eq!(outcome.code, 1, "{outcome:?}");
    let rows = sandbox.table("out/summary.csv");
    for (row, (_, wanted)) in rows.iter().zip(cases) {
        assert!(row["status"] == "failed" && wanted.iter().all(|it| row["note"].contains(it)), "{row:?}");
    }
    assert_eq!(rows[cases.len()]["status"], "no-data");
    assert_no_program_is_left(&sandbox);
}

const THE_LINE: &str = r#"It was sent `{"type":"publish""#;
const QUICK_FAULTS: [(&str, &[&str]); 8] = [
    ("crash", &["exit status: 3", THE_LINE, "last words", "Likely cure"]),
    ("chatter", &["is not JSON", THE_LINE, "wrote `hello there`", "last words", "to stderr"]),
    ("long", &["over 16 MiB", THE_LINE, "last words", "newline"]),
    ("forged", &["12345, which never reached this node", THE_LINE, "last words", "\"updates\""]),
    ("misspelt", &["did you mean \"deliver\"", THE_LINE]),
    ("huge", &["its value is 1e308"]),
    ("two-lines", &["more than one line"]),
    ("stranger", &["peer 999, which is no node"]),
];
const SLOW_FAULTS: [(&str, &[&str]); 2] = [
    ("hang", &["did not answer within 6 s", THE_LINE, "last words", "endless loop"]),
    ("no-flush", &["did not answer within 12 s", r#"{"type":"init""#, "newline and flush"]),
];

#[test]
fn a_program_that_goes_wrong_fails_one_simulated_run() {
    each_fails_only_its_own_run("sim", &[&SLOW_FAULTS[..], &QUICK_FAULTS].concat());
}

#[test]
fn a_program_that_goes_wrong_fails_one_live_run() {
    each_fails_only_its_own_run("live", &[&SLOW_FAULTS[..], &QUICK_FAULTS].concat());
}

#[test]
fn no_program_or_child_of_one_outlives_a_killed_orchestrator() {
    for engine in ["sim", "live"] {
        let Some(sandbox) = with_broken_programs(&["hang"]) else { return };
        let mut sweep =
            Background::start(&sandbox, sandbox.command(&format!("run e.toml --engine {engine} --out out")));
        wait_until("it hangs", || sandbox.read("stderr").contains("last words"));
        assert!(!processes(&sandbox.path(""), "grandchild").is_empty());
        sweep.signal(Signal::SIGKILL);
        sweep.assert_exits(None);
        assert_no_program_is_left(&sandbox);
    }
}

#[test]
fn a_missing_program_fails_its_run_and_only_a_run_starts_one() {
    let sandbox = Sandbox::new();
    let experiment =
        "peers = 5\nduration = '1s'\ndrain = '10s'\nworld.size = 300\nsweep.scheme = ['absent', 'marks', 'server']
        programs.absent.command = ['./absent']\nprograms.marks.command = ['touch', 'started']";
    sandbox.write("e.toml", experiment);
    for engine in ["live", "sim"] {
        sandbox.exits(1, &format!("run e.toml --engine {engine} --out {engine}"));
        let rows = sandbox.table(&format!("{engine}/summary.csv"));
        assert!(
            rows[0]["note"].contains("`./absent` cannot be started")
                && rows[0]["note"].contains("install it")
        );
        assert_eq!(rows[2]["missed"], "0");
        std::fs::remove_file(sandbox.path("started")).unwrap();
    }
    for command in [
        "check e.toml",
        "check e.toml --engine live",
        "check e.toml --engine sim",
        "check sim/experiment.toml --engine sim",
        "plot sim -o x.png",
        "report sim",
        "export sim -o x.xlsx",
        "compare sim live --out both",
    ] {
        sandbox.exits(0, command);
        assert!(!sandbox.path("started").exists() && !sandbox.path("sim/started").exists(), "{command}");
    }
}

#[test]
fn a_program_that_is_edited_during_a_sweep_ends_it() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    sandbox.edit(
        "python_scheme.py",
        "HEADER_BYTES = 32",
        "HEADER_BYTES = 32\nprint('loaded')\nopen(__file__, 'a').write('#')",
    );
    let outcome = sandbox.exits(1, "run python.toml --engine sim --jobs 1 --out out");
    assert!(outcome.stderr.contains("python_scheme.py was changed during the sweep"), "{outcome:?}");
    assert!(
        outcome.stderr.contains("mine: loaded") && outcome.stderr.contains("another --out"),
        "{outcome:?}"
    );
}

#[test]
fn a_live_servers_cpu_includes_its_programs() {
    let Some(sandbox) = with_the_python_scheme() else { return };
    let spin = "import time; end = time.process_time() + 0.002\n            while time.process_time() < end: pass\n            recipients = self.who";
    sandbox.edit("python_scheme.py", "recipients = self.who", spin);
    sandbox.exits(0, &format!("run {ONE_POINT} --set duration=2s --set drain=10s --out out"));
    let row = sandbox.table("out/summary.csv").remove(0);
    // A hundred events a second, at 2 ms each. A server that is behind does some of that after the window.
    let share_in_window = 1.0 - number(&row, "max_ms") / 2000.0;
    assert!(number(&row, "server_cpu_pct") > 15.0 * share_in_window, "{row:?}");
}

#[test]
fn slips_in_a_programs_table_are_named() {
    let sandbox = Sandbox::new();
    let check = |code, text: &str| {
        sandbox.write("e.toml", format!("programs.a.command = ['true']\n{text}"));
        sandbox.exits(code, "check e.toml").stderr
    };
    assert!(check(0, "").contains("does not run unless you set scheme"));
    assert_eq!(check(0, "scheme = 'server'\nprograms.a.metrics.queue = {}\nfigure.y = ['queue']"), "");
    assert!(check(2, "schemes.a.size = 3").contains("programs.a.params"));
    assert!(check(2, "programs.a.params.most = [inf]").contains("JSON has no inf"));
    assert!(check(2, "programs.b.command = ['node ./b.js']").contains("no shell splits it"));
    let clash = "sweep.scheme = ['a', 'b']\nprograms.a.metrics.queue.merge = 'max'
        programs.b = { command = ['true'], metrics.queue.merge = 'sum' }";
    assert!(check(2, clash).contains("another merge or unit"));
}
