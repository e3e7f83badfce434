//! The keys of an experiment file, with their defaults and limits.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use toml::Table;

use super::faults::FaultSettings;
use super::figure::FigureSettings;
use super::live::LiveSettings;
use crate::invalid::Invalid;
use crate::network::{NetworkSettings, ServerSettings};
use crate::programs::ProgramSettings;
use crate::targets::TargetSettings;
use crate::units::Span;
use crate::workload::{
    ChurnSettings, EventSettings, LoadSettings, Model, MovementSettings, ObjectSettings, PositionSettings,
    Window, WorldSettings,
};

pub(super) const MAX_PEERS: u32 = 1_000_000;
pub(super) const MAX_REPEATS: u32 = 1000;
const LONGEST_PART: Span = Span::from_secs(24 * 3600);

/// The keys that describe one point. Any of them can be swept.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    #[default("aop")]
    pub scheme: String,
    #[default(250)]
    pub peers: u32,
    #[default(1)]
    pub seed: u64,
    #[default(1)]
    pub repeats: u32,
    #[default(Span::from_secs(3))]
    pub warmup: Span,
    #[default(Span::from_secs(10))]
    pub duration: Span,
    #[default(Span::from_secs(2))]
    pub drain: Span,
    pub world: WorldSettings,
    pub events: EventSettings,
    pub positions: PositionSettings,
    pub network: NetworkSettings,
    pub server: ServerSettings,
    pub movement: MovementSettings,
    pub churn: ChurnSettings,
    pub objects: ObjectSettings,
    #[serde(skip_serializing_if = "LoadSettings::is_unset")]
    pub load: LoadSettings,
    /// By name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub faults: BTreeMap<String, FaultSettings>,
    /// Each scheme's own table.
    pub schemes: Table,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub programs: BTreeMap<String, ProgramSettings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub targets: BTreeMap<String, TargetSettings>,
    pub live: LiveSettings,
}

impl Settings {
    /// The names of its trace and its matrix.
    pub(super) fn files_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let trace = self.movement.trace.iter_mut().map(|trace| &mut trace.file);
        trace.chain(self.network.latency_matrix.iter_mut().map(|matrix| &mut matrix.file))
    }

    pub fn window(&self) -> Window {
        Window { warmup: self.warmup, duration: self.duration, drain: self.drain }
    }

    /// Keeps only the point's own program or target, without its folder, which a result folder's copy has elsewhere.
    pub fn keep_own_program(&mut self) {
        self.programs.retain(|name, _| *name == self.scheme);
        for program in self.programs.values_mut() {
            program.folder = None;
        }
        self.targets.retain(|name, _| *name == self.scheme);
        for target in self.targets.values_mut() {
            target.folder = None;
        }
    }

    /// Those of the programs and of the targets, each with its table and its name.
    pub fn all_programs(&self) -> impl Iterator<Item = (&'static str, &String, ProgramSettings)> {
        let programs = self.programs.iter().map(|(name, program)| ("programs", name, program.clone()));
        programs.chain(self.targets.iter().map(|(name, target)| ("targets", name, target.program())))
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("peers", self.peers, 2..=MAX_PEERS)?;
        Invalid::unless_within("repeats", self.repeats, 1..=MAX_REPEATS)?;
        Invalid::unless_within("warmup", self.warmup, Span::ZERO..=LONGEST_PART)?;
        self.load.validate()?;
        let duration_key = if self.load.is_unset() { "duration" } else { "load.stages" };
        Invalid::unless_within(duration_key, self.duration, Span::from_millis(1)..=LONGEST_PART)?;
        Invalid::unless_within("drain", self.drain, Span::ZERO..=LONGEST_PART)?;
        self.world.validate(self.peers)?;
        self.events.validate()?;
        self.positions.validate()?;
        self.network.validate()?;
        self.server.validate()?;
        self.movement.validate()?;
        self.churn.validate()?;
        self.objects.validate()?;
        if self.movement.model == Model::Trace && self.churn.mean_session.0.is_some() {
            let reason = "a trace says itself when its peers come and go; set this to \"off\"";
            return Err(Invalid::new("churn.mean_session", reason));
        }
        if self.movement.model == Model::Trace && !self.load.is_unset() {
            return Err(Invalid::new(
                "load.stages",
                "a trace says itself when its peers come and go; leave [load] out",
            ));
        }
        let closes = self.window().closes().since_start();
        if let Some(gathers) = self.movement.hotspots.gather_at.filter(|gathers| *gathers >= closes) {
            let reason =
                format!("{gathers} is outside the run, which ends at {closes}; give an earlier time");
            return Err(Invalid::new("movement.hotspots.gather_at", reason));
        }
        let run = self.window().drained().since_start();
        self.movement.limit_waypoints(self.peers, self.world.side(self.peers), run)?;
        self.churn.limit_sessions(self.peers, run)
    }
}

/// The keys that describe the experiment as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Overall {
    pub name: String,
    pub require: Vec<String>,
    pub claims: Vec<String>,
    pub stop_after_saturated: Option<u32>,
    /// Whether each extra point is run for every value of the axes that it does not set itself.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub extra_points_follow_sweep: bool,
    pub small_worlds: Option<SmallWorlds>,
    pub sweep: Table,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_points: Vec<Table>,
    pub figure: FigureSettings,
}

impl Overall {
    pub const KEYS: [&str; 9] = [
        "name",
        "require",
        "claims",
        "stop_after_saturated",
        "extra_points_follow_sweep",
        "small_worlds",
        "sweep",
        "extra_points",
        "figure",
    ];

    /// How often a sweep runs the point with these settings.
    pub fn repeats_at(&self, settings: &Settings, is_simulated: bool) -> u32 {
        let small = self.small_worlds.filter(|small| is_simulated && settings.peers < small.below_peers);
        settings.repeats.max(small.map_or(0, |small| small.simulated_repeats))
    }
}

/// Small worlds differ most from each other, and cost the simulator least.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SmallWorlds {
    pub below_peers: u32,
    pub simulated_repeats: u32,
}
