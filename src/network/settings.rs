//! The `[network]` and `[server]` tables.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::MatrixSettings;
use super::loss::Loss;
use crate::invalid::Invalid;
use crate::units::{Bandwidth, Span, SpanOrOff};
use crate::workload::Fault;

const LONGEST_DELAY: Span = Span::from_secs(10);
const MILLISECOND: Span = Span::from_millis(1);
pub(super) const LONGEST_QUEUE: Span = Span::from_secs(60);
const HOUR: Span = Span::from_secs(3600);
const MAX_CLASSES: usize = 1000;

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct NetworkSettings {
    #[default(Span::from_millis(20))]
    pub delay: Span,
    pub jitter: Span,
    pub loss_pct: f64,
    pub loss_burst: SpanOrOff,
    #[default(Bandwidth::from_bits_per_second(32_000))]
    pub uplink: Bandwidth,
    #[default(Bandwidth::UNLIMITED)]
    pub downlink: Bandwidth,
    #[default(1500)]
    pub burst_bytes: u32,
    #[default(LONGEST_QUEUE)]
    pub queue_limit: Span,
    pub keepalive: SpanOrOff,
    #[default(NatKind::None)]
    pub nat: NatKind,
    #[default(Span::from_secs(30))]
    pub nat_timeout: Span,
    pub latency_matrix: Option<MatrixSettings>,
    pub classes: Option<Vec<ClassSettings>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum NatKind {
    None,
    Cone,
    Symmetric,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClassSettings {
    name: Option<String>,
    share_pct: f64,
    pub uplink: Option<Bandwidth>,
    pub downlink: Option<Bandwidth>,
    pub nat: Option<NatKind>,
    delay: Option<Span>,
    jitter: Option<Span>,
    loss_pct: Option<f64>,
    loss_burst: Option<SpanOrOff>,
}

/// A class with all its values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Class {
    pub name: String,
    pub share_pct: f64,
    pub uplink: Bandwidth,
    pub downlink: Bandwidth,
    pub nat: NatKind,
    pub access: Leg,
}

/// A part of a datagram's way: the network, or the access link at either end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Leg {
    pub delay: Span,
    pub jitter: Span,
    pub loss: Loss,
}

impl Leg {
    /// What a `degrade` fault puts behind an access link.
    pub fn added_by(fault: &Fault) -> Self {
        Self { delay: fault.delay, jitter: fault.jitter, loss: Loss { pct: fault.loss_pct, burst: None } }
    }

    /// `table` is where its keys are.
    pub fn validate(&self, table: &str, has_one_delay: bool) -> Result<(), Invalid> {
        let key = |name: &str| format!("{table}.{name}");
        Invalid::unless_within(&key("delay"), self.delay, Span::ZERO..=LONGEST_DELAY)?;
        Invalid::unless_within(&key("jitter"), self.jitter, Span::ZERO..=LONGEST_DELAY)?;
        if self.jitter > self.delay && has_one_delay {
            let reason = format!(
                "plus or minus {} would make some delays negative; give at most {table}.delay, {}",
                self.jitter, self.delay
            );
            return Err(Invalid::new(key("jitter"), reason));
        }
        Invalid::unless_within(&key("loss_pct"), self.loss.pct, 0.0..=100.0)?;
        Invalid::unless_within(&key("loss_burst"), self.loss.burst.unwrap_or(HOUR), MILLISECOND..=HOUR)
    }
}

impl NetworkSettings {
    pub fn core(&self) -> Leg {
        Leg {
            delay: self.delay,
            jitter: self.jitter,
            loss: Loss { pct: self.loss_pct, burst: self.loss_burst.0 },
        }
    }

    /// Without `classes`, all peers are of one.
    pub fn all_classes(&self) -> Vec<Class> {
        let everyone = [ClassSettings { share_pct: 100.0, ..ClassSettings::default() }];
        let class = |(given, number): (&ClassSettings, usize)| Class {
            name: given.name.clone().unwrap_or_else(|| format!("class {number}")),
            share_pct: given.share_pct,
            uplink: given.uplink.unwrap_or(self.uplink),
            downlink: given.downlink.unwrap_or(self.downlink),
            nat: given.nat.unwrap_or(self.nat),
            access: Leg {
                delay: given.delay.unwrap_or_default(),
                jitter: given.jitter.unwrap_or_default(),
                loss: Loss {
                    pct: given.loss_pct.unwrap_or(0.0),
                    burst: given.loss_burst.and_then(|it| it.0),
                },
            },
        };
        self.classes.as_deref().unwrap_or(&everyone).iter().zip(1..).map(class).collect()
    }

    /// The most that an access link adds to a hop, at one end.
    pub fn longest_access(&self) -> Span {
        self.all_classes().iter().map(|it| it.access.delay + it.access.jitter).max().unwrap_or_default()
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        self.core().validate("network", self.latency_matrix.is_none())?;
        Invalid::unless_within("network.burst_bytes", self.burst_bytes, 0..=100_000_000)?;
        Invalid::unless_within("network.queue_limit", self.queue_limit, MILLISECOND..=LONGEST_QUEUE)?;
        Invalid::unless_within("network.nat_timeout", self.nat_timeout, MILLISECOND * 10..=HOUR * 24)?;
        Invalid::unless_within(
            "network.keepalive",
            self.keepalive.0.unwrap_or(HOUR),
            MILLISECOND * 10..=HOUR,
        )?;
        validate_classes(&self.all_classes())
    }
}

fn validate_classes(classes: &[Class]) -> Result<(), Invalid> {
    if classes.len() > MAX_CLASSES {
        return Err(Invalid::new("network.classes", format!("give at most {MAX_CLASSES} classes")));
    }
    for (place, class) in classes.iter().enumerate() {
        let table = format!("network.classes[{place}]");
        Invalid::unless_within("network.classes", class.share_pct, 0.0..=100.0)?;
        class.access.validate(&table, true)?;
        if class.name.trim().is_empty() || classes[..place].iter().any(|other| other.name == class.name) {
            let reason = format!(
                "{:?} does not tell this class from the others; give it a name of its own",
                class.name
            );
            return Err(Invalid::new(format!("{table}.name"), reason));
        }
    }
    let total: f64 = classes.iter().map(|class| class.share_pct).sum();
    // Thirds can only be written roughly.
    if (total - 100.0).abs() > 0.11 {
        let reason = format!("the shares add up to {}; make them 100", total.abs());
        return Err(Invalid::new("network.classes", reason));
    }
    Ok(())
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerSettings {
    pub cost_per_datagram: Span,
    pub cost_per_kilobyte: Span,
    #[default(Bandwidth::UNLIMITED)]
    pub uplink: Bandwidth,
}

impl ServerSettings {
    pub fn validate(&self) -> Result<(), Invalid> {
        let costs = Span::ZERO..=Span::from_secs(1);
        Invalid::unless_within("server.cost_per_datagram", self.cost_per_datagram, costs.clone())?;
        Invalid::unless_within("server.cost_per_kilobyte", self.cost_per_kilobyte, costs)
    }
}
