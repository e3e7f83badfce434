//! The `[network]` and `[server]` tables.

use serde::{Deserialize, Serialize};

use super::MatrixSettings;
use crate::invalid::Invalid;
use crate::units::{Bandwidth, Span, SpanOrOff};

const LONGEST_DELAY: Span = Span::from_secs(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NetworkSettings {
    pub delay: Span,
    pub jitter: Span,
    pub loss_pct: f64,
    pub uplink: Bandwidth,
    pub burst_bytes: u32,
    pub keepalive: SpanOrOff,
    pub latency_matrix: Option<MatrixSettings>,
    pub classes: Option<Vec<UplinkClass>>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct UplinkClass {
    pub share_pct: f64,
    pub uplink: Bandwidth,
}

impl Default for NetworkSettings {
    fn default() -> Self {
        Self {
            delay: Span::from_millis(20),
            jitter: Span::ZERO,
            loss_pct: 0.0,
            uplink: Bandwidth::from_bits_per_second(32_000),
            burst_bytes: 1500,
            keepalive: SpanOrOff(None),
            latency_matrix: None,
            classes: None,
        }
    }
}

impl NetworkSettings {
    /// Each uplink with its share of the peers, in percent.
    pub fn uplinks(&self) -> Vec<(f64, Bandwidth)> {
        match &self.classes {
            Some(classes) => classes.iter().map(|class| (class.share_pct, class.uplink)).collect(),
            None => vec![(100.0, self.uplink)],
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("network.delay", self.delay, Span::ZERO..=LONGEST_DELAY)?;
        Invalid::unless_within("network.jitter", self.jitter, Span::ZERO..=LONGEST_DELAY)?;
        if self.jitter > self.delay && self.latency_matrix.is_none() {
            let reason = format!(
                "plus or minus {} would make some delays negative; give at most network.delay, {}",
                self.jitter, self.delay
            );
            return Err(Invalid::new("network.jitter", reason));
        }
        Invalid::unless_within("network.loss_pct", self.loss_pct, 0.0..=100.0)?;
        Invalid::unless_within("network.burst_bytes", self.burst_bytes, 0..=100_000_000)?;
        if let Some(period) = self.keepalive.0 {
            Invalid::unless_within(
                "network.keepalive",
                period,
                Span::from_millis(10)..=Span::from_secs(3600),
            )?;
        }
        let shares = self.uplinks().into_iter().map(|(share_pct, _)| share_pct);
        shares.clone().try_for_each(|share| Invalid::unless_within("network.classes", share, 0.0..=100.0))?;
        let total: f64 = shares.sum();
        // Thirds can only be written roughly.
        if (total - 100.0).abs() > 0.11 {
            return Err(Invalid::new(
                "network.classes",
                format!("the shares add up to {}; make them 100", total.abs()),
            ));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerSettings {
    pub cost_per_datagram: Span,
}

impl ServerSettings {
    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within(
            "server.cost_per_datagram",
            self.cost_per_datagram,
            Span::ZERO..=Span::from_secs(1),
        )
    }
}
