//! The few messages of each broker's protocol that a bot needs.

mod mqtt;
mod nats;
mod redis;
mod syntax;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(super) use self::syntax::{Incoming, Login, Protocol, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Driver {
    Mqtt,
    Nats,
    Redis,
}

impl Driver {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mqtt => "MQTT 3.1.1",
            Self::Nats => "NATS",
            Self::Redis => "Redis RESP3",
        }
    }

    pub(super) fn protocol(self) -> &'static dyn Protocol {
        match self {
            Self::Mqtt => &mqtt::Mqtt,
            Self::Nats => &nats::Nats,
            Self::Redis => &redis::Redis,
        }
    }
}
