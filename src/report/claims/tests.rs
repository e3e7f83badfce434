//! Each claim of the AoP paper, on made-up measurements that make it come out each way.

use super::{Outcome, verdicts};
use crate::cli::schemes::built_in;
use crate::experiment::{Experiment, Source};
use crate::measure::{Health, Measurements, Overload, Resource};
use crate::report::Results;
use crate::store::{Manifest, PointInfo, Record};
use crate::units::Span;

pub(super) const YES: Outcome = Outcome::Reproduced;
pub(super) const NO: Outcome = Outcome::NotReproduced;
pub(super) const OPEN: Outcome = Outcome::Inconclusive;

/// What became of a point. A number is its mean delay in milliseconds.
#[derive(Clone, Copy)]
enum Fate {
    Steady(f64),
    Saturated(f64),
    MissesOne(f64),
    /// A mean that rests on ten deliveries.
    Thin(f64),
    /// Two repeats, with these means.
    Varies(f64, f64),
    /// Two repeats, with these shares of a core.
    TakesCpuPct(u64, u64),
    HarnessLimited,
    Failed,
    NotRun,
}
use Fate::*;

pub(super) fn saturate(measured: &mut Measurements) {
    measured.load.overloads =
        vec![Overload { resource: Resource::Uplink, queues: 1, load: None, backlog: None }];
}

fn measure(fate: Fate) -> Vec<Measurements> {
    let run = |mean_ms: f64, count| {
        let mut measured = Measurements::default();
        (measured.deliveries.expected, measured.load.window) = (count, Span::from_secs(1));
        measured.deliveries.all.direct.record_many(Span::from_secs_f64(mean_ms / 1e3), count);
        measured
    };
    let mut runs = match fate {
        Steady(mean) | Saturated(mean) | MissesOne(mean) => vec![run(mean, 1000)],
        Thin(mean) => vec![run(mean, 10)],
        Varies(first, second) => vec![run(first, 1000), run(second, 1000)],
        _ => vec![run(40.0, 1000); 2],
    };
    match fate {
        Saturated(_) => saturate(&mut runs[0]),
        MissesOne(_) => runs[0].deliveries.expected += 1,
        TakesCpuPct(first, second) => {
            (runs[0].load.server_cpu, runs[1].load.server_cpu) =
                (Some(Span::from_millis(first * 10)), Some(Span::from_millis(second * 10)));
        }
        HarnessLimited => runs[0].health = Some(Health { kernel_drops: Some(9), ..Health::default() }),
        _ => {}
    }
    runs
}

/// Results that bear the paper out, by scheme and by peers (Figure 4) or share inside (Figure 5).
fn as_the_paper_says(figure: char, scheme: &str, x: u32) -> Fate {
    match (figure, scheme, x) {
        ('4', "aop", _) => Steady(22.0 + f64::from(x) / 40.0),
        ('4', "p2p", ..120) => Steady(18.0 + f64::from(x) / 10.0),
        ('4', "p2p", 120) => Saturated(400.0),
        ('4', "p2p", 150) => Saturated(2000.0),
        ('4', "p2p", _) => NotRun,
        ('4', _, ..=250) => Steady(40.0 + f64::from(x) / 10.0),
        ('4', _, _) => Saturated(3000.0),
        _ => Steady(40.0 - f64::from(x) / 5.0),
    }
}

/// The experiment's results if `outcome` is what became of each of each point's repeats: failed, or measured.
pub(super) fn made_up(text: &str, outcome: impl Fn(&PointInfo) -> Vec<Option<Measurements>>) -> Results {
    let experiment =
        Experiment::load(Source { path: "test.toml".into(), text: text.into() }, &[], &built_in()).unwrap();
    let manifest = Manifest::new(&experiment, "sim");
    let mut results = Results::empty(manifest);
    for point in experiment.points.iter().map(PointInfo::of) {
        for (repeat, measurements) in (0..).zip(outcome(&point)) {
            let failure = measurements.is_none().then(|| "it broke".into());
            results.add(Record {
                has_deliveries: false,
                started: None,
                experiment_sha256: None,
                point: point.clone(),
                repeat,
                wall: Span::ZERO,
                failure,
                measurements,
                seconds: Vec::new(),
            });
        }
    }
    results.pool();
    results
}

fn results(text: &str, figure: char, changes: &[(&str, u32, Fate)]) -> Results {
    made_up(text, |point| {
        let axis = if figure == '4' { "peers" } else { "events.in_aop_pct" };
        let x = point.setting(axis).unwrap().as_f64().unwrap() as u32;
        let scheme = point.setting("scheme").unwrap().as_str().unwrap();
        let changed = changes.iter().find(|change| (change.0, change.1) == (scheme, x));
        match changed.map_or(as_the_paper_says(figure, scheme, x), |it| it.2) {
            NotRun => vec![],
            Failed => vec![None],
            fate => measure(fate).into_iter().map(Some).collect(),
        }
    })
}

const FIG4: &str = include_str!("../../../experiments/fig4.toml");
const FIG5: &str = include_str!("../../../experiments/fig5.toml");

#[track_caller]
fn assert_verdict(claim: &str, changes: &[(&str, u32, Fate)], expected: Outcome) {
    let figure = claim.chars().next().unwrap();
    let all = verdicts(&results(if figure == '4' { FIG4 } else { FIG5 }, figure, changes));
    let found = all.iter().find(|verdict| verdict.claim == claim).unwrap();
    assert_eq!(found.outcome, expected, "{claim}: {}", found.evidence);
}

#[test]
fn results_like_the_papers_reproduce_its_claims() {
    for claim in ["4a", "4b", "4c", "4d", "4e", "5a", "5b"].iter() {
        assert_verdict(claim, &[], YES);
    }
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(25, 35)), ("server", 0, TakesCpuPct(20, 30))], YES);
}

#[test]
fn one_point_beyond_its_rule_refutes_each_claim() {
    assert_verdict("4a", &[("p2p", 25, Steady(22.7))], NO);
    assert_verdict("4a", &[("p2p", 10, Steady(16.6))], NO);
    assert_verdict("4b", &[("p2p", 120, Steady(299.0)), ("p2p", 150, Saturated(999.0))], NO);
    assert_verdict("4b", &[("p2p", 150, Steady(999.0))], NO);
    assert_verdict("4c", &[("aop", 100, Steady(40.1))], NO);
    assert_verdict("4d", &[("server", 300, Steady(80.0))], NO);
    assert_verdict("4d", &[("server", 250, Saturated(900.0))], NO);
    assert_verdict("4e", &[("aop", 400, MissesOne(30.0))], NO);
    assert_verdict("4e", &[("aop", 400, Saturated(900.0))], NO);
    assert_verdict("5a", &[("aop", 0, Steady(42.1))], NO);
    assert_verdict("5b", &[("aop", 60, Steady(32.0))], NO);
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(28, 28)), ("server", 0, TakesCpuPct(20, 20))], NO);
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(19, 19)), ("server", 0, TakesCpuPct(20, 20))], NO);
}

#[test]
fn a_needed_point_that_is_missing_failed_or_harness_limited_leaves_its_claim_open() {
    let needs = [
        ("4a", "aop", 10),
        ("4b", "p2p", 150),
        ("4c", "server", 100),
        ("4d", "server", 300),
        ("4e", "aop", 400),
        ("5a", "server", 0),
        ("5b", "aop", 100),
        ("5c", "server", 0),
    ];
    for (claim, scheme, x) in needs {
        for fate in [NotRun, Failed, HarnessLimited] {
            assert_verdict(claim, &[(scheme, x, fate), ("aop", 0, TakesCpuPct(1, 1))], OPEN);
        }
    }
    assert_verdict("5c", &[], OPEN);
}

#[test]
fn a_series_that_was_cut_short_has_not_held_the_sizes_it_never_ran() {
    let cut = |scheme| {
        let saturated = [150, 200].map(|peers| (scheme, peers, Saturated(5000.0)));
        [&saturated[..], &[250, 300, 400].map(|peers| (scheme, peers, NotRun))].concat()
    };
    assert_verdict("4d", &cut("server"), NO);
    assert_verdict("4c", &cut("server"), YES);
    assert_verdict("4e", &cut("aop"), NO);
    assert_verdict("4b", &[("p2p", 100, Saturated(400.0)), ("p2p", 150, NotRun)], OPEN);
}

#[test]
fn a_lower_bound_never_shows_that_its_own_side_is_faster() {
    assert_verdict("4c", &[("aop", 400, Saturated(500.0))], OPEN);
    assert_verdict("4c", &[("aop", 100, Saturated(500.0))], NO);
}

#[test]
fn a_lower_bound_that_is_too_low_refutes_nothing() {
    for (peers, bound) in [(120, 183.0), (150, 999.0)] {
        let found = verdicts(&results(FIG4, '4', &[("p2p", peers, Saturated(bound))])).remove(1);
        assert!(found.outcome == OPEN && found.evidence.contains("raise duration"), "{}", found.evidence);
    }
}

#[test]
fn a_claim_whose_cause_the_model_lacks_is_untested_whatever_was_measured() {
    for (fate, growth) in [(Steady(85.0), "server takes 2 times"), (Steady(42.5), "server takes 1 times")] {
        let found = verdicts(&results(FIG4, '4', &[("server", 250, fate)])).remove(5);
        assert_eq!((found.outcome, found.basis), (OPEN, "untested"));
        assert!(found.evidence.contains(growth), "{}", found.evidence);
    }
    let five_points = [("aop", 0, TakesCpuPct(25, 35)), ("server", 0, TakesCpuPct(20, 30))];
    let found = verdicts(&results(&FIG5.replace("\"sort\"", "'grid'"), '5', &five_points)).remove(2);
    assert_eq!((found.outcome, found.basis), (OPEN, "untested"));
}

#[test]
fn a_measuring_node_at_a_site_of_its_own_decides_the_claims() {
    let judged = |text: &str| {
        let results = made_up(text, |point| {
            let [all, far] = match point.setting("scheme").unwrap().as_str().unwrap() {
                "aop" => [2.0, 22.0],
                "p2p" => [0.1, 20.0],
                _ => [10.0, 25.0],
            };
            let mut measured = measure(Steady(all)).remove(0);
            measured.deliveries.measuring_node.direct.record_many(Span::from_secs_f64(far / 1e3), 1000);
            vec![Some(measured)]
        });
        let all = verdicts(&results);
        ([all[0].outcome, all[2].outcome], all[2].evidence.contains("22 ms and the server 25 ms"))
    };
    assert_eq!(judged(include_str!("../../../experiments/fig4-sites.toml")), ([YES, NO], true));
    assert_eq!(judged(FIG4), ([NO, YES], false));
}

#[test]
fn samples_that_cannot_tell_leave_a_claim_open() {
    for claim in ["4a", "4c"] {
        assert_verdict(claim, &[("aop", 10, Thin(35.0))], OPEN);
        assert_verdict(claim, &[("aop", 10, Varies(30.0, 40.0))], OPEN);
        assert_verdict(claim, &[("aop", 10, Varies(35.0, 35.1))], NO);
    }
    assert_verdict("4a", &[("aop", 10, Thin(35.0)), ("aop", 25, Steady(35.0))], NO);
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(24, 26)), ("server", 0, TakesCpuPct(20, 20))], OPEN);
}

#[test]
fn a_verdict_is_by_construction_only_where_events_are_placed_by_aop() {
    let bases = |text: &str, figure| {
        verdicts(&results(text, figure, &[])).iter().map(|it| it.basis).collect::<Vec<_>>()
    };
    assert_eq!(bases(FIG4, '4')[..3], ["by-construction", "calibrated", "by-construction"]);
    assert_eq!(bases(FIG5, '5'), ["by-construction", "by-construction", "predicted"]);
    assert_eq!(bases(&FIG4.replace("in_aop_pct = 80", "placement = 'in-aoi'"), '4')[2], "predicted");
}

#[test]
fn a_verdict_is_calibrated_only_where_its_assumption_is_on() {
    let basis_of_4b = |text| verdicts(&results(text, '4', &[]))[1].basis;
    assert_eq!(basis_of_4b(FIG4), "calibrated");
    assert_eq!(basis_of_4b(include_str!("../../../experiments/fig4-stated.toml")), "predicted");
}
