//! What the real network and the hosts' clocks may have done to a live run, which its status does not tell.

use super::Measurements;

impl Measurements {
    pub fn network_doubts(&self) -> Vec<String> {
        let Some(health) = &self.health else { return Vec::new() };
        let mut doubts = Vec::new();
        if health.lost_datagrams > 0 {
            doubts.push(format!(
                "the real network or a full socket lost {} datagrams, so misses need not be the scheme's",
                health.lost_datagrams
            ));
        }
        if self.reported().delays().mean().is_some_and(|mean| health.clock_error > mean / 10) {
            doubts.push(format!(
                "the hosts' clocks are known only to {:.1} ms, over a tenth of the mean delay, so a delay may be wrong by as much",
                health.clock_error.as_millis_f64()
            ));
        }
        doubts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Health;
    use crate::units::Span;

    #[test]
    fn a_clock_error_of_over_a_tenth_of_the_mean_is_warned_of() {
        let doubts = |clock_error_ms| {
            let health = Health { clock_error: Span::from_millis(clock_error_ms), ..Health::default() };
            let mut measured = Measurements { health: Some(health), ..Measurements::default() };
            measured.all.direct.record(Span::from_millis(25));
            measured.network_doubts().concat()
        };
        assert_eq!(doubts(2), "");
        assert!(doubts(3).contains("known only to 3.0 ms"));
    }
}
