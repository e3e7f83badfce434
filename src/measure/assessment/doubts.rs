//! What a status would hide of the scheme or the server, though it decides none.

use super::finding::{Fact, Finding, Harm, Share, Weight};
use super::status::Status;
use super::verdicts::MOST_LOSS_PCT;
use crate::measure::checker::StateTally;
use crate::measure::measurements::Measurements;
use crate::measure::metrics::MetricTally;
use crate::measure::target::{Corrections, TargetTally};
use crate::measure::unexplained::Flaw;
use crate::units::Span;

/// A queue that is nearly full holds less by chance.
const LONG_OPENING_BACKLOG: Span = Span::from_millis(500);
/// Loss also costs about one delivery in so many by way of lost positions and lists.
const LOST_PER_SIDE_EFFECT: u64 = 20;
/// More reach the 99th percentile.
const MOST_WAITS_PCT: u64 = 1;
/// Greetings and farewells need no link.
const MOST_UNLINKED_PCT: u64 = 10;
const MOST_SETBACKS_PCT: u64 = 10;

impl Measurements {
    pub(super) fn doubts(&self, status: Status, verdicts: &[Finding]) -> Vec<Finding> {
        let of_misses = if status.gave_out() { Weight::Detail } else { Weight::Warning };
        let is_told = |flaw| verdicts.iter().any(|it| it.fact.loss() == Some(flaw));
        // Planned faults are meant to hide peers. What they do not explain is a verdict.
        let is_planned = |fact: &Fact| self.recovery.is_some() && matches!(fact, Fact::SightFlaw(..));
        let (planned, sight): (Vec<_>, Vec<_>) = self.sight(is_told).into_iter().partition(is_planned);
        let missing = self.misses(verdicts.is_empty()).into_iter().chain(sight);
        let warnings = (self.queues(status).into_iter())
            .chain(self.metrics.0.iter().filter_map(self_reported))
            .chain(self.metrics.0.iter().filter_map(never_scraped))
            .chain(self.growing_memory())
            .chain(self.recovery.iter().filter(|it| it.back_to_normal.is_none()).map(|_| Fact::NeverNormal))
            .chain(self.state.iter().flat_map(state))
            .chain(self.wrong_units_and_ids())
            .chain(self.target.iter().flat_map(of_bots_and_instances))
            .chain(self.duplicates())
            .chain(self.of_target(status, verdicts));
        let sites = Some(self.drawn_server_sites.clone()).filter(|sites| !sites.is_empty());
        let crowding =
            self.crowding().filter(|_| status.kept_up()).map(|cpu_pct| Fact::CrowdedHost { cpu_pct });
        let details = self
            .excused_misses()
            .into_iter()
            .chain(planned)
            .chain(crowding)
            .chain(sites.map(Fact::DrawnServerSites));
        (missing.map(|fact| fact.weighing(of_misses)))
            .chain(warnings.map(|fact| fact.weighing(Weight::Warning)))
            .chain(details.map(|fact| fact.weighing(Weight::Detail)))
            .collect()
    }

    fn if_any(&self, missed: u64) -> Option<Share> {
        (missed > 0).then(|| self.share_of(Flaw::Missed, missed))
    }

    fn misses(&self, has_no_verdict: bool) -> Vec<Fact> {
        let Some(known) = self.deliveries.known_misses else {
            return Vec::from_iter(self.if_any(self.deliveries.missed()).map(Fact::MissedUnknown));
        };
        let unexplained = self
            .if_any(self.unexplained.missed.all)
            .filter(|it| has_no_verdict && it.part * LOST_PER_SIDE_EFFECT > known.lost);
        let unfinished = self.if_any(known.unfinished).map(Fact::Unfinished);
        unfinished.into_iter().chain(unexplained.map(Fact::FewUnexplained)).collect()
    }

    fn excused_misses(&self) -> Vec<Fact> {
        let known = self.deliveries.known_misses.unwrap_or_default();
        let cut_off = self.if_any(known.cut_off).map(Fact::CutOff);
        let (in_faults, just_joined) = (self.if_any(known.in_faults), self.if_any(known.just_joined));
        [in_faults.map(Fact::InFaults), cut_off, just_joined.map(Fact::JustJoined)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn sight(&self, is_told: impl Fn(Flaw) -> bool) -> Vec<Fact> {
        let Some((ages, seen)) = self.ages.as_ref().zip(self.awareness.as_ref()) else { return Vec::new() };
        let many = |share: Share| share.is_over_pct(MOST_LOSS_PCT).then_some(share);
        let flaws = [(Flaw::Unseen, seen.neighbours - seen.known), (Flaw::Ghosts, seen.ghosts)];
        let flaws = flaws.into_iter().filter(|(flaw, _)| !is_told(*flaw));
        let flaws =
            flaws.filter_map(|(flaw, part)| Some(Fact::SightFlaw(flaw, many(self.share_of(flaw, part))?)));
        flaws
            .chain(many(Share { part: ages.postdated, whole: ages.all.count() }).map(Fact::Postdated))
            .collect()
    }

    /// They look like a loss, or like a growing age.
    fn wrong_units_and_ids(&self) -> impl Iterator<Item = Fact> {
        let seen = self.awareness.clone().unwrap_or_default();
        let is_most = |part: u64, flawed: u64, whole| {
            part * 2 > flawed && Share { part, whole }.is_over_pct(MOST_LOSS_PCT)
        };
        let misplaced =
            is_most(seen.misplaced, seen.neighbours - seen.known, seen.neighbours).then_some(Fact::Misplaced);
        misplaced
            .into_iter()
            .chain(is_most(seen.strangers, seen.ghosts, seen.shown).then_some(Fact::Strangers))
            .chain(
                Share { part: seen.misdated, whole: seen.known }
                    .is_over_pct(MOST_LOSS_PCT)
                    .then_some(Fact::Misdated),
            )
    }

    fn queues(&self, status: Status) -> Vec<Fact> {
        let (load, kept_up) = (&self.load, status.kept_up());
        let waits = Share { part: load.long_waits, whole: load.queued };
        let unlinked = Share { part: load.sent_without_link, whole: load.sent_to_peers };
        let dropped = load.traffic.map_or(0, |traffic| traffic.dropped);
        let facts = [
            (
                kept_up && load.opening_backlog > LONG_OPENING_BACKLOG,
                Fact::OpeningBacklog(load.opening_backlog),
            ),
            (kept_up && waits.is_over_pct(MOST_WAITS_PCT), Fact::LongWaits(waits)),
            (!status.gave_out() && dropped > 0, Fact::BurstDrops(dropped)),
            (kept_up && load.overdrawn_uplinks > 0, Fact::OverdrawnUplinks(load.overdrawn_uplinks)),
            (unlinked.is_over_pct(MOST_UNLINKED_PCT), Fact::Unlinked(unlinked)),
        ];
        facts.into_iter().filter_map(|(applies, fact)| applies.then_some(fact)).collect()
    }

    /// A scheme may send some by design, and its traffic shows what they cost.
    fn duplicates(&self) -> Option<Fact> {
        let copies = Share { part: self.deliveries.duplicates, whole: self.deliveries.expected };
        (self.target.is_some() && copies.is_over_pct(MOST_LOSS_PCT)).then_some(Fact::Duplicates(copies))
    }

    fn growing_memory(&self) -> Option<Fact> {
        let growth = self.memory_growth.as_ref().filter(|it| it.keeps_growing)?;
        Some(Fact::GrowingMemory { mb_per_min: growth.mb_per_min, during: growth.during })
    }

    fn of_target(&self, status: Status, verdicts: &[Finding]) -> Option<Fact> {
        let target = self.target.as_ref()?;
        let is_of_load = |it: &Finding| !matches!(it.fact, Fact::Refusals(_) | Fact::Disconnects(_));
        match self.crowding() {
            Some(cpu_pct) if status == Status::SaturatedServer && verdicts.iter().any(is_of_load) => {
                Some(Fact::CrowdedHost { cpu_pct })
            }
            _ => (status.kept_up() && target.has_nagle_step).then_some(Fact::NagleStep),
        }
    }
}

fn of_bots_and_instances(target: &TargetTally) -> impl Iterator<Item = Fact> {
    let Corrections { corrected_m, asked_m, time } = target.corrections;
    let overruled = (corrected_m * 2.0 > asked_m && asked_m > 0.0)
        .then(|| Fact::Overruled { m_per_s: corrected_m / time.as_secs_f64() });
    let facts = [
        target.is_server_elsewhere.then_some(Fact::ServerElsewhere),
        target.has_unheeded_fixes.then_some(Fact::UnheededFixes),
        overruled,
        target.slow_instance.clone().map(Fact::SlowInstance),
    ];
    facts.into_iter().flatten()
}

fn self_reported(tally: &MetricTally) -> Option<Fact> {
    let ((limit, warning), value) = (tally.metric.warn_above.clone()?, tally.value()?);
    (value > limit).then(|| Fact::SelfReported { metric: tally.metric.name.clone(), value, warning })
}

fn never_scraped(tally: &MetricTally) -> Option<Fact> {
    let reason = tally.absence.clone().filter(|_| tally.count == 0)?;
    Some(Fact::NeverScraped { metric: tally.metric.name.clone(), reason })
}

fn state(tally: &StateTally) -> Vec<Fact> {
    let counts = [tally.double_owned, tally.objects_lost, tally.trades_torn, tally.trades_in_doubt];
    let lost_alone = tally.objects_lost - tally.objects_lost_with_backup;
    let harm = Harm {
        counts,
        may_be_under_way: tally.lost_without_excuse() > 0 && tally.was_cut_off,
        is_all_with_backups: lost_alone + tally.double_owned + tally.trades_torn == 0,
        lost_in_restarts: tally.objects_lost_in_restarts,
    };
    let [money, goods] = [tally.money_imbalance, tally.goods_imbalance].map(Option::unwrap_or_default);
    let many = |part, whole| Some(Share { part, whole }).filter(|share| share.is_over_pct(MOST_SETBACKS_PCT));
    let aborted_trades = many(tally.trades_aborted, tally.trades_aborted + tally.trades_committed);
    let unapplied_updates = many(tally.updates.saturating_sub(tally.updates_applied), tally.updates);
    let facts = [
        (counts != [0; 4]).then_some(Fact::Harm(harm)),
        (tally.imbalance() > 0).then_some(Fact::Imbalance { money, goods }),
        tally.trades_under_way.filter(|trades| *trades > 0).map(Fact::TradesUnderWay),
        aborted_trades.or(unapplied_updates).map(|_| Fact::Setbacks { aborted_trades, unapplied_updates }),
    ];
    facts.into_iter().flatten().collect()
}
