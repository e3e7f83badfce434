//! Objects and trades through a server that restarts or pauses, and through cuts.

use super::{CROWD, SMALL_WORLD, harm, run, tally};
use crate::measure::StateTally;
use crate::testing::column;

/// From 2 s to 22 s.
fn through(faults: &str, settings: &str) -> StateTally {
    let tally = tally(&format!("duration = '20s'\nfaults = [{faults}]\n{settings}{SMALL_WORLD}"), Vec::new());
    assert_eq!(tally.double_owned + tally.trades_torn + tally.imbalance(), 0, "{faults}\n{tally:?}");
    assert_eq!(tally.lost_without_excuse() + tally.trades_under_way.unwrap(), 0, "{faults}\n{tally:?}");
    tally
}

const LEAVERS: &str = "churn.mean_session = '15s'";

#[test]
fn a_pause_or_a_cut_of_any_share_and_length_loses_nothing() {
    let kinds = ["'pause'", "'cut', share_pct = 1", "'cut', share_pct = 50", "'cut', share_pct = 100"];
    for (kind, lasts) in kinds.into_iter().flat_map(|kind| ["300ms", "2s", "15s"].map(|lasts| (kind, lasts)))
    {
        for settings in ["", LEAVERS, "schemes.vsm.objects.backups = 2"] {
            let fault = format!("{{ kind = {kind}, at = '5s', lasts = '{lasts}' }}");
            assert_eq!(harm(&through(&fault, settings)), [0; 4], "{fault} {settings}");
        }
    }
}

#[test]
fn without_fencing_a_cut_makes_a_second_owner() {
    let cut = "faults = [{ kind = 'cut', at = '5s', lasts = '4s', share_pct = 50 }]";
    let tally = tally(&format!("{cut}\nschemes.vsm.objects.fencing = false{SMALL_WORLD}"), Vec::new());
    assert!(tally.double_owned > 0);
}

#[test]
fn a_restart_loses_little_more_than_the_servers_cell_and_trade_goes_on() {
    for (lasts, settings) in [("1ms", ""), ("2s", ""), ("10s", ""), ("4s", LEAVERS)] {
        let fault = format!("{{ kind = 'restart', at = '5s', lasts = '{lasts}' }}");
        let tally = through(&fault, &format!("schemes.vsm.virtual_grid = 1\n{settings}"));
        let trades = (tally.trades_committed, tally.trades_aborted);
        assert!(tally.objects_lost <= 10 && trades.0 > 10 * trades.1, "{fault}\n{tally:?}");
    }
}

#[test]
fn a_crash_after_a_restart_is_survived_and_one_during_it_strands_its_ledgers() {
    let lost = |crash: &str| {
        through(&format!("{{ kind = 'restart', at = '5s', lasts = '2s' }}, {crash}"), "").objects_lost
    };
    let crash_of_each = |at| {
        (2..=9)
            .map(|peer| lost(&format!("{{ kind = 'crash', at = '{at}', lasts = '1s', peers = [{peer}] }}")))
            .sum()
    };
    let (never, during, after): (u64, u64, u64) = (8 * lost(""), crash_of_each("6s"), crash_of_each("13s"));
    assert!(after == never && during > never, "{never} {during} {after}");
}

/// The side with the server takes ledgers over and retires them. The server forgets that, and their old keepers return.
#[test]
fn a_keeper_that_was_replaced_during_a_cut_is_not_believed_by_a_restarted_server() {
    for seed in 1..=5 {
        let faults = "{ kind = 'cut', at = '4s', lasts = '10s', share_pct = 40 }, { kind = 'restart', at = '11s', lasts = '1s' }";
        through(faults, &format!("seed = {seed}"));
    }
}

#[test]
fn objects_under_aggregators_come_through_each_fault() {
    for kind in ["'restart'", "'pause'", "'cut', share_pct = 50"] {
        let fault = format!("faults = [{{ kind = {kind}, at = '7s', lasts = '4s' }}]");
        let (measurements, _) = run(&format!("duration = '14s'\n{fault}{CROWD}"), Vec::new());
        assert!(measurements.metrics.value("aggregators_max") >= Some(1.0), "{fault}");
        let tally = measurements.state.as_ref().unwrap();
        assert_eq!(harm(tally), [0, 0, tally.objects_lost_in_restarts, 0], "{fault}");
        assert!(column(&measurements, "trades_committed_pct") >= 75.0, "{fault}\n{tally:?}");
    }
}
