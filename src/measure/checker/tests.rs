use super::*;
use crate::geometry::Point;
use crate::objects::UseId;
use crate::testing::{scenario, simulate};

const WORLD: &str = "peers = 12\nduration = '4s'\nworld.size = 500\nevents.rate = 1\n";
const OBJECTS: &str = "objects = { count = 30, update_rate = 4, trade_rate = 1 }\n";

/// Stands for a crash among the reports, since no test here abandons anything.
const CRASHED: Report = Report::Abandoned;

fn peer(index: usize) -> NodeId {
    NodeId::from_index(index)
}

/// The findings after these facts, each with its millisecond and its node.
fn judge(facts: impl IntoIterator<Item = (u64, usize, Report)>) -> StateTally {
    judge_with("", facts)
}

fn judge_with(faults: &str, facts: impl IntoIterator<Item = (u64, usize, Report)>) -> StateTally {
    let mut checker = Checker::new(&scenario(&format!("{WORLD}{OBJECTS}{faults}")).workload(0), Span::ZERO);
    let (crashes, reports): (Vec<_>, Vec<_>) =
        facts.into_iter().partition(|it| matches!(it.2, Report::Abandoned));
    for (millis, node, _) in crashes {
        checker.keepers.departures[node] = (Time::START + Span::from_millis(millis), true);
    }
    for (millis, node, report) in reports {
        let group = GroupId { founder: peer(node), generation: 0 };
        checker.on_report(Time::START + Span::from_millis(millis), peer(node), group, report);
    }
    checker.finish().unwrap()
}

fn item(wear: u8) -> Report {
    let mut item = Object::item(ObjectId::Placed(1), Point::default());
    item.apply(Change::Use { wear, by: UseId(peer(1), 1) });
    Report::Holds(item)
}

#[test]
fn two_contents_for_one_version_are_a_double_owner_and_a_handover_is_not() {
    let released = || Report::Released(ObjectId::Placed(1));
    assert_eq!(judge([(0, 1, item(1)), (1, 1, released()), (2, 2, item(1))]).double_owned, 0);
    assert_eq!(judge([(0, 1, item(1)), (1, 1, released()), (2, 2, item(2))]).double_owned, 1);
    assert_eq!(judge([(0, 1, item(1)), (2, 2, item(1))]).double_owned, 1);
}

#[test]
fn a_new_owner_must_not_go_back_to_an_older_version() {
    let fresh = Report::Holds(Object::item(ObjectId::Placed(1), Point::default()));
    let facts = [(0, 1, fresh.clone()), (1, 1, item(1)), (100, 1, CRASHED), (1600, 2, fresh)];
    assert_eq!(judge(facts).double_owned, 1);
}

#[test]
fn an_owner_that_the_gateway_has_replaced_counts_only_by_what_it_commits() {
    let replaced = [(0, 1, item(1)), (1, 1, Report::KeptBy(vec![peer(2), peer(3)])), (2, 2, item(1))];
    assert_eq!(judge(replaced.clone()).double_owned, 0);
    assert_eq!(judge(replaced.into_iter().chain([(3, 1, item(2))])).double_owned, 1);
}

#[test]
fn a_loss_is_put_down_to_the_backup_only_if_that_crashed_within_the_window() {
    for (backup_crash, with_backup) in [(3000, 1), (3200, 0)] {
        let crashes = [(100, 1, CRASHED), (backup_crash, 2, CRASHED)];
        let tally = judge(
            [(0, 1, Report::KeptBy(vec![peer(1), peer(2)])), (0, 1, item(1))].into_iter().chain(crashes),
        );
        assert_eq!((tally.objects_lost, tally.objects_lost_with_backup), (1, with_backup));
    }
}

#[test]
fn neither_a_slow_recovery_nor_a_clean_leave_excuses_a_loss() {
    let kept = [(0, 1, Report::KeptBy(vec![peer(1), peer(2)])), (0, 1, item(1))];
    let other = || Report::Holds(Object::item(ObjectId::Placed(2), Point::default()));
    let slow = [(0, 3, other()), (50, 3, CRASHED), (100, 1, CRASHED), (4000, 2, CRASHED), (6000, 4, other())];
    let tally = judge(kept.into_iter().chain(slow));
    assert_eq!((tally.objects_lost, tally.objects_lost_with_backup, tally.recovery.count()), (1, 0, 1));

    let leavers =
        "scheme = 'vsm'\nnetwork.uplink = '1Mbit/s'\nchurn = { mean_session = '2s', crash_pct = 0 }";
    let tally = simulate(&format!("{WORLD}{OBJECTS}{leavers}")).state.unwrap();
    assert_eq!((tally.objects_lost_with_backup, tally.trades_in_doubt), (0, 0));
}

#[test]
fn recovery_runs_from_the_crash_to_the_next_owner() {
    let tally = judge([(0, 1, item(1)), (100, 1, CRASHED), (1600, 2, item(1))]);
    assert_eq!((tally.objects_lost, tally.recovery.mean()), (0, Some(Span::from_millis(1500))));
}

#[test]
fn a_trade_is_judged_by_what_it_did_to_both_purses() {
    let trade = Trade { buyer: peer(1), seller: peer(2), serial: 1, price: 3 };
    let side = |node, signs: &[i64]| {
        let mut avatar = Object::avatar(peer(node), Point::default());
        let mut facts = vec![(0, node, Report::Holds(avatar.clone()))];
        for &sign in signs {
            avatar.settle(trade, sign);
            facts.push((0, node, Report::Holds(avatar.clone())));
        }
        facts
    };
    let verdict = |buyer: &[i64], seller: &[i64]| {
        let tally = judge([side(1, buyer), side(2, seller)].concat());
        [tally.trades_committed, tally.trades_aborted, tally.trades_torn]
    };
    assert_eq!([verdict(&[1], &[1]), verdict(&[1, -1], &[])], [[1, 0, 0], [0, 1, 0]]);
    assert_eq!([verdict(&[1], &[]), verdict(&[1, -1], &[1]), verdict(&[1], &[1, 1])], [[0, 0, 1]; 3]);
}

#[test]
fn the_server_held_baseline_applies_everything_and_leaves_the_events_as_they_were() {
    for scheme in ["server", "aop", "p2p"] {
        let world = format!("scheme = '{scheme}'\n{WORLD}");
        let (plain, with_objects) = (simulate(&world), simulate(&format!("{world}{OBJECTS}")));
        assert!(plain.state.is_none());
        assert_eq!(
            (plain.deliveries.events, plain.deliveries.expected),
            (with_objects.deliveries.events, with_objects.deliveries.expected)
        );
        let tally = with_objects.state.unwrap();
        assert!(tally.trades_committed > 20 && tally.updates > 100, "{tally:?}");
        assert_eq!(tally.updates_applied, tally.updates);
        assert_eq!(tally.trades_aborted + tally.trades_torn + tally.objects_lost + tally.double_owned, 0);
    }
}

/// A buyer at node 1 that has settled, and a seller at node 2 that has not.
fn half_a_trade() -> (Trade, Vec<(u64, usize, Report)>) {
    let trade = Trade { buyer: peer(1), seller: peer(2), serial: 1, price: 3 };
    let [mut buyer, seller] = [1, 2].map(|node| Object::avatar(peer(node), Point::default()));
    let mut facts = vec![(0, 1, Report::Holds(buyer.clone())), (0, 2, Report::Holds(seller))];
    buyer.settle(trade, 1);
    facts.extend([(0, 1, Report::KeptBy(vec![peer(1), peer(3), peer(4)])), (0, 1, Report::Holds(buyer))]);
    (trade, facts)
}

#[test]
fn half_a_trade_is_under_way_while_it_is_promised_and_in_doubt_once_all_keepers_have_crashed() {
    let (trade, half) = half_a_trade();
    let promise = |trades: &[Trade]| (1, 2, Report::Awaits { objects: Vec::new(), trades: trades.into() });
    let verdict = |later: Vec<(u64, usize, Report)>| {
        let tally = judge(half.iter().cloned().chain(later));
        [tally.trades_under_way.unwrap(), tally.trades_in_doubt, tally.trades_torn, tally.imbalance()]
    };
    let crashes = |last| vec![promise(&[trade]), (100, 1, CRASHED), (200, 3, CRASHED), (last, 4, CRASHED)];
    assert_eq!(verdict(vec![promise(&[trade])]), [1, 0, 0, 0]);
    assert_eq!(verdict(crashes(3000)[..3].into()), [1, 0, 0, 0], "the second backup has it");
    assert_eq!(verdict(crashes(3000)), [0, 1, 0, 0]);
    assert_eq!(verdict(crashes(3200)), [0, 0, 1, 4]);
    assert_eq!(verdict(vec![promise(&[trade]), promise(&[])]), [0, 0, 1, 4]);
}

#[test]
fn two_trades_in_a_batch_that_only_the_next_owner_reports_are_both_whole() {
    let trades = [(1, 2), (3, 1)].map(|(buyer, seller)| Trade {
        buyer: peer(buyer),
        seller: peer(seller),
        serial: 1,
        price: 3,
    });
    let mut avatars = [1, 2, 3].map(|node| Object::avatar(peer(node), Point::default()));
    let mut facts: Vec<_> =
        avatars.iter().zip(1..).map(|(it, node)| (0, node, Report::Holds(it.clone()))).collect();
    for (trade, other) in trades.into_iter().zip([1, 2]) {
        avatars[other].settle(trade, 1);
        facts.push((1, other + 1, Report::Holds(avatars[other].clone())));
    }
    avatars[0].settle(trades[0], 1);
    let passed = (3, 4, Report::Passed(avatars[0].clone()));
    avatars[0].settle(trades[1], 1);
    let [crash, last] = [(2, 1, CRASHED), (3, 4, Report::Holds(avatars[0].clone()))];
    let whole = judge(facts.iter().cloned().chain([crash.clone(), passed, last.clone()]));
    assert_eq!((whole.trades_committed, whole.trades_torn), (2, 0));
    let skipped = judge(facts.into_iter().chain([crash, last]));
    assert_eq!(
        (skipped.trades_torn, skipped.imbalance()),
        (2, 0),
        "the totals tell that nothing was really torn"
    );
}

#[test]
fn a_player_sees_its_update_and_its_trade_after_the_way_to_the_server_and_back() {
    let tally = simulate(&format!("scheme = 'server'\n{WORLD}{OBJECTS}")).state.unwrap();
    assert_eq!(tally.trade_delays.mean(), Some(Span::from_millis(40)));
    // Not the mean: an update to an NPC that has just roamed out of sight is seen when it is back.
    assert!((tally.update_delays.percentile(90.0).unwrap().as_millis_f64() - 40.0).abs() < 0.5);
    assert_eq!(tally.trade_delays.count(), tally.trades_committed);
}

const RESTART: &str = "faults = [{ kind = 'restart', at = '4s', lasts = '1s' }]";

#[test]
fn a_restarted_server_has_let_go_of_all_and_owns_what_it_commits_later() {
    let later = Report::Holds(Object::item(ObjectId::Placed(2), Point::default()));
    let tally = judge_with(RESTART, [(0, 0, item(1)), (5000, 0, later)]);
    assert_eq!((tally.objects_lost, tally.objects_lost_in_restarts, tally.double_owned), (1, 1, 0));
    let saved = judge_with(RESTART, [(0, 0, item(1)), (5500, 0, item(1))]);
    assert_eq!((saved.objects_lost, saved.recovery.mean()), (0, Some(Span::from_millis(1500))));
    assert_eq!(judge_with(RESTART, [(0, 0, item(1)), (5500, 0, item(2))]).double_owned, 1);
}

#[test]
fn a_restart_is_a_crash_of_the_backup_that_the_server_then_was() {
    let lost_in_restarts = |kept_from, owner_crashes| {
        let kept = Report::KeptBy(vec![peer(1), NodeId::SERVER]);
        let facts = [(kept_from, 1, kept), (kept_from, 1, item(1)), (owner_crashes, 1, CRASHED)];
        let tally = judge_with(RESTART, facts);
        assert_eq!((tally.objects_lost, tally.objects_lost_with_backup), (1, 0));
        tally.objects_lost_in_restarts
    };
    assert_eq!(
        [lost_in_restarts(0, 3900), lost_in_restarts(0, 900), lost_in_restarts(5000, 5100)],
        [1, 0, 0]
    );
}

#[test]
fn only_a_present_keeper_can_call_a_group_stranded_and_only_after_a_restart() {
    let excused = |faults, owner, millis| {
        let kept = Report::KeptBy(vec![peer(owner), peer(3)]);
        let released = Report::Released(ObjectId::Placed(1));
        let facts = [(0, 1, item(1)), (1, 1, kept), (millis, 1, released), (millis, 1, Report::Stranded)];
        judge_with(faults, facts).objects_lost_in_restarts
    };
    let cases =
        [excused(RESTART, 1, 5100), excused(RESTART, 2, 5100), excused(RESTART, 1, 10), excused("", 1, 5100)];
    assert_eq!(cases, [1, 0, 0, 0]);
}

#[test]
fn the_baseline_loses_what_the_server_held_and_keeps_what_is_made_later() {
    for (scheme, loss_pct) in [("server", 0), ("aop", 0), ("p2p", 0), ("server", 30)] {
        let world = WORLD.replace("'4s'", "'12s'");
        let comeback = RESTART.replace(']', ", { kind = 'crash', at = '5s', lasts = '1s', share_pct = 50 }]");
        let text = format!("scheme = '{scheme}'\nnetwork.loss_pct = {loss_pct}\n{world}{OBJECTS}{comeback}");
        let tally = simulate(&text).state.unwrap();
        assert!(tally.objects_lost >= 30 + 6 && tally.objects_lost < 60, "{text}\n{tally:?}");
        assert_eq!(tally.objects_lost_in_restarts, tally.objects_lost);
        assert_eq!(tally.double_owned + tally.trades_torn + tally.trades_in_doubt + tally.imbalance(), 0);
        // The second before the restart has about 12 trades.
        assert!(tally.trades_committed > 16 && !tally.was_cut_off, "{text}\n{tally:?}");
    }
}
