//! Stages and faults against their closed forms, in whole simulations.

use super::{Measurements, RunOutput, Second, Status};
use crate::engine::sim::{Options, simulate};
use crate::testing::{assert_near, column, notes, scenario};

const SCHEMES: [&str; 5] = ["server", "aop", "p2p", "tick", "vsm"];
/// All see each other.
const ROOM: &str = "peers = 40\nworld.size = 100\nnetwork.uplink = '10Mbit/s'";
const WALKERS: &str = "peers = 80\nworld.size = 1200\nnetwork.uplink = '1Mbit/s'\nduration = '25s'
positions.share = true\nmovement = { model = 'waypoint', speed = 10 }";

fn run(text: &str) -> RunOutput {
    simulate(&scenario(text), 0, Options::default()).unwrap()
}

fn by_second(output: &RunOutput, name: &str) -> Vec<f64> {
    let (_, value) = Second::COLUMNS.iter().find(|column| column.0 == name).unwrap();
    output.seconds.iter().map(|second| value(second).unwrap_or(0.0)).collect()
}

fn phase(measured: &Measurements, name: &str) -> Measurements {
    measured.of_phase(measured.phases.iter().find(|phase| phase.name == name).unwrap())
}

#[test]
fn a_cut_costs_its_closed_form_in_its_own_seconds() {
    // Of 40 peers 10 are cut off, and a pair is of two different ones.
    for (scheme, missed_pct) in [("p2p", 100.0 * 600.0 / 1560.0), ("server", 100.0 * (1.0 - 870.0 / 1560.0))]
    {
        let output = run(&format!(
            "scheme = '{scheme}'\n{ROOM}\nfaults = [{{ kind = 'cut', at = '6s', lasts = '2s', share_pct = 25 }}]"
        ));
        let (measured, missed) = (&output.measurements, by_second(&output, "missed_pct"));
        assert_near(&phase(measured, "cut"), "missed_pct", missed_pct);
        assert!(
            missed[2] < 1.5 && missed[..2].iter().chain(&missed[5..]).all(|it| *it == 0.0),
            "{scheme}: {missed:?}"
        );
        assert_eq!(column(measured, "missed"), column(measured, "missed_in_faults"));
        assert_eq!((measured.status(), column(measured, "back_to_normal_s")), (Status::Ok, 0.0));
    }
}

#[test]
fn a_peer_that_comes_in_an_aftermath_has_no_backlog_from_the_warm_up() {
    let fault = "faults = [{ kind = 'crash', at = '6s', lasts = '1s', share_pct = 25 }]";
    let measured = run(&format!("scheme = 'server'\n{ROOM}\n{fault}")).measurements;
    assert!(measured.load.opening_backlog.as_secs_f64() < 0.1, "{:?}", notes(&measured));
}

#[test]
fn the_backlog_of_a_pause_clears_in_its_closed_form_and_is_no_overload() {
    // The server gets 320 datagrams a second, and sends 6,240.
    for (load, pause_s) in [(0.5, 2.0), (0.8, 2.0), (0.6, 5.0)] {
        let cost = format!("server.cost_per_datagram = '{}ns'", (load * 1e9 / 6560.0) as u64);
        let fault = format!("faults = [{{ kind = 'pause', at = '8s', lasts = '{pause_s}s' }}]");
        let measured =
            run(&format!("scheme = 'server'\nduration = '30s'\n{ROOM}\n{cost}\n{fault}")).measurements;
        assert_near(&measured, "back_to_normal_s", pause_s * load / (1.0 - load));
        assert_eq!(
            (measured.status(), column(&measured, "missed")),
            (Status::Ok, 0.0),
            "{:?}",
            notes(&measured)
        );
        assert_eq!(phase(&measured, "pause").status(), Status::Ok);
    }
}

#[test]
fn an_overload_still_shows_beside_a_fault() {
    let fault = "faults = [{ kind = 'pause', at = '5s', lasts = '2s' }]";
    let measured =
        run(&format!("scheme = 'server'\n{ROOM}\nserver.cost_per_datagram = '165us'\n{fault}")).measurements;
    assert_eq!(measured.status(), Status::SaturatedServer);
    assert_eq!(measured.value("back_to_normal_s"), None);
}

#[test]
fn every_scheme_comes_back_from_every_fault() {
    let faults = [
        "kind = 'restart'",
        "kind = 'pause'",
        "kind = 'cut', share_pct = 30",
        "kind = 'crash', share_pct = 30",
        "kind = 'degrade', share_pct = 30, delay = '100ms', jitter = '20ms', loss_pct = 20",
    ];
    for (scheme, fault) in SCHEMES.into_iter().flat_map(|scheme| faults.map(|fault| (scheme, fault))) {
        for lasts in ["300ms", "6s"] {
            let case = format!(
                "scheme = '{scheme}'\n{WALKERS}\nfaults = [{{ {fault}, at = '9s', lasts = '{lasts}' }}]"
            );
            let output = run(&case);
            let measured = &output.measurements;
            assert_eq!(measured.status(), Status::Ok, "{case}\n{:?}", notes(measured));
            assert!(
                measured.value("back_to_normal_s").is_some_and(|it| it < 4.0),
                "{case}\n{:?}",
                measured.recovery
            );
            for flaw in ["missed", "duplicates", "unseen_pct", "ghost_pct"] {
                assert!(
                    by_second(&output, flaw)[18..].iter().all(|it| *it == 0.0),
                    "{case}\n{flaw}: {:?}",
                    by_second(&output, flaw)
                );
            }
        }
    }
}

#[test]
fn the_seconds_and_the_stages_add_up_to_the_run_on_any_threads() {
    let text = "scheme = 'aop'\npeers = 600\nnetwork.loss_pct = 2\nchurn.mean_session = '30s'\nwarmup = '2500ms'
load = { start_pct = 20, stages = [{ online_pct = 100, over = '4s' }, { over = '3s' }, { online_pct = 50, over = '2200ms' }] }
faults = [{ kind = 'restart', at = '7s', lasts = '700ms' }, { kind = 'crash', at = '6s', lasts = '1s', share_pct = 10 }]";
    let output = run(text);
    let measured = &output.measurements;
    for name in ["events", "expected", "delivered", "missed", "missed_in_faults", "duplicates", "unneeded"] {
        let of_stages: f64 = (1..=3).map(|it| column(&phase(measured, &format!("stage {it}")), name)).sum();
        assert_eq!([by_second(&output, name).iter().sum(), of_stages], [column(measured, name); 2], "{name}");
    }
    assert!(column(measured, "missed_in_faults") > 0.0);
    let threaded = simulate(&scenario(text), 0, Options { threads: 3, ..Options::default() }).unwrap();
    let json = |it: &RunOutput| serde_json::to_string(&(&it.measurements, &it.seconds)).unwrap();
    assert!(json(&threaded) == json(&output));
}

#[test]
fn peers_come_and_go_by_the_stages_and_the_crashed_come_back() {
    let output = run("peers = 100\nfaults = [{ kind = 'crash', at = '8s', lasts = '1s', share_pct = 25 }]
load.stages = [{ online_pct = 80, over = '4s' }, { over = '3s' }, { online_pct = 0, over = '2s' }, { over = '1s' }]");
    let online: Vec<u32> = output.seconds.iter().map(|it| it.counts.unwrap().online).collect();
    let crashed = output.measurements.phases[4].chosen_peers.unwrap();
    assert!((15..=25).contains(&crashed), "{crashed}");
    assert_eq!(online, [10, 30, 50, 70, 80, 80 - crashed, 80, 60, 20, 1]);
}

#[test]
fn only_the_stage_that_is_overloaded_is_saturated_and_so_is_the_run() {
    // With 40 peers the load is 1.05.
    let measured = run(&format!(
        "scheme = 'server'\n{ROOM}\nserver.cost_per_datagram = '160us'\nload.start_pct = 50
load.stages = [{{ name = 'low', over = '10s' }}, {{ online_pct = 100, over = '1s' }}, {{ name = 'high', over = '10s' }}]"
    ))
    .measurements;
    let statuses = [phase(&measured, "low").status(), phase(&measured, "high").status(), measured.status()];
    assert_eq!(statuses, [Status::Ok, Status::SaturatedServer, Status::SaturatedServer]);
    assert_near(&phase(&measured, "low"), "server_busy_pct", 100.0 * 160e-6 * (160.0 + 1520.0));
}

#[test]
fn a_degraded_link_adds_its_delay_and_its_loss_at_each_end() {
    let fault = "faults = [{ kind = 'degrade', at = '4s', lasts = '8s', delay = '30ms', loss_pct = 10 }]";
    let degraded = phase(&run(&format!("scheme = 'p2p'\n{ROOM}\n{fault}")).measurements, "degrade");
    assert_near(&degraded, "mean_ms", 80.0);
    assert_near(&degraded, "missed_pct", 19.0);
}

#[test]
fn plain_loss_is_not_taken_for_a_slow_recovery() {
    for seed in 1..=10 {
        let fault = "faults = [{ kind = 'restart', at = '9s', lasts = '2s' }]";
        let measured =
            run(&format!("scheme = 'server'\nseed = {seed}\n{WALKERS}\nnetwork.loss_pct = 5\n{fault}"))
                .measurements;
        assert!(
            (0.1..1.2).contains(&column(&measured, "back_to_normal_s")),
            "{seed}: {:?}",
            measured.recovery
        );
    }
}

#[test]
fn a_delay_that_drifts_long_after_a_fault_is_no_relapse() {
    let world = "peers = 4\nworld.size = 700\nduration = '400s'\nmovement = { model = 'waypoint', speed = 5 }
network.classes = [{ share_pct = 50 }, { share_pct = 50, delay = '40ms' }]\nevents.aoe_radius = 300";
    for seed in 1..=5 {
        let fault = "faults = [{ kind = 'restart', at = '20s', lasts = '1s' }]";
        let measured = run(&format!("scheme = 'server'\nseed = {seed}\n{world}\n{fault}")).measurements;
        assert!(column(&measured, "back_to_normal_s") < 2.0, "{seed}: {:?}", measured.recovery);
    }
}

#[test]
fn a_planned_crash_gives_no_warning() {
    let fault = "faults = [{ kind = 'crash', at = '6s', lasts = '4s', share_pct = 70 }]";
    let world = WALKERS.replace("25s", "12s");
    let measured = run(&format!("scheme = 'server'\n{world}\n{fault}")).measurements;
    assert_eq!(measured.load.opening_backlog, crate::units::Span::ZERO);
    assert!(column(&measured, "ghost_pct") > 1.0);
    let warnings = measured.assess().findings.into_iter().filter(|it| it.weight != super::Weight::Detail);
    assert_eq!(warnings.count(), 0, "{:?}", notes(&measured));
}

#[test]
fn an_outage_costs_newcomers_and_leavers_too() {
    let spike =
        "start_pct = 50, stages = [{ over = '5s' }, { online_pct = 100, over = '1s' }, { over = '5s' }]";
    let ramp_down =
        "start_pct = 100, stages = [{ over = '7250ms' }, { online_pct = 0, over = '1s' }, { over = '3s' }]";
    for (load, is_back) in [(spike, true), (ramp_down, false)] {
        let fault = "faults = [{ kind = 'restart', at = '9s', lasts = '1s' }]";
        let measured = run(&format!("scheme = 'server'\n{ROOM}\nload = {{ {load} }}\n{fault}")).measurements;
        assert_near(&phase(&measured, "restart"), "missed", 40.0 * 4.0 * 39.0);
        assert_eq!(measured.value("back_to_normal_s").is_some(), is_back, "{load}");
    }
}

#[test]
fn faults_that_overlap_are_got_over_together_and_a_short_one_within_a_long_one_by_itself() {
    let back = |other: &str| {
        let faults = format!("faults = [{{ kind = 'restart', at = '10s', lasts = '2s' }}, {{ {other} }}]");
        let measured = run(&format!("scheme = 'server'\nduration = '20s'\n{ROOM}\n{faults}")).measurements;
        [&measured, &phase(&measured, "restart")].map(|it| column(it, "back_to_normal_s"))
    };
    for other in [
        "kind = 'cut', at = '11s', lasts = '5s', share_pct = 25",
        "kind = 'degrade', at = '4s', lasts = '14s', delay = '30ms'",
    ] {
        assert!(back(other).iter().all(|it| (0.1..0.4).contains(it)), "{other}: {:?}", back(other));
    }
}
