//! `plot`, and the heat map that a sweep gets by itself.

use std::path::Path;

use crate::reports::{assert_shows, simulated};
use crate::support::{Sandbox, find_program, finish, require};

const GRID: &str = "scheme = 'server'\nserver.cost_per_datagram = '700us'\nstop_after_saturated = 1
    sweep = { events.rate = [4, 8], peers = [10, 20, 60, 80] }";

/// Each element that has this attribute, by its value.
fn values_of<'s>(svg: &'s str, attribute: &str) -> Vec<&'s str> {
    svg.split(&format!(" {attribute}=\"")).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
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
    assert!(output("pdfinfo", "fig4.pdf").contains("240.945 x"));
    let fonts = output("pdffonts", "fig4.pdf");
    assert!(fonts.lines().count() == 4 && fonts.matches("yes yes yes").count() == 2, "{fonts}");
    assert_eq!(output("pdfimages", "-list fig4.pdf").lines().count(), 2);
    let text = output("pdftotext", "fig4.pdf -");
    assert!(
        ["Number of peers", "Mean delay (ms), log scale", label, "-1 =SUM(A1)"]
            .iter()
            .all(|it| text.contains(it)),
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
    let svg = sandbox.read("cdf.svg");
    let plot = &svg[svg.rfind("<svg").unwrap()..];
    let [width, height] = ["width", "height"].map(|it| values_of(plot, it)[0].parse::<f64>().unwrap());
    let corner =
        |text: &str| text.split_once(',').map(|(x, y)| [x, y].map(|it| it.parse::<f64>().unwrap())).unwrap();
    let curve: Vec<_> = values_of(plot, "points")[0].split(' ').map(corner).collect();
    let [x, y] = curve[curve.len() - 2];
    let missed: f64 = sandbox.table("out/summary.csv")[0]["missed_pct"].parse().unwrap();
    assert!((x / width - 0.4).abs() < 0.002 && (y / height * 100.0 - missed).abs() < 0.1, "{curve:?}");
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
fn equal_series_are_drawn_side_by_side() {
    let sandbox = simulated("sweep = { scheme = ['aop', 'server', 'p2p'], peers = [10, 20] }");
    sandbox.exits(0, "plot out -o equal.svg --y missed_pct --bare");
    let svg = sandbox.read("equal.svg");
    let height = |points: &&str| points.rsplit(',').next().unwrap().parse::<f64>().unwrap();
    let heights: Vec<f64> =
        values_of(&svg[svg.rfind("<svg").unwrap()..], "points")[..3].iter().map(height).collect();
    assert_eq!([heights[0] - heights[2], heights[1] - heights[2]].map(f64::round), [5.0, -5.0]);
    assert_shows(&sandbox.read("out/small.svg"), &["drawn side by side"]);
}
