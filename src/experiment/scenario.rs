//! One point of a sweep, checked and ready to run.

use std::sync::Arc;

use super::settings::Settings;
use crate::ids::NodeId;
use crate::invalid::Invalid;
use crate::keys;
use crate::network::Network;
use crate::protocol::{Constants, Setup};
use crate::random::Seed;
use crate::registry::{Blueprint, Registry};
use crate::units::Span;
use crate::workload::{Plan, Workload};

#[derive(Clone)]
pub(crate) struct Scenario {
    /// Its `schemes` table holds this point's scheme alone, with every default.
    pub settings: Settings,
    pub scheme: Arc<dyn Blueprint>,
}

impl Scenario {
    pub(super) fn new(mut settings: Settings, registry: &Registry) -> Result<Self, Invalid> {
        settings.validate()?;
        for (name, parameters) in &settings.schemes {
            let key = format!("schemes.{name}");
            registry.build(&key, name, &keys::deserialize(&key, parameters.clone())?)?;
        }
        let parameters = settings.schemes.get(&settings.scheme).and_then(|table| table.as_table()).cloned();
        let scheme = registry.build("scheme", &settings.scheme, &parameters.unwrap_or_default())?;
        settings.schemes = [(settings.scheme.clone(), scheme.parameters().into())].into_iter().collect();
        let scenario = Self { settings, scheme };
        scenario.typical_peers().iter().try_for_each(|peer| scenario.scheme.validate(peer))?;
        Ok(scenario)
    }

    pub fn constants(&self) -> Constants {
        let Settings { peers, world, events, positions, network, movement, .. } = &self.settings;
        Constants {
            peers: *peers,
            world_size: world.side(*peers),
            max_aoi_radius: world.aoi_radius + world.aoi_spread(),
            aoe_radius: events.aoe_radius,
            top_speed: movement.top_speed(),
            event_period: Span::from_secs_f64(1.0 / events.rate),
            position_period: Span::from_secs_f64(1.0 / positions.rate),
            event_bytes: events.bytes,
            position_bytes: positions.bytes,
            keepalive: network.keepalive.0,
        }
    }

    /// One peer of each uplink class.
    pub fn typical_peers(&self) -> Vec<Setup> {
        let aoi_radius = self.settings.world.aoi_radius;
        let peer =
            |(_, uplink)| Setup { id: NodeId::MEASURING, uplink, aoi_radius, constants: self.constants() };
        self.settings.network.uplinks().into_iter().map(peer).collect()
    }

    pub fn workload(&self, repeat: u32) -> Workload {
        let Settings { world, events, movement, churn, network, seed, .. } = &self.settings;
        let (constants, window, uplinks) = (self.constants(), self.settings.window(), network.uplinks());
        Workload::new(
            Plan { constants, window, world, events, movement, churn, uplinks },
            Seed::of_run(*seed, repeat),
        )
    }

    pub fn network(&self, _repeat: u32) -> Network {
        Network::new(&self.settings.network, &self.settings.server)
    }
}
