mod faults;
mod outages;
mod search;

use std::sync::{Arc, Mutex};

use self::faults::{Failure, Fault, FaultPlan, FaultyNodes, Kind, Moment, Step};
use crate::engine::run_setup::RunSetup;
use crate::engine::sim::simulate_nodes;
use crate::measure::{Measurements, StateTally};
use crate::testing::{column, notes, scenario};
use crate::units::{Span, Time};

const WORLD: &str = "
scheme = 'vsm'
warmup = '2s'
events = { placement = 'in-aoi', rate = 1 }
network.classes = [{ share_pct = 90, uplink = '256kbit/s' }, { share_pct = 10, uplink = '5Mbit/s' }]
";
/// Fast movement among many objects makes for many transfers.
const SMALL_WORLD: &str = "
peers = 16
world.size = 800
movement = { model = 'waypoint', speed = 15 }
objects = { count = 60, update_rate = 1, trade_rate = 0.5 }
";
const CROWD: &str = "
peers = 50
world.size = 600
positions.rate = 10
movement = { model = 'waypoint', speed = 5 }
objects = { count = 60, update_rate = 1, trade_rate = 0.2 }
";
const MOMENTS: [Moment; 3] = [Moment::BeforeSending, Moment::AfterSending, Moment::OnArrival];

fn run(text: &str, faults: Vec<Fault>) -> (Measurements, FaultPlan) {
    run_alone(&format!("{WORLD}{text}"), faults)
}

/// Each crash at a step costs one more run. There must be no churn, or planning it would renumber the peers.
fn run_alone(text: &str, faults: Vec<Fault>) -> (Measurements, FaultPlan) {
    let (mut text, mut crashes) = (text.to_owned(), Vec::new());
    let most_crashes = faults.iter().filter(|it| matches!(it.failure, Failure::Crash)).count();
    loop {
        let scenario = scenario(&text);
        let setup = RunSetup::new(&scenario, 0);
        let (opens, closes, planned) =
            (setup.workload.window.opens(), setup.workload.window.closes(), crashes.len());
        let window = opens..closes - Span::from_millis(1);
        let plan = Arc::new(Mutex::new(FaultPlan {
            faults: faults.clone(),
            window,
            crashes,
            most_crashes,
            ..FaultPlan::default()
        }));
        let nodes = scenario.subject.scheme().unwrap().clone().start(&scenario.constants()).unwrap();
        let outcome = simulate_nodes(&setup, &FaultyNodes { nodes, plan: plan.clone() });
        let plan = std::mem::take(&mut *plan.lock().unwrap());
        let Some(&(peer, time)) = plan.crashes.get(planned) else {
            return (outcome.unwrap_or_else(|failure| panic!("{failure}\n{text}")).measurements, plan);
        };
        let (at, lasts, peer) = (time.since_start().as_nanos(), (closes - time).as_nanos(), peer.index());
        text += &format!(
            "\nfaults.step{planned} = {{ kind = 'crash', at = '{at}ns', lasts = '{lasts}ns', peers = [{peer}] }}"
        );
        crashes = plan.crashes;
    }
}

fn tally(text: &str, faults: Vec<Fault>) -> StateTally {
    run(text, faults).0.state.unwrap()
}

fn at(millis: u64) -> Time {
    Time::START + Span::from_millis(millis)
}

fn harm(tally: &StateTally) -> [u64; 4] {
    let unfinished = tally.trades_in_doubt + tally.trades_under_way.unwrap();
    [tally.double_owned, tally.trades_torn + tally.imbalance(), tally.objects_lost, unfinished]
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

#[test]
fn without_faults_nearly_every_trade_commits_and_every_update_is_applied() {
    let (measurements, plan) = run(&format!("duration = '20s'{SMALL_WORLD}"), Vec::new());
    let tally = measurements.state.unwrap();
    assert_eq!(harm(&tally), [0; 4]);
    assert!(tally.trades_committed > 100, "{tally:?}");
    assert!(
        percent(tally.trades_committed, tally.trades_committed + tally.trades_aborted) >= 90.0,
        "{tally:?}"
    );
    assert!(percent(tally.updates_applied, tally.updates) >= 98.0, "{tally:?}");
    assert!(plan.light_transfers > 10 && plan.whole_transfers > 10);
    assert!(plan.versions_sent_to.len() as u64 > tally.updates);
}

#[test]
fn two_peers_and_a_world_of_many_objects_lose_nothing() {
    for objects in ["count = 0, trade_rate = 1", "count = 12000"] {
        let text = format!("peers = 2\nworld.size = 100\nduration = '4s'\nobjects = {{ {objects} }}");
        assert_eq!(harm(&tally(&text, Vec::new())), [0; 4], "{objects}");
    }
}

#[test]
fn busy_traders_do_not_lock_each_other_out() {
    let tally = tally(
        &format!("duration = '5s'{}", SMALL_WORLD.replace("trade_rate = 0.5", "trade_rate = 3")),
        Vec::new(),
    );
    assert_eq!(harm(&tally), [0; 4]);
    assert!(tally.trades_aborted * 9 < tally.trades_committed, "{tally:?}");
}

#[test]
fn time_outs_follow_a_slow_network_unless_they_are_set() {
    let slow = format!(
        "duration = '20s'\nnetwork.delay = '250ms'{}",
        SMALL_WORLD.replace("speed = 15", "speed = 5")
    );
    let (measurements, _) = run(&slow, Vec::new());
    assert!(
        column(&measurements, "trades_committed_pct") >= 95.0
            && column(&measurements, "updates_applied_pct") >= 90.0
    );
    assert_eq!(harm(&measurements.state.unwrap()), [0; 4]);
    let (hasty, _) = run(&format!("{slow}schemes.vsm.objects.trade_timeout = '500ms'"), Vec::new());
    assert!(notes(&hasty).concat().contains("% of the trades were aborted"));
}

#[test]
fn leavers_lose_nothing_however_short_their_sessions() {
    for (session, backups) in [(1, 1), (5, 1), (5, 2)] {
        let churn = format!("churn.mean_session = '{session}s'\nschemes.vsm.objects.backups = {backups}");
        let (measurements, _) = run(&format!("{churn}\nnetwork.loss_pct = 5{SMALL_WORLD}"), Vec::new());
        assert!(column(&measurements, "handover_p99_ms") < 3000.0);
        assert_eq!(harm(&measurements.state.unwrap()), [0; 4], "{churn}");
    }
}

#[test]
fn a_second_backup_saves_most_of_what_two_crashes_lose() {
    let [one, two] = [1, 2].map(|backups| {
        let churn = "duration = '60s'\nchurn = { mean_session = '10s', crash_pct = 100 }";
        tally(&format!("{churn}\nschemes.vsm.objects.backups = {backups}{SMALL_WORLD}"), Vec::new())
    });
    assert!(one.objects_lost > 10 && two.objects_lost * 2 < one.objects_lost, "{one:?} {two:?}");
    assert!([one, two].iter().all(|it| it.objects_lost == it.objects_lost_with_backup));
}

/// With two peers, each can buy only from the other.
#[test]
fn a_seller_whose_trade_is_never_decided_sells_again() {
    let pair = "peers = 2\nworld.size = 100\nduration = '20s'\nobjects = { trade_rate = 2, healing = '0s' }";
    let (step, moment) = (Step::Commit(Kind::Trade), Moment::BeforeSending);
    let tally = tally(pair, vec![Fault { after: at(0), step, moment, failure: Failure::Withhold }]);
    assert_eq!((tally.trades_under_way, tally.trades_torn, tally.imbalance()), (Some(1), 0, 0), "{tally:?}");
    assert!(tally.trades_committed > 60 && tally.trades_aborted == 0, "{tally:?}");
}

#[test]
fn a_player_that_is_long_silent_keeps_its_avatar() {
    let failure = Failure::Silence(Span::from_secs(15));
    let fault =
        Fault { after: at(2500), step: Step::Ask(Kind::Trade), moment: Moment::BeforeSending, failure };
    let (measurements, plan) = run(&format!("duration = '20s'{SMALL_WORLD}"), vec![fault]);
    assert!(plan.faults.is_empty());
    assert_eq!(harm(&measurements.state.unwrap()), [0; 4]);
}

#[test]
fn one_crash_or_silence_at_any_step_does_no_harm() {
    // No fault can be planned in a warm-up.
    let world = format!("{}duration = '4s'{SMALL_WORLD}", WORLD.replace("'2s'", "'0s'"));
    for step in Step::all() {
        for moment in MOMENTS.into_iter().filter(|&it| (step, it) != (Step::Swap, Moment::OnArrival)) {
            for failure in [Failure::Crash, Failure::Silence(Span::from_secs(2))] {
                // Ownership changes by itself only while peers join.
                let after = if step.changes_ownership() { at(100) } else { at(2500) };
                let fault = Fault { after, step, moment, failure };
                let (measurements, plan) = run_alone(&world, vec![fault]);
                assert!(plan.faults.is_empty(), "{fault:?} never struck");
                assert_eq!(harm(&measurements.state.unwrap()), [0; 4], "{fault:?}");
            }
        }
    }
}

#[test]
fn objects_survive_the_crash_of_an_aggregator() {
    // Once the crowd is under aggregators, only they trade with each other.
    let fault = Fault {
        after: at(7000),
        step: Step::Commit(Kind::Trade),
        moment: Moment::BeforeSending,
        failure: Failure::Crash,
    };
    let (measurements, plan) = run(&format!("duration = '8s'{CROWD}"), vec![fault]);
    assert!(
        plan.faults.is_empty()
            && measurements
                .metrics
                .0
                .iter()
                .any(|it| it.metric.name == "server_aggregated_pct" && it.count > 200)
    );
    let tally = measurements.state.unwrap();
    assert_eq!(harm(&tally), [0; 4]);
    assert!(tally.recovery.percentile(99.0).unwrap() < Span::from_secs(3));
}

#[test]
fn the_papers_time_out_tears_a_trade_whose_confirmation_is_lost() {
    let failure = Failure::Silence(Span::from_millis(1));
    let fault =
        Fault { after: at(2000), step: Step::Commit(Kind::Trade), moment: Moment::BeforeSending, failure };
    let lost_confirmations = vec![Fault { step: Step::Done, ..fault }; 12];
    let text = |undo| format!("duration = '4s'\nschemes.vsm.objects.undo_on_timeout = {undo}{SMALL_WORLD}");
    assert_eq!(tally(&text(true), Vec::new()).trades_torn, 0);
    assert!(tally(&text(true), lost_confirmations.clone()).trades_torn > 0);
    assert_eq!(tally(&text(false), lost_confirmations).trades_torn, 0);
}

#[test]
fn without_fencing_a_node_that_seems_dead_becomes_a_second_owner() {
    let failure = Failure::Silence(Span::from_secs(2));
    let fault =
        Fault { after: at(3000), step: Step::Ask(Kind::Transfer), moment: Moment::BeforeSending, failure };
    let text = |fencing| format!("duration = '6s'\nschemes.vsm.objects.fencing = {fencing}{SMALL_WORLD}");
    assert_eq!(tally(&text(false), Vec::new()).double_owned, 0);
    assert!(tally(&text(false), vec![fault]).double_owned > 0);
    assert_eq!(tally(&text(true), vec![fault]).double_owned, 0);
}
