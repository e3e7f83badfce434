//! View cones, as users meet them.

use crate::programs::has_python;
use crate::support::{Sandbox, number, without_wall_time};
use crate::target_support::with_the_udp_example;

const WORLD: &str =
    "scheme = 'server'\npeers = 20\nduration = '2s'\nworld.size = 600\nmovement.model = 'waypoint'
network.uplink = '1Mbit/s'\npositions.share = true";

fn with_a_world() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.toml", WORLD);
    sandbox
}

#[test]
fn an_angle_is_1_to_360_degrees_and_a_turning_rate_needs_a_cone() {
    let sandbox = with_a_world();
    for angle in [1, 180, 359, 360] {
        assert_eq!(sandbox.exits(0, &format!("check e.toml --set world.aoi_angle={angle}")).stderr, "");
    }
    for (key, value, remedy) in [
        ("world.aoi_angle", "0", "give 1 to 360"),
        ("world.aoi_angle", "361", "give 1 to 360"),
        ("world.aoi_angle", "nan", "give 1 to 360"),
        ("movement.turn_rate", "-1", "give 0 to 3600"),
    ] {
        let refusal = sandbox.exits(2, &format!("check e.toml --set {key}={value}")).stderr;
        assert!(refusal.contains(key) && refusal.contains(remedy), "{refusal}");
    }
    assert!(sandbox.exits(0, "check e.toml --set movement.turn_rate=10").stderr.contains("has no effect"));
}

#[test]
fn at_360_degrees_turning_changes_nothing_and_below_that_the_report_names_the_cone() {
    let sandbox = with_a_world();
    let run = |settings: &str, out: &str| {
        sandbox.exits(0, &format!("run e.toml --engine sim {settings} --out {out}"));
        without_wall_time(sandbox.table(&format!("{out}/summary.csv")))
    };
    assert_eq!(run("", "plain"), run("--set world.aoi_angle=360 --set movement.turn_rate=500", "full"));
    run("--set world.aoi_angle=120", "cone");
    let [full, cone] = ["full", "cone"].map(|out| sandbox.read(&format!("{out}/report.html")));
    assert!(cone.contains("view cones of 120°, turning at 90°/s") && !full.contains("turning at"));
}

#[test]
fn a_trace_has_headings_and_both_engines_expect_the_same() {
    let sandbox = with_a_world();
    let rows = (0..12).map(|id| format!("0,{id},{},0\n20,{id},{},100\n", id * 30, 330 - id * 30));
    sandbox.write("t.csv", format!("time,id,x,y\n{}", String::from_iter(rows)));
    let trace = "--set movement.model=trace --set movement.trace.file=t.csv --set peers=12 --set drain=5s";
    let [circle, simulated, live] = [("sim", 360), ("sim", 90), ("live", 90)].map(|(engine, angle)| {
        let out = format!("{engine}{angle}");
        sandbox.exits(
            0,
            &format!("run e.toml {trace} --set world.aoi_angle={angle} --engine {engine} --out {out}"),
        );
        sandbox.table(&format!("{out}/summary.csv")).remove(0)
    });
    assert!(number(&simulated, "expected") < number(&circle, "expected") * 0.8 && simulated["missed"] == "0");
    assert!(live["expected"] == simulated["expected"] && number(&live, "delivered") > 0.0, "{live:?}");
}

#[test]
fn a_node_program_is_told_the_heading_and_is_correct_without_it() {
    let Some(sandbox) = has_python().then(Sandbox::new) else { return };
    sandbox.exits(0, "init python");
    let told = r#"self.aoi_radius = aoi_radius
        self.metric("angle", self.constants["aoi_angle"] + self.constants["turn_rate"] / 1000)"#;
    sandbox.edit("python_scheme.py", "self.aoi_radius = aoi_radius", told);
    let facing = "        node.on_move(line";
    let reported =
        format!("        node.metric('facing', -1 if node.heading is None else node.heading)\n{facing}");
    sandbox.edit("python_scheme.py", facing, &reported);
    let run = "run python.toml --engine sim --set scheme=mine --set peers=25 --set positions.share=true";
    let last = "--set programs.mine.metrics.angle.merge=last --set 'sweep.world.aoi_angle=[120,360]'";
    sandbox.exits(0, &format!("{run} {last} --out out"));
    let rows = sandbox.table("out/summary.csv");
    let (cone, circle) = (&rows[0], &rows[1]);
    assert_eq!([cone, circle].map(|row| number(row, "angle")), [120.09, 360.0]);
    assert!((140.0..220.0).contains(&number(cone, "facing")) && number(circle, "facing") == -1.0, "{cone:?}");
    assert_eq!(
        [&cone["missed"], &cone["unseen_pct"], &cone["ghost_pct"], &cone["status"]],
        ["0", "0", "0", "ok"]
    );
    let copies = |row| number(row, "delivered") + number(row, "unneeded");
    assert!(copies(cone) == copies(circle) && number(cone, "unneeded") > number(circle, "unneeded"));
}

#[test]
fn a_bot_program_is_told_the_heading_and_a_server_is_correct_without_it() {
    let Some(sandbox) = with_the_udp_example() else { return };
    let facing = r#"self.now = line["now"]
            tell("metric", node=self.node, name="facing", value=line["heading"])"#;
    sandbox.edit("udp_bots.py", r#"self.now = line["now"]"#, facing);
    let (row, _) = sandbox
        .point(0, "udp.toml --set peers=20 --set duration=2s --set drain=4s --set world.aoi_angle=120");
    assert!(row["missed"] == "0" && number(&row, "unneeded") > number(&row, "delivered") * 0.3, "{row:?}");
    assert!((100.0..260.0).contains(&number(&row, "facing")), "{row:?}");
}
