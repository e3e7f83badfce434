//! Figures, the page, `report` and `export`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;

pub const SMALL: &str = "warmup = \"1s\"\nduration = \"1s\"\npeers = 30\nworld.size = 1500\n";

/// A sandbox whose folder `out` holds the simulation of a small world with these further settings.
pub fn simulated(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small.toml", format!("{SMALL}{settings}"));
    sandbox.exits(0, "run small.toml --engine sim --out out");
    sandbox
}

/// An SVG's texts, each on a line of its own.
fn texts(svg: &str) -> Vec<&str> {
    svg.lines().filter(|line| !line.starts_with('<')).collect()
}

#[track_caller]
pub fn assert_shows(svg: &str, wanted: &[&str]) {
    let all = texts(svg).join(" ").replace('\u{a0}', " ");
    wanted.iter().for_each(|text| assert!(all.contains(text), "{text:?} is not in: {all}"));
}

/// Every file under a folder, by its path within it.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |entry: fs::DirEntry| match fs::read(entry.path()) {
        Ok(bytes) => vec![(entry.file_name().into(), bytes)],
        Err(_) => files(&entry.path())
            .into_iter()
            .map(|(path, bytes)| (Path::new(&entry.file_name()).join(path), bytes))
            .collect(),
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).flat_map(read).collect()
}

#[test]
fn figure_4_marks_its_lower_bounds_and_names_its_calibrated_assumptions() {
    let sandbox = Sandbox::new();
    let printed = sandbox
        .exits(0, "run fig4 --engine sim --out out --set repeats=2 --set sweep.peers=[25,120,150]")
        .stdout;
    let svg = sandbox.read("out/fig4.svg");
    let wanted = [
        "Figure 4: Comparison of Average Delay",
        "AoP-based P2P-based Server-based saturated: off the chart",
        "All peers",
        "At the measuring node",
        "Modelled server load (%)",
        "ms at 120",
        "Simulated; 2 runs a point",
        "95% confidence",
        "Workload: 80% inside the AoP.",
        "overloads: a keep-alive every 1 s on each link, 190 µs of server time per datagram, runs of 10 s.",
    ];
    assert_shows(&svg, &wanted);
    assert_eq!(svg.matches("Average delay (ms)").count(), 2);
    assert!(!svg.contains("log scale") && !svg.contains("at 150") && !svg.contains("Measured"));
    let lines = texts(&svg);
    assert!(lines[lines.len() - 3].starts_with("Simulated"), "{lines:?}");

    sandbox.exits(0, "plot out -o full.svg --y p99_ms --saturated shown --caption full");
    let full = sandbox.read("full.svg");
    assert_shows(&full, &["log scale", "saturated: a lower bound", "every 1 s on each link (calibrated)"]);
    assert!(!full.contains("Average"));
    for picture in ["out/fig4.png", "out/fig4-world.png"] {
        assert!(fs::read(sandbox.path(picture)).unwrap().starts_with(b"\x89PNG"));
    }
    let verdicts: Vec<_> = sandbox.table("out/claims.csv").iter().map(|row| row["verdict"].clone()).collect();
    assert_eq!(verdicts[1..5], ["reproduced", "inconclusive", "inconclusive", "inconclusive"]);
    assert!(printed.contains("4b  reproduced (calibrated)"), "{printed}");
    let page = sandbox.read("out/report.html");
    for finding in [
        "thinnest point",
        "uplinks at 120 peers and at 150 peers",
        "At 150 peers, aop is the fastest",
        "calibrated to a paper",
    ] {
        assert!(page.contains(finding), "{}", &page[..page.find("<svg").unwrap()]);
    }
}

#[test]
fn figure_5_in_the_simulator_shows_the_modelled_load_and_calibrates_no_other_value() {
    let sandbox = Sandbox::new();
    sandbox.exits(
        0,
        "run fig5 --engine sim --out out --set repeats=1 --set peers=50 --set server.cost_per_datagram=100us --set events.rate=2",
    );
    let svg = sandbox.read("out/fig5.svg");
    let wanted = [
        "Modelled server load (%)",
        "Only a live run measures",
        "reference: Server-based (0% inside the AoP)",
        "Workload: 50 peers, 2 events/s per peer.",
        "100 µs of server time per datagram. Fitted to the paper",
        "overloads: a keep-alive every 1 s on each link.",
    ];
    assert_shows(&svg, &wanted);
    assert!(!svg.contains("Server CPU"));
}

#[test]
fn any_sweep_gets_axes_with_units_and_a_line_for_each_series() {
    let cases: [(&str, &[&str]); 8] = [
        (
            "sweep = { scheme = ['aop', 'server'], schemes.aop.refresh = ['1s', '4s'] }",
            &["Refresh of aop (s)", "reference: server"],
        ),
        (
            "sweep.events.rate = [1, 4]\nfigure = { x = 'uplink_mean_kbps', y = ['p50_ms'] }",
            &["Mean peer uplink (kbit/s)"],
        ),
        ("", &["Delay by percentile", "99%", "aop"]),
        ("sweep.network.delay = ['5ms', '20ms', '0.1s']", &["One-way delay (ms)"]),
        ("sweep.network.uplink = ['32kbit/s', '10Mbit/s']", &["Peer uplink (kbit/s), log scale"]),
        ("sweep.events.placement = ['in-aoi', 'anywhere']", &["Where events happen", "in-aoi", "anywhere"]),
        (
            "sweep = { scheme = ['aop', 'server'], events.rate = [1, 2, 4], network.loss_pct = [0, 5] }",
            &["Events per peer per second", "server (5% loss)", "Missed deliveries (%)"],
        ),
        (
            "sweep = { events.rate = [1, 2, 4], network.loss_pct = [0, 5] }\nfigure = { x = 'network.loss_pct', y = ['hops_mean'] }",
            &["Datagram loss (%)", "aop (2 events/s per peer)", "Mean hops"],
        ),
    ];
    for (settings, wanted) in cases {
        assert_shows(&simulated(settings).read("out/small.svg"), wanted);
    }
}

#[test]
fn a_sweep_that_delivers_nothing_still_gets_a_figure_and_a_page_that_say_so() {
    let sandbox = simulated("network.loss_pct = 100\nsweep.peers = [5, 10]");
    assert_shows(&sandbox.read("out/small.svg"), &["failed, or no samples"]);
    assert!(sandbox.read("out/report.html").contains("2 points delivered nothing"));
    sandbox.exits(0, "report out");
    sandbox.exits(0, "export out -o empty.xlsx");

    assert!(sandbox.exits(1, "compare out out --tolerance-pct 5").stderr.contains("it is no-data in A"));
}

#[test]
fn unknown_claims_and_figure_columns_are_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    let cases = [
        ("claims = ['4z']", "unknown claim \"4z\""),
        ("figure.y = ['mean']", "did you mean \"mean_ms\""),
        ("figure.y = []", "list 1 to 8 columns"),
        ("figure.x = 'pears'", "unknown column \"pears\""),
        ("figure.series = 'mean_ms'", "unknown swept key"),
        ("figure = { x = 'peers', series = 'peers' }", "already figure.x"),
    ];
    for (line, message) in cases {
        sandbox.write("bad.toml", format!("sweep.peers = [5, 10]\n{line}"));
        let error = sandbox.exits(2, "run bad.toml --engine sim --out out").stderr;
        assert!(error.contains(message) && error.contains("bad.toml:2"), "{error}");
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn an_experiments_name_stays_text_and_stays_in_its_folder() {
    for (name, stem, escaped) in
        [("=1+1", "1-1", "=1+1"), ("<script>", "script", "&lt;script&gt;"), ("../x", "x", "../x")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("small.toml", format!("name = {name:?}\n{SMALL}"));
        sandbox.exits(0, "run small.toml --engine sim --out deep/out");
        let all = files(&sandbox.path(""));
        assert_eq!(
            all.keys().filter(|path| !path.starts_with("deep/out")).collect::<Vec<_>>(),
            ["small.toml"]
        );
        assert!(texts(&sandbox.read(&format!("deep/out/{stem}.svg"))).contains(&escaped));
        // The page's own script.
        assert_eq!(sandbox.read("deep/out/report.html").matches("<script>").count(), 1);
        for table in all.keys().filter(|path| path.extension().is_some_and(|it| it == "csv")) {
            let rows = sandbox.table(table.to_str().unwrap());
            assert!(rows.iter().flat_map(|row| row.values()).all(|cell| !cell.starts_with('=')));
        }
    }
}

#[test]
fn report_rebuilds_every_file_byte_for_byte_from_the_stored_runs() {
    let sandbox = simulated("claims = ['4c']\nrepeats = 2\nsweep.scheme = ['aop', 'server']");
    let before = files(&sandbox.path("out"));
    for derived in [
        "runs.csv",
        "summary.csv",
        "timeline.csv",
        "claims.csv",
        "small.png",
        "small.svg",
        "small-world.png",
        "report.html",
    ] {
        fs::remove_file(sandbox.path("out").join(derived)).unwrap();
    }
    sandbox.exits(0, "report out");
    let after = files(&sandbox.path("out"));
    before.iter().for_each(|(path, bytes)| assert!(after[path] == *bytes, "{}", path.display()));
}

#[test]
fn the_page_keeps_the_experiments_warnings_and_tells_of_a_resume_by_another_build() {
    let sandbox = simulated("drain = '10ms'\n");
    let manifest = sandbox.read("out/manifest.json");
    sandbox.write("out/manifest.json", manifest.replace("\"program_sha256\"", "\"forgotten\""));
    for _ in 0..2 {
        let complaints = sandbox.exits(0, "run small.toml --engine sim --out out --resume").stderr;
        for warning in ["with a drain of 10ms", "resumed with another build"] {
            assert_eq!(complaints.matches(warning).count(), 1, "{complaints}");
            assert!(sandbox.read("out/report.html").contains(warning));
        }
    }
}

#[test]
fn where_only_the_measuring_node_counts_the_figure_and_the_page_say_so() {
    let sandbox = simulated("sweep.peers = [30, 40]\nrequire = ['p99_ms < 1e300']");
    for record in ["out/runs/point-0000-repeat-000.json", "out/runs/point-0001-repeat-000.json"] {
        let on_a_lan =
            sandbox.read(record).replace("\"measuring_node_only\": false", "\"measuring_node_only\": true");
        sandbox.write(record, on_a_lan);
    }
    sandbox.exits(0, "report out");
    let svg = sandbox.read("out/small.svg");
    assert_shows(&svg, &["Mean delay, measuring node only", "No delay was emulated"]);
    assert!(!svg.contains("one way"));
    assert!(sandbox.read("out/report.html").contains("The peers shared a LAN"));
}
