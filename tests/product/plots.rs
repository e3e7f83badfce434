//! `plot`, and the heat map that a sweep gets by itself.

use std::collections::BTreeSet;
use std::path::Path;

use crate::reports::{assert_shows, simulated};
use crate::support::{Sandbox, find_program, finish, require};

const GRID: &str = "scheme = 'server'\nserver.cost_per_datagram = '700us'\nstop_after_saturated = 1
    sweep = { events.rate = [4, 8], peers = [10, 20, 60, 80] }";

/// Each element that has this attribute, by its value.
fn values_of<'s>(svg: &'s str, attribute: &str) -> Vec<&'s str> {
    svg.split(&format!(" {attribute}=\"")).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

/// The lines of a figure's last panel, each corner as its shares of the two axes.
fn lines_of(svg: &str) -> Vec<Vec<[f64; 2]>> {
    let inside = svg[svg.rfind("<svg").unwrap()..].split_once("</svg>").unwrap().0;
    let number = |text: &str| text.parse::<f64>().unwrap();
    let [width, height] = ["width", "height"].map(|it| number(values_of(inside, it)[0]));
    let corner = |text: &str| {
        text.split_once(',').map(|(x, y)| [number(x) / width, 1.0 - number(y) / height]).unwrap()
    };
    values_of(inside, "points").iter().map(|line| line.split(' ').map(corner).collect()).collect()
}

#[track_caller]
fn assert_near(line: &[[f64; 2]], wanted: &[[f64; 2]]) {
    let mut errors = line.as_flattened().iter().zip(wanted.as_flattened()).map(|(a, b)| (a - b).abs());
    assert!(line.len() == wanted.len() && errors.all(|error| error < 0.001), "{line:?}");
}

#[test]
fn figure_4_one_column_wide_is_a_vector_pdf_with_embedded_type_of_at_least_7_pt() {
    if !require("poppler-utils", find_program("pdftohtml").is_some()) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.exits(0, "run fig4 --engine sim --out out --set repeats=1 --set sweep.peers=[25,120,300]");
    let label = r"(\) Größe <b> & $x^2$ µs";
    sandbox
        .exits(0, &format!("plot out -o fig4.pdf --width 8.5cm --label 'aop={label}' --title '-1 =SUM(A1)'"));
    let output = |program: &str, arguments: &str| {
        let outcome = finish(&mut sandbox.command_of(Path::new(program), arguments));
        assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
        outcome.stdout
    };
    let info = output("pdfinfo", "fig4.pdf");
    assert!(info.contains("240.945 x") && info.contains("PDF version:     1.4"), "{info}");
    let fonts = output("pdffonts", "fig4.pdf");
    assert!(fonts.lines().count() == 4 && fonts.matches("yes yes yes").count() == 2, "{fonts}");
    assert_eq!(output("pdfimages", "-list fig4.pdf").lines().count(), 2);
    let text = output("pdftotext", "fig4.pdf -");
    assert!(
        ["Number of peers", "Average delay (ms)", label, "-1 =SUM(A1)"].iter().all(|it| text.contains(it)),
        "{text}"
    );
    // In thirds of a point, rounded.
    let sizes = output("pdftohtml", "-xml -stdout -zoom 3 fig4.pdf");
    let least = values_of(&sizes, "size").iter().map(|size| size.parse::<u32>().unwrap()).min();
    assert_eq!(least, Some(22));
}

#[test]
fn the_users_width_labels_and_ranges_are_kept_and_what_they_hide_is_told() {
    let sandbox = simulated("sweep = { scheme = ['aop', 'server'], peers = [10, 20, 30] }");
    let options =
        "--y mean_ms --bare --width 3in --x-label '</text><script>' --y-label 'a & b' --label server=Relay";
    let warnings =
        sandbox.exits(0, &format!("plot out -o own.svg {options} --y-range 30:50 --x-range 0:70")).stderr;
    assert!(warnings.contains("3 values lie outside"), "{warnings}");
    let svg = sandbox.read("own.svg");
    assert_shows(&svg, &["&lt;/text&gt;&lt;script&gt;", "a &amp; b", "Relay", "30 35 40 45 50", "60 70"]);
    assert!(svg.contains("width=\"76.20mm\"") && !svg.contains("Simulated") && !svg.contains("small"));
    sandbox.exits(0, &format!("plot out -o own.png {options}"));
    assert_eq!(std::fs::read(sandbox.path("own.png")).unwrap()[16..20], 900u32.to_be_bytes());
    assert!(sandbox.exits(0, "plot out -o own.pdf --title 遅延").stderr.contains("lacks 延遅"));
    assert!(sandbox.exits(0, "plot out -o own.pdf --label vsm=V").stderr.contains("No series is called vsm"));

    for hiding in ["--kind cdf --x-range 50:60 --y-range 0:50", "--kind heatmap --y-range 0:30"] {
        assert!(
            sandbox
                .exits(0, &format!("plot out -o own.svg {hiding}"))
                .stderr
                .contains("outside the chosen ranges")
        );
    }
    sandbox.exits(0, "plot out -o own.svg --kind cdf --label aop=Ours --label '20 peers=few'");
    assert_shows(&sandbox.read("own.svg"), &["Ours (few)", "server (few)"]);

    let refusals = [
        ("-o own.eps", ".png or .svg or .pdf"),
        ("-o a.png --width 8.5", "--width: found \"8.5\""),
        ("-o a.png --width 900cm", "5 to 60 cm"),
        ("-o a.png --x world.size", "--x: unknown swept key"),
        ("-o a.png --y p99", "--y: unknown column"),
        ("-o a.png --where peers=25", "peers is 10, 20 and 30"),
        ("-o a.png --where pears=20", "did you mean \"peers\""),
        ("-o a.png --y-range 0:9", "let --y name one column"),
        ("-o a.png --y mean_ms --y-range 9:1", "--y-range: found"),
        ("-o a.png --y mean_ms --y-range 0:9 --y-scale log", "above 0"),
        ("-o a.png --kind cdf --y hops_mean", "no stored distribution"),
        ("-o a.png --kind heatmap --where peers=10", "two swept keys"),
    ];
    for (options, reason) in refusals {
        let refusal = sandbox.exits(2, &format!("plot out {options}")).stderr;
        assert!(refusal.contains(reason) && !sandbox.path("a.png").exists(), "{refusal}");
    }
}

#[test]
fn figure_takes_the_options_of_plot() {
    let sweep = "sweep = { scheme = ['aop', 'server'], network.delay = ['5ms', '100ms'] }";
    let figure = "[figure]\nkind = 'cdf'\nwhere = { network.delay = '0.1s' }\nwidth = '7cm'\nbare = true
        x_range = [0, 250]\nlabels.aop = 'Ours'";
    let (own, plain) = (simulated(&format!("{sweep}\n{figure}")), simulated(sweep));
    let options =
        "--kind cdf --where network.delay=100ms --width 70mm --bare --x-range 0:250 --label aop=Ours";
    plain.exits(0, &format!("plot out -o cdf.svg {options}"));
    assert_eq!(own.read("out/small.svg"), plain.read("cdf.svg"));
    own.exits(0, "report out");
    assert_eq!(own.read("out/small.svg"), plain.read("cdf.svg"));
    own.exits(0, "run small.toml --engine sim --out out --resume");
    own.exits(0, "plot out -o lines.svg --kind line --y p99_ms");
    assert_shows(&own.read("lines.svg"), &["99th percentile of delay", "Ours"]);
}

#[test]
fn a_cdf_rises_at_the_delay_and_ends_at_the_share_that_arrived() {
    let sandbox = simulated("scheme = 'server'\nnetwork = { loss_pct = 20, uplink = 'unlimited' }");
    sandbox.exits(0, "plot out -o cdf.svg --kind cdf --bare --x-range 0:100 --y-range 0:100");
    let curve = &lines_of(&sandbox.read("cdf.svg"))[0];
    let missed: f64 = sandbox.table("out/summary.csv")[0]["missed_pct"].parse().unwrap();
    assert_near(&[curve[curve.len() - 2]], &[[0.4, 1.0 - missed / 100.0]]);
}

#[test]
fn a_sweep_over_two_numeric_axes_gets_a_heat_map_with_its_saturated_and_cut_off_cells() {
    let sandbox = simulated(GRID);
    assert!(sandbox.table("out/summary.csv").iter().all(|row| row["peers"] != "80"));
    let svg = sandbox.read("out/small-heatmap.svg");
    assert_shows(
        &svg,
        &["Events per peer per second", "10 20 60 80", "saturated: a lower bound", "cut off", "≥"],
    );
    assert!(
        sandbox.path("out/small-heatmap.png").exists() && sandbox.read("out/report.html").contains("cut off")
    );
    for options in ["--x peers --series events.rate --y mean_ms", "--x peers --y events.rate", ""] {
        sandbox.exits(0, &format!("plot out -o map.svg --kind heatmap {options}"));
        assert_eq!(sandbox.read("map.svg"), svg, "{options}");
    }
    sandbox.edit_json("out/manifest.json", |it| _ = it["finished"].take());
    sandbox.exits(0, "plot out -o map.svg --kind heatmap");
    assert!(sandbox.read("map.svg").contains("not run") && !sandbox.read("map.svg").contains("cut off"));
    assert!(!simulated("sweep = { seed = [1, 2], peers = [10, 20] }").path("out/small-heatmap.svg").exists());
}

#[test]
fn equal_lines_all_lie_on_their_data_with_their_own_dashes_and_markers_of_the_usual_size() {
    let sandbox = simulated("sweep = { scheme = ['aop', 'server', 'p2p'], peers = [10, 20] }");
    sandbox.exits(0, "plot out -o equal.svg --y missed_pct --x-range 0:40 --y-range=-1:3");
    let svg = sandbox.read("equal.svg");
    let lines = lines_of(&svg);
    assert_eq!(lines.len(), 3);
    lines.iter().for_each(|line| assert_near(line, &[[0.25, 0.25], [0.5, 0.25]]));
    let (legend, panel) = svg.split_at(svg.rfind("<svg").unwrap());
    assert_eq!(values_of(panel, "stroke-dasharray"), ["18 10", "5 7"]);
    let markers = values_of(panel.split_once("</svg>").unwrap().1, "points");
    assert_eq!((markers.len(), BTreeSet::from_iter(&markers).len()), (6, 3));
    assert!(markers.iter().all(|marker| legend.contains(marker)));
    assert_shows(&svg, &["Some lines lie on each other: all in “Missed deliveries”."]);
}

#[test]
fn a_line_that_leaves_the_axes_keeps_its_slope() {
    let sandbox = simulated("scheme = 'p2p'\nsweep.network.delay = ['10ms', '100ms']");
    sandbox.exits(0, "plot out -o cut.svg --y mean_ms --x-range 0:100 --y-range 0:50 --y-scale linear");
    assert_near(&lines_of(&sandbox.read("cut.svg"))[0], &[[0.1, 0.2], [1.0, 2.0]]);
}

#[test]
fn saturated_delays_leave_the_chart_with_their_value_and_a_range_holds_for_the_first_unit() {
    let sandbox = simulated(
        "scheme = 'server'\nserver.cost_per_datagram = '700us'\nsweep.peers = [10, 20, 80]
        figure = { y = ['mean_ms', 'server_busy_pct'], saturated = 'off-chart', y_range = [0, 70], title = 'Mine' }",
    );
    let bound: f64 = sandbox.table("out/summary.csv")[2]["mean_ms"].parse().unwrap();
    let svg = sandbox.read("out/small.svg");
    assert_shows(&svg, &["saturated: off the chart", "60 70", "80 100"]);
    assert!(
        svg.replace(',', "").contains(&format!("≥ {bound:.0} ms")) && !svg.contains("outside the chosen")
    );

    sandbox.exits(0, "plot out -o delay.svg --y mean_ms");
    let line = &lines_of(&sandbox.read("delay.svg"))[0];
    assert!(line[1][1] < 1.0 && line[2][1] > 1.0, "{line:?}");
    assert_shows(&sandbox.read("delay.svg"), &["Mine", "60 70"]);
    assert_eq!(sandbox.exits(0, "plot out -o load.svg --y server_busy_pct").stderr, "");
    assert!(!sandbox.read("load.svg").contains("Mine"));
    let refusal = sandbox.exits(2, "check small.toml --set figure.saturated=hidden").stderr;
    assert!(refusal.contains("off-chart"), "{refusal}");
}

#[test]
fn the_difference_between_two_schemes_has_both_their_names() {
    for (sweep, label) in [("", "tick"), (", peers = [10, 20, 30]", "legend")] {
        let sandbox = simulated(&format!("sweep = {{ scheme = ['aop', 'p2p']{sweep} }}"));
        sandbox.exits(0, "compare out --where-a scheme=aop --where-b scheme=p2p --out change");
        let svg = sandbox.read("change/comparison.svg");
        let (before, differences) = svg.split_once("Difference at").unwrap();
        assert!(
            if label == "tick" { differences } else { before }.contains("\np2p against aop\n"),
            "{label}"
        );
        assert!(!differences.contains("\naop\n"));
    }
}
