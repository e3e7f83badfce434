//! What a link loses: single datagrams by chance, or all of them in spells.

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

    /// Gilbert's two states, as a function of time, so that both ends of a link agree with nothing to share. The
    /// state is drawn anew at Poisson instants, which are made slot by slot, and the latest draw holds.
    fn is_in_spell(self, mean: Span, time: Time, link: Seed) -> bool {
        let gap = Span::from_secs_f64(mean.as_secs_f64() * (1.0 - self.pct / 100.0)).as_nanos().max(1);
        let nanos = time.since_start().as_nanos();
        let (mut slot, mut latest) = (nanos / gap, (nanos % gap) as f64 / gap as f64);
        loop {
            let (mut rng, mut instant) = (link.child(Purpose::Outage, slot).rng(), 1.0);
            while instant >= 0.0 {
                instant += libm::log(1.0 - rng.fraction());
                let is_down = rng.chance_pct(self.pct);
                if (0.0..=latest).contains(&instant) {
                    return is_down;
                }
            }
            (slot, latest) = (slot.wrapping_sub(1), 1.0);
        }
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
}
