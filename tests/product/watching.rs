//! A run second by second: timeline.csv, the current second, `--prometheus`, scraped metrics and growing memory.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;

use crate::processes::{Background, wait_until};
use crate::reports::files;
use crate::support::{Row, Sandbox, announce, column, finish, has_python, number};
use crate::target_support::with_mock;

/// All see each other's events.
const WORLD: &str = "
peers = 4
warmup = '500ms'
drain = '1s'
world.size = 100
events.placement = 'in-aoi'
network.uplink = 'unlimited'
";

const COUNTS: [&str; 7] =
    ["events", "expected", "delivered", "missed", "missed_in_faults", "duplicates", "unneeded"];

fn sandbox_with(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("mine.toml", format!("{WORLD}{settings}"));
    sandbox
}

/// Of a table that may not be there yet.
fn seconds_so_far(sandbox: &Sandbox) -> usize {
    std::fs::read_to_string(sandbox.path("out/timeline.csv"))
        .map_or(0, |it| it.lines().count().saturating_sub(1))
}

/// For points that differ in their scheme.
#[track_caller]
fn assert_adds_up(sandbox: &Sandbox, window_s: f64) {
    let timeline = sandbox.table("out/timeline.csv");
    for point in sandbox.table("out/summary.csv") {
        let rows = Vec::from_iter(
            timeline.iter().filter(|it| it["scheme"] == point["scheme"] && it["finished"] == "1"),
        );
        let sum = |amount: &dyn Fn(&Row) -> f64| rows.iter().map(|row| amount(row)).sum::<f64>();
        let assert_near = |name: &str, found: f64| {
            assert!(
                (found - number(&point, name)).abs() <= 1e-3 + found * 1e-3,
                "{name} is {found}: {point:?}"
            )
        };
        for name in COUNTS {
            assert_eq!(sum(&|row| number(row, name)), number(&point, name), "{name} in {point:?}");
        }
        let delays = sum(&|row| row["mean_ms"].parse().unwrap_or(0.0) * number(row, "delivered"));
        assert_near("mean_ms", delays / number(&point, "delivered"));
        let length = |row: &Row| (window_s + number(rows[0], "second") - number(row, "second")).min(1.0);
        for name in ["server_in_mbps", "server_out_mbps", "server_busy_pct", "server_cpu_pct"] {
            if point[name].is_empty() {
                assert!(rows.iter().all(|row| row[name].is_empty()), "{name}");
            } else {
                assert_near(
                    name,
                    sum(&|row| number(row, name) * length(row)) / window_s / number(&point, "repeats"),
                );
            }
        }
    }
}

#[test]
fn a_simulated_timeline_adds_up_and_is_the_same_for_any_jobs_and_from_export() {
    let sandbox = sandbox_with(
        "repeats = 2\nsweep.scheme = ['server', 'p2p']\nnetwork.loss_pct = 2\n\
        load.start_pct = 50\nload.stages = [{ name = 'ramp', online_pct = 100, over = '2s' }, { name = 'hold', over = '4500ms' }]\n\
        [[faults]]\nname = 'deploy'\nkind = 'restart'\nat = '3s'\nlasts = '1s'",
    );
    sandbox.exits(0, "run mine.toml --engine sim --set peers=12 --jobs 1 --out out");
    sandbox.exits(0, "run mine.toml --engine sim --set peers=12 --jobs 3 --out again");
    let (text, rows) = (sandbox.read("out/timeline.csv"), sandbox.table("out/timeline.csv"));
    assert_eq!(text, sandbox.read("again/timeline.csv"));
    assert_adds_up(&sandbox, 6.5);
    assert_eq!(rows.len(), 2 * 2 * 7);
    assert_eq!(column(&rows[..7], "second"), ["0.5", "1.5", "2.5", "3.5", "4.5", "5.5", "6.5"]);
    assert_eq!(column(&rows[..5], "phase"), ["ramp", "ramp", "hold+deploy", "hold+deploy", "hold"]);
    assert!(number(&rows[0], "online") < 12.0 && rows[6]["online"] == "12" && rows[0]["utc"].is_empty());
    assert!(number(&rows[2], "missed_in_faults") > 0.0);

    sandbox.exits(0, "export out --timeline -o seconds.csv");
    assert_eq!(sandbox.read("seconds.csv"), text);
    sandbox.exits(0, "export out --timeline --decimal-comma -o seconds.csv");
    assert!(sandbox.read("seconds.csv").contains(";0;0,5;;1;ramp;"));
    sandbox.exits(2, "export out --timeline --force -o out/timeline.csv");
}

#[test]
fn an_old_folder_gives_the_columns_that_it_has() {
    for format in ["format-1", "format-2"] {
        let (sandbox, folder) =
            (Sandbox::new(), format!("{}/tests/fixtures/{format}", env!("CARGO_MANIFEST_DIR")));
        sandbox.exits(0, &format!("export '{folder}' --timeline -o seconds.csv"));
        sandbox.exits(0, &format!("export '{folder}' -o points.csv"));
        let delivered = |table| sandbox.table(table).iter().map(|row| number(row, "delivered")).sum::<f64>();
        assert_eq!(delivered("seconds.csv"), delivered("points.csv"));
        let first = sandbox.table("seconds.csv").remove(0);
        assert!(number(&first, "mean_ms") > 0.0 && number(&first, "second") > 0.0, "{first:?}");
        assert_eq!(["expected", "missed", "online"].map(|name| &*first[name]), [""; 3]);
    }
}

#[test]
fn a_killed_or_interrupted_soak_keeps_its_seconds_through_report_and_resume() {
    let sandbox = sandbox_with("scheme = 'server'\nduration = '5s'");
    let run = "run mine.toml --out out --resume";
    let mut kept = Vec::new();
    for (signal, code) in [(Signal::SIGKILL, None), (Signal::SIGINT, Some(130))] {
        let mut soak = Background::start(&sandbox, sandbox.command(run));
        wait_until("a second is kept", || seconds_so_far(&sandbox) > kept.len());
        soak.signal(signal);
        if soak.wait() != code || sandbox.path("out/runs.csv").exists() {
            return announce("UNDECIDED", "the run was over before the signal came");
        }
        assert!(sandbox.exits(2, "report out").stderr.contains("the seconds that did run are in"));
        let rows = sandbox.table("out/timeline.csv");
        assert!(rows.starts_with(&kept) && rows.iter().all(|row| row["finished"] == "0"), "{rows:?}");
        assert_eq!([&rows[kept.len()]["second"], &rows[kept.len()]["expected"]], ["0.5", "48"]);
        kept = rows;
    }
    sandbox.exits(0, "export out --timeline -o seconds.csv");
    assert_eq!(sandbox.table("seconds.csv"), kept);

    let before = jiff::Timestamp::now();
    let outcome = sandbox.exits(0, run);
    assert_eq!(outcome.stderr.matches(" s: 4 online, ").count(), 5, "{outcome:?}");
    let rows = sandbox.table("out/timeline.csv");
    assert!(rows.starts_with(&kept) && rows.len() == kept.len() + 5, "{rows:?}");
    assert_adds_up(&sandbox, 5.0);
    let [first, last] = [5, 1].map(|back| rows[rows.len() - back]["utc"].parse::<jiff::Timestamp>().unwrap());
    assert!(
        before < first && last.duration_since(first).as_millis() == 4000 && last < jiff::Timestamp::now()
    );
    sandbox.exits(0, "report out");
    assert_eq!(sandbox.table("out/timeline.csv"), rows);
}

#[test]
fn a_failed_run_keeps_its_last_seconds_and_calls_no_awaited_delivery_missed() {
    let sandbox = sandbox_with("scheme = 'server'\nduration = '60s'\nnetwork.loss_pct = 30");
    let mut run = Background::start(&sandbox, sandbox.command("run mine.toml --set drain=60s --out out"));
    wait_until("two seconds are shown", || sandbox.read("stderr").contains(" 1.5 s: 4 online"));
    nix::sys::signal::kill(run.process("peer-2"), Signal::SIGKILL).unwrap();
    run.assert_exits(Some(1));
    let lines = sandbox.read("stderr");
    assert!(lines.lines().take(2).all(|it| it.contains(" awaited, 0 missed so far, p99 ")), "{lines}");
    for _ in 0..2 {
        let rows = sandbox.table("out/timeline.csv");
        assert!(number(&rows[1], "delivered") < number(&rows[1], "expected"));
        assert_eq!(["finished", "missed", "missed_pct"].map(|name| &*rows[1][name]), ["0", "", ""]);
        sandbox.exits(0, "report out");
    }
}

fn get(port: u16, path: &str) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n").ok()?;
    stream.read_to_string(&mut answer).ok().map(|_| answer)
}

#[test]
fn the_current_second_is_printed_and_served_with_its_phase_and_its_misses() {
    let sandbox = sandbox_with(
        "scheme = 'server'\nduration = '120s'\nsweep.'network.delay' = ['30ms']\n\
        [[faults]]\nname = 'gone'\nkind = 'restart'\nat = '1500ms'\nlasts = '100s'",
    );
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let refusal = |arguments: String| sandbox.exits(2, &format!("{arguments} --out out")).stderr;
    assert!(
        refusal(format!("run mine.toml --prometheus {port}"))
            .contains(&format!("127.0.0.1:{port}: that port is in use"))
    );
    for simulated in ["run mine.toml --engine sim", "capacity mine.toml"] {
        assert!(
            refusal(format!("{simulated} --prometheus {port}")).contains("--prometheus serves a live run")
        );
    }
    for bad in ["0", "65536", "127.0.0.1", "x:1"] {
        assert!(refusal(format!("run mine.toml --prometheus {bad}")).contains("give a port from 1 to 65535"));
    }
    assert!(!sandbox.path("out").exists());
    drop(taken);

    let mut run =
        Background::start(&sandbox, sandbox.command(&format!("run mine.toml --prometheus {port} --out out")));
    wait_until("a second of the fault has had its drain", || seconds_so_far(&sandbox) >= 3);
    let page = get(port, "/metrics").unwrap();
    assert!(get(port, "/").unwrap().starts_with("HTTP/1.1 404"));
    run.signal(Signal::SIGINT);
    run.assert_exits(Some(130));

    let labels = r#"scheme="server",peers="4",network_delay="30ms",repeat="0""#;
    for series in
        [format!("peerbench_online{{{labels}}} 4"), format!("peerbench_phase{{{labels},phase=\"gone\"}} 1")]
    {
        assert!(page.contains(&series), "{series} in {page}");
    }
    let value = |name: &str| -> f64 {
        let line = page.lines().find(|it| it.starts_with(&format!("peerbench_{name}{{")));
        line.unwrap_or_else(|| panic!("{name} in {page}")).rsplit(' ').next().unwrap().parse().unwrap()
    };
    assert!(
        value("missed_so_far") >= 48.0 && value("delivered") == 0.0 && !page.contains("p99_ms"),
        "{page}"
    );
    let lines = sandbox.read("stderr");
    assert!(
        lines.contains("server, network.delay 30ms, repeat 0, 2.5 s (gone): 4 online, 0 delivered, "),
        "{lines}"
    );
    let row = sandbox.table("out/timeline.csv").remove(2);
    assert_eq!(["missed", "missed_in_faults", "p99_ms"].map(|name| &*row[name]), ["48", "48", ""]);
}

#[test]
fn a_real_servers_seconds_add_up_and_a_page_that_never_comes_is_told() {
    let Some(sandbox) = with_mock("'none'") else { return };
    let scrape = "scrape = { url = 'http://{host}:{port}/metrics', metrics = ['rooms'] }\n";
    sandbox.write("mock.toml", sandbox.read("mock.toml") + scrape);
    let (row, outcome) = sandbox.point(0, "mock.toml --quiet --set duration=2s");
    assert_adds_up(&sandbox, 2.0);
    assert!(
        outcome.stderr.contains("the scraped metric rooms never had a value: cannot read http://127.0.0.1:")
    );
    assert!(!outcome.stderr.contains(" online"), "{outcome:?}");
    assert_eq!([&row["rooms"], &row["memory_growth_mb_per_min"]], ["", ""]);
    assert_eq!(column(&sandbox.table("out/timeline.csv"), "rooms"), ["", ""]);
}

#[test]
fn a_password_reaches_the_page_of_metrics_and_no_file_or_message() {
    if !has_python("asyncio") {
        return;
    }
    let sandbox = sandbox_with(
        "scheme = 'mock'\nduration = '2s'\n[targets.mock]\nstart = ['python3', 'mock.py', '{port}', 'step']\n\
        driver = 'nats'\npassword_env = 'SECRET'\nscrape.metrics = ['rooms']\nscrape.url = 'URL'",
    );
    sandbox.write("mock.py", include_str!("../programs/mock_metrics.py"));
    let run = |code, url: &str, arguments: &str| {
        sandbox.write("e.toml", sandbox.read("mine.toml").replace("URL", url));
        let outcome = finish(sandbox.command(arguments).env("SECRET", "hunter2@/?"));
        assert!(outcome.code == code && !format!("{outcome:?}").contains("hunter2"), "{url}: {outcome:?}");
        outcome.stderr
    };
    for url in ["http://me:hunter2@{host}/", "http://{host}/?token=hunter2", "http://{host}/hunter2%40%2F%3F"]
    {
        assert!(run(2, url, "run e.toml --out out").contains("would be stored"));
    }
    assert!(run(2, "http://me:{password}@far.invalid/", "check e.toml").contains("allow_cleartext_password"));
    assert!(!sandbox.path("out").exists());

    let refused = run(0, "http://you:{password}@{host}:{port}/", "run e.toml --out refused");
    let admitted = run(0, "http://me:{password}@{host}:{port}/", "run e.toml --out out");
    assert!(refused.contains("cannot read http://you:{password}@127.0.0.1:"), "{refused}");
    for (name, bytes) in ["refused", "out"].into_iter().flat_map(|it| files(&sandbox.path(it))) {
        assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"), "{}", name.display());
    }
    if !was_too_slow(&admitted) {
        assert_eq!(sandbox.table("out/summary.csv")[0]["rooms"], "7");
    }
}

fn was_too_slow(warnings: &str) -> bool {
    let was_too_slow = warnings.contains("it took over") || warnings.contains("too busy");
    if was_too_slow {
        announce("UNDECIDED", "the machine was too slow to read the page");
    }
    was_too_slow
}

#[test]
fn every_instance_is_scraped() {
    if !has_python("asyncio") {
        return;
    }
    let sandbox = sandbox_with(
        "scheme = 'mock'\nduration = '3s'\n[targets.mock]\nstart = ['python3', 'mock.py', '{port}', 'step', '{instance}']\ninstances = 2\n\
        driver = 'nats'\nscrape.url = 'http://{host}:{port}/metrics'\nscrape.metrics = ['rooms', 'rooms{instance=\"2\"}']",
    );
    sandbox.write("mock.py", include_str!("../programs/mock_metrics.py"));
    let (row, outcome) = sandbox.point(0, "mine.toml");
    if !was_too_slow(&outcome.stderr) {
        assert_eq!([&row["rooms"], &row["rooms_2"]], ["11", "6"]);
    }
}

#[test]
fn scraped_metrics_become_columns_and_only_the_server_that_leaks_is_told_so() {
    if !has_python("asyncio") {
        return;
    }
    let run = |memory: &str| {
        let sandbox = sandbox_with(&format!(
            "scheme = 'mock'\nduration = '30s'\n[targets.mock]\nstart = ['python3', 'mock.py', '{{port}}', '{memory}']\ndriver = 'nats'\n\
            scrape.url = 'http://{{host}}:{{port}}/metrics'\n\
            scrape.metrics = ['rooms', 'rooms{{zone=\"south\"}}', 'ticks_total', 'tick_seconds', 'tick_second']"
        ));
        sandbox.write("mock.py", include_str!("../programs/mock_metrics.py"));
        let (row, outcome) = sandbox.point(0, "mine.toml");
        sandbox.exits(0, "plot out --x time --y rooms -o rooms.svg");
        assert!(sandbox.read("rooms.svg").contains("rooms"));
        (row, outcome.stderr, sandbox.table("out/timeline.csv"))
    };
    let [(leak, warnings, seconds), (step, of_step, _)] = std::thread::scope(|scope| {
        ["leak", "step"].map(|it| scope.spawn(move || run(it))).map(|it| it.join().unwrap())
    });

    assert!((number(&leak, "memory_growth_mb_per_min") - 30.0).abs() < 6.0, "{leak:?}");
    assert!(warnings.contains("the server's memory kept growing, by "), "{warnings}");
    assert!(
        number(&step, "memory_growth_mb_per_min").abs() < 2.0 && !of_step.contains("kept growing"),
        "{step:?}"
    );

    assert_eq!(
        ["rooms", "rooms_south", "tick_seconds", "tick_second"].map(|it| &*leak[it]),
        ["7", "4", "0.25", ""]
    );
    assert!((number(&leak, "ticks_total") - 20.0).abs() < 2.0, "{leak:?}");
    assert!(warnings.contains("the scraped metric tick_second never had a value: "), "{warnings}");
    assert_eq!(warnings.matches("never had a value").count(), 1);
    // A rate needs the page before it too.
    for (name, value, fewest_empty) in [("rooms", "7", 3), ("tick_seconds", "0.25", 4)] {
        let fields = column(&seconds, name);
        assert!(fields.iter().all(|it| ["", value].contains(it)), "{fields:?}");
        assert!(fields.iter().filter(|it| it.is_empty()).count() >= fewest_empty, "{fields:?}");
    }
}
