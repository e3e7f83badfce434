//! What a link loses: single datagrams by chance, or all of them in spells.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::random::{Purpose, Rng, Seed};
use crate::units::{Span, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Loss {
    /// The long-run share.
    pub pct: f64,
    /// The mean length of a spell.
    pub burst: Option<Span>,
}

impl Loss {
    /// Whether a datagram on the link at that time is lost.
    #[inline]
    pub fn strikes(self, time: Time, link: impl FnOnce() -> Seed, rng: &mut Rng) -> bool {
        match self.burst {
            _ if self.pct == 0.0 => false,
            Some(mean) if self.pct < 100.0 => self.is_in_spell(mean, time, link()),
            _ => rng.chance_pct(self.pct),
        }
    }

    /// Whether a spell of at least `shortest` touches that time.
    pub fn has_spell(self, time: Range<Time>, shortest: Span, link: impl FnOnce() -> Seed) -> bool {
        // Far shorter spells are no more than chance, and would be many to look at.
        let Some(mean) = self.burst.filter(|mean| self.pct > 0.0 && *mean * 10 >= shortest) else {
            return false;
        };
        if self.pct >= 100.0 {
            return true;
        }
        let mut spell_end = time.end + shortest;
        for (drawn, is_down) in self.draws_until(mean, spell_end, link()) {
            if !is_down {
                spell_end = drawn;
            } else if spell_end - drawn >= shortest {
                return true;
            }
            if spell_end <= time.start || drawn == Time::START {
                break;
            }
        }
        false
    }

    fn is_in_spell(self, mean: Span, time: Time, link: Seed) -> bool {
        self.draws_until(mean, time, link).next().is_some_and(|(_, is_down)| is_down)
    }

    /// Gilbert's two states, as a function of time, so that both ends of a link agree with nothing to share. The
    /// state is drawn anew at Poisson instants, which are made slot by slot. These are the draws, the latest first.
    fn draws_until(self, mean: Span, time: Time, link: Seed) -> impl Iterator<Item = (Time, bool)> {
        let gap = Span::from_secs_f64(mean.as_secs_f64() * (1.0 - self.pct / 100.0)).as_nanos().max(1);
        let nanos = time.since_start().as_nanos();
        let (mut slot, mut latest) = ((nanos / gap) as i64, (nanos % gap) as f64 / gap as f64);
        let (mut rng, mut instant) = (link.child(Purpose::Outage, slot as u64).rng(), 1.0);
        std::iter::from_fn(move || {
            loop {
                instant += libm::log(1.0 - rng.fraction());
                let is_down = rng.chance_pct(self.pct);
                if (0.0..=latest).contains(&instant) {
                    let drawn = Span::from_nanos(((slot as f64 + instant) * gap as f64) as u64);
                    return Some((Time::START + drawn, is_down));
                }
                if instant < 0.0 {
                    (slot, latest, instant) = (slot - 1, 1.0, 1.0);
                    rng = link.child(Purpose::Outage, slot as u64).rng();
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_have_the_stated_share_and_mean_length() {
        let (link, step) = (Seed::of_run(1, 0), Span::from_millis(2));
        for (pct, seconds) in [(10.0, 20_000), (60.0, 4000)] {
            let loss = Loss { pct, burst: Some(Span::from_millis(200)) };
            let (mut lost, mut spells, mut was_lost) = (0, 0, false);
            for number in 0..seconds * 500 {
                let is_lost = loss.strikes(Time::START + step * number, || link, &mut link.rng());
                lost += u64::from(is_lost);
                spells += u64::from(is_lost && !was_lost);
                was_lost = is_lost;
            }
            let (share, mean_ms) =
                (lost as f64 / seconds as f64 / 5.0, (step * lost / spells).as_millis_f64());
            assert!((share / pct - 1.0).abs() < 0.03, "{share} for {pct}");
            assert!((mean_ms / 200.0 - 1.0).abs() < 0.03, "{mean_ms} at {pct}");
        }
    }

    #[test]
    fn the_spells_that_are_looked_up_are_those_that_strike() {
        let (link, loss) = (Seed::of_run(2, 0), Loss { pct: 20.0, burst: Some(Span::from_millis(300)) });
        let at = |ms: usize| Time::START + Span::from_millis(ms as u64);
        let struck = Vec::from_iter((0..61_000).map(|ms| loss.strikes(at(ms), || link, &mut link.rng())));
        let mut found = 0;
        for from in (1000..60_000).step_by(137) {
            let has_spell = loss.has_spell(at(from)..at(from + 500), Span::from_millis(250), || link);
            let spell = |ms: usize| struck[from - 250..from + 750].windows(ms).any(|it| !it.contains(&false));
            assert!(has_spell == spell(252) || has_spell == spell(248), "from {from} ms");
            found += u32::from(has_spell);
        }
        assert!((50..300).contains(&found), "{found} of 431");
    }
}
