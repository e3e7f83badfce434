//! Which of a run's evidence is worth telling, and in what order.

use super::evidence::{Cause, Causes, Common, Growth, Pattern, Ranking, Spell, Stalls, Symptom};
use super::groups::{Group, Grouping};
use super::measurements::Measurements;
use super::owed::Pair;
use super::target::SlowInstance;
use super::unexplained::Flaw;

/// A class or a site stands out with so many misses, at so many times the others' rate.
const FEWEST_GROUP_MISSES: u64 = 100;
const GROUP_RATIO: f64 = 2.0;
/// A peer is slow with so many times the median peer's 99th percentile, and so many milliseconds more.
const SLOW_PEER: (f64, f64) = (4.0, 200.0);
/// Loss also costs a few deliveries by way of lost lists and joins, in places and moments of their own.
const LOST_PER_SIDE_EFFECT: f64 = 0.1;
/// As much as slowness in half of all deliveries.
const GROWTH_HARM_PCT: f64 = 5.0;

pub(crate) enum Clue<'m> {
    Pattern(&'m Pattern),
    /// Of one flaw, the longest first.
    Spells(Vec<&'m Spell>),
    /// Those that were not in the world, and those far away.
    Ghosts([u64; 2]),
    Stalls(&'m Stalls),
    Growth(&'m Growth),
    /// What it missed and what the others did, whatever the cause.
    Group {
        by: Grouping,
        name: &'m str,
        rates_pct: [f64; 2],
    },
    SlowInstance(&'m SlowInstance),
    Duplicates(u64, Option<Pair>),
    SlowPeers(&'m Ranking),
}

impl Clue<'_> {
    /// The conditions of a pattern with that symptom.
    pub fn common(&self, symptom: Symptom) -> impl Iterator<Item = &Common> {
        match self {
            Self::Pattern(pattern) if pattern.symptom == symptom => pattern.common.iter(),
            _ => [].iter(),
        }
    }
}

impl Measurements {
    /// Of one run, each with the percentage of the service that it concerns. The worst comes first.
    pub fn clues(&self) -> Vec<(f64, Clue<'_>)> {
        let share = |column: &str| self.value(column).unwrap_or(0.0);
        let mut clues = Vec::new();
        if let Some(evidence) = &self.evidence {
            let patterns = evidence.patterns.iter().filter(|pattern| !self.may_follow_from_loss(pattern));
            // What is only late does less harm.
            let harm = |it: &Pattern| {
                it.harm_pct / if matches!(it.symptom, Symptom::Slow { .. }) { 10.0 } else { 1.0 }
            };
            clues.extend(patterns.map(|pattern| (harm(pattern), Clue::Pattern(pattern))));
            for flaw in [Flaw::Unseen, Flaw::Ghosts].into_iter().filter(|it| self.unexplained.of(*it).all > 0)
            {
                let spells = Vec::from_iter(evidence.spells.iter().filter(|spell| spell.flaw == flaw));
                let harm = share(flaw.columns()[0]);
                if !spells.is_empty() {
                    clues.extend((flaw == Flaw::Ghosts).then_some((harm, Clue::Ghosts(evidence.ghosts))));
                    clues.push((if flaw == Flaw::Ghosts { harm } else { harm / 20.0 }, Clue::Spells(spells)));
                }
            }
            let stalled_pct = |it: &Stalls| it.in_all.as_secs_f64() * 100.0 / self.load.window.as_secs_f64();
            clues.extend(
                evidence.stalls.iter().map(|stalls| (stalled_pct(stalls) / 4.0, Clue::Stalls(stalls))),
            );
            clues.extend(evidence.growth.iter().map(|growth| (GROWTH_HARM_PCT, Clue::Growth(growth))));
        }
        let names_a_group = |(_, clue): &(f64, Clue)| {
            clue.common(Symptom::Missed).any(|it| matches!(it, Common::Group { .. }))
        };
        if !clues.iter().any(names_a_group) {
            clues.extend(Grouping::OF_PEERS.into_iter().filter_map(|by| self.worst_group(by)));
        }
        let slow_instance = self.target.iter().flat_map(|target| &target.slow_instance);
        clues.extend(slow_instance.map(|it| (10.0 / it.instances as f64, Clue::SlowInstance(it))));
        if let duplicates @ 1.. = self.deliveries.duplicates {
            let first = self.evidence.as_ref().and_then(|it| it.first_duplicate);
            let harm = duplicates as f64 * 10.0 / self.deliveries.expected.max(1) as f64;
            clues.push((harm, Clue::Duplicates(duplicates, first)));
        }
        let is_slow = |it: &&Ranking| it.worst[0].1 > (it.median * SLOW_PEER.0).max(it.median + SLOW_PEER.1);
        let slow = self.worst_peers.as_ref().and_then(|it| it.p99_ms.as_ref()).filter(is_slow);
        clues.extend(
            slow.filter(|_| {
                clues.is_empty() && self.recovery.is_none() && self.causes().of(Cause::Lost) == 0
            })
            .map(|it| (0.0, Clue::SlowPeers(it))),
        );
        clues.sort_by(|a, b| b.0.total_cmp(&a.0));
        clues
    }

    fn may_follow_from_loss(&self, pattern: &Pattern) -> bool {
        let lost_pct = self.causes().of(Cause::Lost) as f64 * 100.0 / self.deliveries.expected.max(1) as f64;
        // No side effect takes nearly all from some part of the world.
        !matches!(pattern.symptom, Symptom::Slow { .. })
            && pattern.harm_pct < lost_pct * LOST_PER_SIDE_EFFECT
            && pattern.rates_pct[0] < 90.0
    }

    fn worst_group(&self, by: Grouping) -> Option<(f64, Clue<'_>)> {
        let (missed, expected) = (self.deliveries.missed(), self.deliveries.expected);
        let clue = |group: &'_ Group| {
            let own = group.missed + group.delays.unpack().count();
            let rate = |missed: u64, expected: u64| missed as f64 * 100.0 / expected as f64;
            let rates_pct = [
                rate(group.missed, own),
                rate(missed.saturating_sub(group.missed), expected.saturating_sub(own)),
            ];
            (rates_pct[0] >= rates_pct[1] * GROUP_RATIO).then_some((rate(group.missed, expected), rates_pct))
        };
        let groups = self.groups.iter().filter(|group| group.by == by && group.missed >= FEWEST_GROUP_MISSES);
        let (group, (harm, rates_pct)) =
            groups.filter_map(|it| Some((it, clue(it)?))).max_by_key(|it| it.0.missed)?;
        Some((harm, Clue::Group { by, name: &group.name, rates_pct }))
    }

    /// Those of one run's misses, as far as its record has them. They add up to its `missed`.
    pub fn causes(&self) -> Causes {
        let Some(evidence) = &self.evidence else {
            let (mut causes, known) = (Causes::default(), self.deliveries.known_misses.unwrap_or_default());
            let rest =
                self.deliveries.missed().saturating_sub(known.lost + known.in_faults + known.unfinished);
            let counts = [known.lost, known.in_faults, known.unfinished, rest];
            for (cause, missed) in
                [Cause::Lost, Cause::Fault, Cause::Unfinished, Cause::Unknown].into_iter().zip(counts)
            {
                causes.add(cause, missed);
            }
            return causes;
        };
        let mut causes = evidence.causes.clone();
        // What a real network or a full socket loses, no one sees go.
        if self.health.as_ref().is_some_and(|health| health.lost_datagrams > 0) {
            causes.withdraw(Cause::NeverSent, causes.of(Cause::NeverSent));
        }
        causes
    }
}
