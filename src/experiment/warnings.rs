//! What is allowed, but is probably not what was meant.

use super::{Experiment, Scenario};
use crate::input::rounded;
use crate::keys;
use crate::workload::{Model, MovementSettings, Placement};

/// The keys that an AoP's size follows.
const BUDGET_KEYS: [&str; 6] =
    ["network.uplink", "network.classes", "events.rate", "events.bytes", "positions.rate", "positions.bytes"];

impl Experiment {
    /// Each once, however many points it concerns.
    pub fn warnings(&self) -> Vec<String> {
        let of_files = self.inputs.readings().flat_map(|(_, file, reading)| {
            reading.warnings.iter().map(move |warning| format!("{file}: {warning}"))
        });
        let of_points = self.points.iter().flat_map(|point| warnings_of(&point.scenario));
        let mut warnings = Vec::new();
        for warning in of_files.chain(of_points).chain(self.cancelled_sweep()).chain(self.idle_keys()) {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        warnings
    }

    fn any_point(&self, holds: impl Fn(&Scenario) -> bool) -> bool {
        self.points.iter().any(|point| holds(&point.scenario))
    }

    fn cancelled_sweep(&self) -> Option<String> {
        let axis =
            self.axes.iter().find(|axis| axis.values.len() > 1 && BUDGET_KEYS.contains(&&*axis.key))?;
        self.any_point(|scenario| scenario.settings.events.placement == Placement::ByAop).then(|| {
            format!(
                "events.placement = \"by-aop\" follows the AoP's size, which cancels the sweep over {}; use \"in-aoi\"",
                axis.key
            )
        })
    }

    /// Keys that only count under a movement model that no point has.
    fn idle_keys(&self) -> impl Iterator<Item = String> {
        let usual = MovementSettings::default();
        let has_trace = keys::get(&self.base, "movement.trace").is_some()
            || self.axes.iter().any(|axis| axis.key.starts_with("movement.trace"));
        let has_speed = self.any_point(|it| it.settings.movement.speed != usual.speed);
        let has_hotspots = self.any_point(|it| it.settings.movement.hotspots != usual.hotspots);
        let needs = [
            (has_trace, "trace", "\"trace\"", &[Model::Trace][..]),
            (has_speed, "speed", "\"waypoint\" or \"hotspots\"", &[Model::Waypoint, Model::Hotspots]),
            (has_hotspots, "hotspots", "\"hotspots\"", &[Model::Hotspots]),
        ];
        needs.into_iter().filter_map(|(given, key, names, models)| {
            let used = self.any_point(|scenario| models.contains(&scenario.settings.movement.model));
            (given && !used).then(|| format!("movement.{key} has no effect unless movement.model is {names}"))
        })
    }
}

fn warnings_of(scenario: &Scenario) -> Vec<String> {
    let mut warnings = scenario.replay.as_ref().map(|replay| replay.warnings()).unwrap_or_default();
    let jitter = scenario.settings.network.jitter;
    if let Some(shortest) = scenario.matrix.as_ref().map(|matrix| matrix.shortest()).filter(|it| *it < jitter)
    {
        warnings.push(format!(
            "network.jitter is {jitter}, and some sites are only {} ms apart; their jitter is cut to their delay",
            rounded(shortest.as_millis_f64())
        ));
    }
    warnings
}
