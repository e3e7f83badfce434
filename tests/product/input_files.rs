//! Traces and matrices in whole runs, and in the result folders of earlier rules.

use crate::support::{Row, Sandbox, number, without_wall_time};

const TRACE: &str = "scheme = 'server'\nwarmup = '1s'\nevents.placement = 'in-aoi'\n\
    movement = { model = 'trace', trace.file = 't.csv' }\n";

fn run(sandbox: &Sandbox, experiment: &str, out: &str) -> Vec<Row> {
    sandbox.exits(0, &format!("run {experiment} --engine sim --quiet --out {out}"));
    without_wall_time(sandbox.table(&format!("{out}/summary.csv")))
}

/// Three players walk side by side for 200 s, and the last is away between two seconds.
fn walkers(away: std::ops::Range<u32>) -> String {
    let rows = (0..600).map(|index| (index / 3, index % 3)).filter(|it| it.1 < 2 || !away.contains(&it.0));
    format!("time,id,x,y\n{}", String::from_iter(rows.map(|(t, id)| format!("{t},p{id},{t},{}\n", id * 10))))
}

/// Makes a folder as the first rules wrote it: without their key, and with every unit spelt out.
fn store_by_first_rules(sandbox: &Sandbox, out: &str) -> Vec<Row> {
    let rows = run(sandbox, "e.toml --set input_rules=1", out);
    let stored = format!("{out}/experiment.toml");
    let text = (sandbox.read(&stored).replace("input_rules = 1\n", ""))
        .replace("[movement.trace]\n", "[movement.trace]\nseconds_per_unit = 1.0\nmetres_per_unit = 1.0\n")
        .replace(
            "[network.latency_matrix]\n",
            "[network.latency_matrix]\nunit = \"ms\"\nround_trip = true\n",
        );
    sandbox.write(&stored, text);
    rows
}

#[test]
fn a_player_sends_nothing_in_a_gap_and_comes_back_at_its_own_site() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", walkers(21..140));
    sandbox.write("m.csv", "from,to,one_way_ms\nhub,far,50\nhub,near,5\nnear,far,50");
    sandbox.write(
        "e.toml",
        format!(
            "duration = '160s'\n{TRACE}[network.latency_matrix]\nfile = 'm.csv'\nserver_site = 'hub'\n\
             measuring_site = 'near'\npeer_sites = {{ far = 1 }}"
        ),
    );
    let row = run(&sandbox, "e.toml", "out").remove(0);
    assert_eq!(["peers", "missed"].map(|column| number(&row, column)), [3.0, 0.0]);
    assert!((number(&row, "max_ms") - 100.0).abs() < 0.2, "{row:?}");
    // Four events a second, of which a returning peer's first may come before it has joined.
    assert!((number(&row, "events") - 4.0 * (160.0 * 2.0 + 19.0 + 21.0)).abs() <= 1.0, "{row:?}");
    let walked = run(&sandbox, "e.toml --set movement.trace.longest_gap=off", "walked");
    assert_eq!(number(&walked[0], "events"), 4.0 * 160.0 * 3.0);
    assert_eq!(run(&sandbox, "out/experiment.toml", "again"), [row]);
}

#[test]
fn utf_16_and_stated_units_give_the_same_run_from_the_stored_experiment_too() {
    let sandbox = Sandbox::new();
    let experiment = format!("{TRACE}network.latency_matrix = {{ file = 'm.csv', server_site = 'Zürich' }}");
    sandbox.write("t.csv", "time,id,x,y\n0,a,0,0\n20,a,30,0\n0,b,5,5\n20,b,5,45");
    sandbox.write("m.csv", "from,to,rtt\nZürich,Oslo,40\nOslo,Lima,200\nLima,Zürich,180");
    sandbox.write("e.toml", &experiment);
    let wanted = run(&sandbox, "e.toml", "plain");

    let utf_16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(bytes))
    };
    let trace =
        "time_ms\tid\tx (cm)\ty (cm)\r\n0\ta\t0\t0\r\n2e4\ta\t3000\t0\r\n0\tb\t500\t500\r\n2e4\tb\t500\t4500";
    let matrix = "from,to,one_way_us\nLima,Zu\u{308}rich,90000\nOslo,Lima,100000\nZürich,Oslo,20000";
    sandbox.write("t.csv", utf_16(trace, u16::to_le_bytes));
    sandbox.write("m.csv", utf_16(matrix, u16::to_be_bytes));
    sandbox.write("e.toml", utf_16(&experiment.replace('ü', "u\u{308}"), u16::to_le_bytes));
    assert_eq!(run(&sandbox, "e.toml", "saved"), wanted);
    assert_eq!(run(&sandbox, "saved/experiment.toml", "again"), wanted);
}

#[test]
fn an_experiment_stored_by_the_first_rules_repeats_its_workload_or_names_the_contradicted_key() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", walkers(5..140));
    sandbox.write("m.csv", "from,to,rtt\nz,y,40\ny,x,200\nx,z,180\nw,z,10");
    sandbox.write("e.toml", format!("{TRACE}network.latency_matrix.file = 'm.csv'"));
    let stored = store_by_first_rules(&sandbox, "old");
    assert_eq!(run(&sandbox, "old/experiment.toml", "again"), stored);
    assert_eq!(run(&sandbox, "again/experiment.toml", "third"), stored);

    sandbox.write("e.toml", format!("{TRACE}network.latency_matrix = {{ file = 'm.csv', fill = 'median' }}"));
    assert_ne!(run(&sandbox, "e.toml", "new"), stored);

    sandbox.write("old/inputs/t.csv", walkers(0..0).replace("time", "time_ms"));
    let refusal = sandbox.exits(2, "check old/experiment.toml").stderr;
    assert!(refusal.contains("movement.trace.seconds_per_unit says otherwise"), "{refusal}");
}

#[test]
fn a_folder_of_the_first_rules_goes_on_by_them() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", walkers(5..140));
    sandbox.write("m.csv", "from,to,rtt\nz,y,40\ny,x,200\nx,z,180");
    sandbox.write("e.toml", format!("{TRACE}network.latency_matrix.file = 'm.csv'"));
    for (out, sequel, runs) in [("resumed", "--resume", 1), ("extended", "--extend --set repeats=2", 2)] {
        store_by_first_rules(&sandbox, out);
        let run = format!("run e.toml --engine sim --out {out} {sequel}");
        assert!(sandbox.exits(2, &format!("{run} --set input_rules=2")).stderr.contains("input_rules was"));
        let outcome = sandbox.exits(0, &run);
        assert!(!outcome.stderr.contains("belong"), "{}", outcome.stderr);
        let events: Vec<f64> =
            sandbox.table(&format!("{out}/runs.csv")).iter().map(|it| number(it, "events")).collect();
        assert_eq!(events, vec![3.0 * 40.0; runs]);
    }
}
