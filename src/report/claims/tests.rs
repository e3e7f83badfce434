//! Each claim of the AoP paper, on made-up measurements that make it come out each way.

use super::verdicts;
use crate::cli::schemes::built_in;
use crate::experiment::{Experiment, Source};
use crate::measure::{Health, Measurements};
use crate::report::Results;
use crate::store::{Manifest, PointInfo, Record};
use crate::units::Span;

pub(super) const YES: &str = "reproduced";
pub(super) const NO: &str = "not-reproduced";
pub(super) const OPEN: &str = "inconclusive";

/// What became of a point. A number is its mean delay in milliseconds.
#[derive(Clone, Copy)]
enum Fate {
    Steady(f64),
    Saturated(f64),
    MissesOne(f64),
    TakesCpuPct(u64),
    HarnessLimited,
    Failed,
    NotRun,
}
use Fate::*;

fn measure(fate: Fate) -> Measurements {
    let mut measured = Measurements { expected: 1, window: Span::from_secs(1), ..Measurements::default() };
    let mean_ms = if let Steady(mean) | Saturated(mean) | MissesOne(mean) = fate { mean } else { 40.0 };
    measured.all.direct.record(Span::from_secs_f64(mean_ms / 1e3));
    match fate {
        Saturated(_) => measured.held_by_server = 1,
        MissesOne(_) => measured.expected = 2,
        TakesCpuPct(share) => measured.server_cpu = Some(Span::from_millis(share * 10)),
        HarnessLimited => measured.health = Some(Health { kernel_drops: Some(9), ..Health::default() }),
        _ => {}
    }
    measured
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

/// The experiment's results if `outcome` is what became of each point: not run, failed, or measured.
pub(super) fn made_up(text: &str, outcome: impl Fn(&PointInfo) -> Option<Option<Measurements>>) -> Results {
    let experiment =
        Experiment::load(Source { path: "test.toml".into(), text: text.into() }, &[], &built_in()).unwrap();
    let manifest = Manifest::new(&experiment, "sim");
    let mut results = Results { manifest, summaries: Vec::new(), damaged: Vec::new() };
    for point in experiment.points.iter().map(PointInfo::of) {
        let Some(measurements) = outcome(&point) else { continue };
        let failure = measurements.is_none().then(|| "it broke".into());
        results.add(Record {
            point,
            repeat: 0,
            wall: Span::ZERO,
            failure,
            measurements,
            seconds: Vec::new(),
        });
    }
    results
}

fn results(text: &str, figure: char, changes: &[(&str, u32, Fate)]) -> Results {
    made_up(text, |point| {
        let x = point.setting(if figure == '4' { "peers" } else { "events.in_aop_pct" })?.as_f64()? as u32;
        let scheme = point.setting("scheme")?.as_str()?;
        let changed = changes.iter().find(|change| (change.0, change.1) == (scheme, x));
        match changed.map_or(as_the_paper_says(figure, scheme, x), |it| it.2) {
            NotRun => None,
            Failed => Some(None),
            fate => Some(Some(measure(fate))),
        }
    })
}

const FIG4: &str = include_str!("../../../experiments/fig4.toml");
const FIG5: &str = include_str!("../../../experiments/fig5.toml");

#[track_caller]
fn assert_verdict(claim: &str, changes: &[(&str, u32, Fate)], expected: &str) {
    let figure = claim.chars().next().unwrap();
    let all = verdicts(&results(if figure == '4' { FIG4 } else { FIG5 }, figure, changes));
    let found = all.iter().find(|verdict| verdict.claim == claim).unwrap();
    assert_eq!(found.verdict, expected, "{claim}: {}", found.evidence);
}

#[test]
fn results_like_the_papers_reproduce_its_claims() {
    ["4a", "4b", "4c", "4d", "4e", "4f", "5a", "5b"].iter().for_each(|claim| assert_verdict(claim, &[], YES));
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(25)), ("server", 0, TakesCpuPct(20))], YES);
}

#[test]
fn one_point_beyond_its_rule_refutes_each_claim() {
    assert_verdict("4a", &[("p2p", 25, Steady(22.7))], NO);
    assert_verdict("4a", &[("p2p", 10, Steady(16.6))], NO);
    assert_verdict("4b", &[("p2p", 120, Saturated(299.0))], NO);
    assert_verdict("4b", &[("p2p", 150, Saturated(999.0))], NO);
    assert_verdict("4c", &[("aop", 100, Steady(40.1))], NO);
    assert_verdict("4d", &[("server", 300, Steady(80.0))], NO);
    assert_verdict("4d", &[("server", 250, Saturated(900.0))], NO);
    assert_verdict("4e", &[("aop", 400, MissesOne(30.0))], NO);
    assert_verdict("4e", &[("aop", 400, Saturated(900.0))], NO);
    assert_verdict("4f", &[("server", 250, Steady(50.9))], NO);
    assert_verdict("5a", &[("aop", 0, Steady(42.1))], NO);
    assert_verdict("5b", &[("aop", 60, Steady(32.0))], NO);
    assert_verdict("5c", &[("aop", 0, TakesCpuPct(26)), ("server", 0, TakesCpuPct(20))], NO);
}

#[test]
fn a_needed_point_that_is_missing_failed_or_harness_limited_leaves_its_claim_open() {
    let needs = [
        ("4a", "aop", 10),
        ("4b", "p2p", 150),
        ("4c", "server", 100),
        ("4d", "server", 300),
        ("4e", "aop", 400),
        ("4f", "aop", 400),
        ("4f", "p2p", 25),
        ("5a", "server", 0),
        ("5b", "aop", 100),
        ("5c", "server", 0),
    ];
    for (claim, scheme, x) in needs {
        for fate in [NotRun, Failed, HarnessLimited] {
            assert_verdict(claim, &[(scheme, x, fate), ("aop", 0, TakesCpuPct(1))], OPEN);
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
fn a_verdict_is_calibrated_only_where_its_assumption_is_on() {
    let basis_of_4b = |text| verdicts(&results(text, '4', &[]))[1].basis;
    assert_eq!(basis_of_4b(FIG4), "calibrated");
    assert_eq!(basis_of_4b(include_str!("../../../experiments/fig4-stated.toml")), "predicted");
}
