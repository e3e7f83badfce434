//! One point of a sweep, checked and ready to run.

use std::sync::Arc;

use super::inputs::Inputs;
use super::settings::Settings;
use super::subject::Subject;
use crate::ids::NodeId;
use crate::invalid::Invalid;
use crate::keys;
use crate::measure::{MAX_METRICS, objection_to_metric};
use crate::network::{Matrix, Network, Sites};
use crate::programs::{Program, validate_words};
use crate::protocol::{Constants, Setup};
use crate::random::Seed;
use crate::registry::{Registry, SchemeSpec};
use crate::targets::Target;
use crate::units::Span;
use crate::workload::{Choice, Fault, FaultKind, Model, Replay, Workload, WorkloadSpec};

/// Five of TCP's timeouts in a row, as it can meet in spells of loss.
const DRAIN_FOR_STALLS: Span = Span::from_millis(7500);

#[derive(Clone)]
pub(crate) struct Scenario {
    /// Its `schemes` table holds this point's scheme alone, with every default.
    pub settings: Settings,
    pub subject: Subject,
    pub replay: Option<Replay>,
    pub sites: Option<Sites>,
    /// In order of their starts.
    pub faults: Vec<(Fault, Choice)>,
}

impl Scenario {
    /// Without `peers_given`, a trace brings its own number of peers.
    pub(super) fn new(
        mut settings: Settings,
        peers_given: bool,
        inputs: &mut Inputs,
        registry: &Registry,
    ) -> Result<Self, Invalid> {
        settings.movement.trace.take_if(|_| settings.movement.model != Model::Trace);
        let trace = (settings.movement.model == Model::Trace)
            .then(|| inputs.trace(settings.movement.trace.get_or_insert_default()))
            .transpose()?;
        if let Some(trace) = trace.as_ref().filter(|_| !peers_given) {
            settings.peers = trace.tracks();
        }
        settings.duration = settings.load.duration().unwrap_or(settings.duration);
        settings.validate()?;
        let (peers, window) = (settings.peers, settings.window());
        let replay =
            trace.map(|trace| Replay::new(trace, peers, settings.world.side(peers), window)).transpose()?;
        let has_newcomers = settings.churn.mean_session.0.is_some() || !settings.load.is_unset();
        let most_nodes = if has_newcomers { usize::MAX } else { peers as usize + 1 };
        let sites = settings.network.latency_matrix.as_ref();
        let sites = sites.map(|it| Sites::new(inputs.matrix(it)?, it, most_nodes)).transpose()?;
        for (name, parameters) in &settings.schemes {
            let key = format!("schemes.{name}");
            if let Some((table, ..)) = settings.all_programs().find(|it| it.1 == name) {
                return Err(Invalid::new(key, format!("its parameters go in {table}.{name}.params")));
            }
            registry.build(&key, name, &keys::deserialize(&key, parameters.clone())?)?;
        }
        let subject = own_subject(&mut settings, inputs, registry)?;
        let faults = settings.planned_faults(sites.as_ref())?;
        let scenario = Self { settings, subject, replay, sites, faults };
        scenario.validate_subject()?;
        Ok(scenario)
    }

    /// Whether its subject can run in its world.
    pub fn validate_subject(&self) -> Result<(), Invalid> {
        match &self.subject {
            Subject::Scheme(scheme) => {
                if let Some((fault, _)) = self.faults.iter().find(|it| it.0.kind == FaultKind::Command) {
                    let reason = format!("a command is for real servers, and {} is a scheme", scheme.name());
                    return Err(Invalid::new(format!("faults.{}.kind", fault.name), reason));
                }
                if let Some((fault, _)) = self.faults.iter().find(|it| !it.0.strikes(0)) {
                    let reason = format!("{} is a scheme, whose server has one instance", scheme.name());
                    return Err(Invalid::new(format!("faults.{}.instance", fault.name), reason));
                }
                self.typical_peers().iter().try_for_each(|peer| scheme.validate(peer))
            }
            Subject::Target(target) => self.validate_for(target),
        }
    }

    fn validate_for(&self, target: &Target) -> Result<(), Invalid> {
        let faults = Vec::from_iter(self.faults.iter().map(|(fault, _)| fault));
        faults.iter().try_for_each(|fault| target.validate_fault(fault, &faults))?;
        target.validate_grid(&self.constants(), self.hop(|matrix| matrix.longest))
    }

    /// From the slowest access link, over the path that is picked where there is a matrix.
    fn hop(&self, pick: fn(&Matrix) -> Span) -> Span {
        let network = &self.settings.network;
        let core = self.sites.as_ref().map_or(network.delay, |sites| pick(&sites.matrix));
        core + network.jitter + network.longest_access()
    }

    /// The warm-up and the drain under which the run itself would cause misses.
    pub(super) fn shortest_warmup_and_drain(&self) -> [Span; 2] {
        // Joining takes up to a quarter of the warm-up. Then all report, and the server answers.
        let first_report = self.constants().position_period.min(Span::from_secs(1));
        let network = &self.settings.network;
        let mut legs = network.all_classes().into_iter().map(|class| class.access).chain([network.core()]);
        let is_stream = self.subject.target().is_some_and(|target| target.settings.transport.is_stream());
        let stall = if is_stream && legs.any(|leg| leg.loss.pct > 0.0 && leg.loss.burst.is_some()) {
            DRAIN_FOR_STALLS
        } else {
            Span::ZERO
        };
        [
            (first_report + self.hop(|matrix| matrix.median) * 2) * 4 / 3,
            self.hop(|matrix| matrix.longest) * 2 + stall,
        ]
    }

    /// What its scheme asks for, in whole seconds.
    pub(super) fn extra_warmup(&self) -> Span {
        let Some(scheme) = self.subject.scheme() else { return Span::ZERO };
        let longest = self.typical_peers().iter().map(|peer| scheme.extra_warmup(peer)).max();
        Span::from_secs(longest.unwrap_or_default().as_secs_f64() as u64)
    }

    pub fn constants(&self) -> Constants {
        let Settings { peers, world, events, positions, network, movement, .. } = &self.settings;
        let stated_speed = movement.trace.as_ref().and_then(|trace| trace.top_speed);
        Constants {
            peers: self.replay.as_ref().map_or(*peers, Replay::peers),
            world_size: world.side(*peers),
            max_aoi_radius: world.aoi_radius + world.aoi_spread(),
            aoi_angle: world.aoi_angle,
            turn_rate: if world.has_cones() { movement.turn_rate } else { Default::default() },
            aoe_radius: events.aoe_radius + events.aoe_spread(),
            top_speed: stated_speed
                .or(self.replay.as_ref().map(Replay::top_speed))
                .unwrap_or(movement.top_speed()),
            event_period: Span::from_secs_f64(1.0 / events.paced_rate()),
            position_period: Span::from_secs_f64(1.0 / positions.rate),
            event_bytes: events.bytes,
            position_bytes: positions.bytes,
            share_positions: positions.share,
            keepalive: network.keepalive.0,
            server_may_restart: self.settings.faults.values().any(|fault| fault.is_restart()),
        }
    }

    /// One peer with each of the classes' uplinks.
    pub fn typical_peers(&self) -> Vec<Setup> {
        let (aoi_radius, mut peers) = (self.settings.world.aoi_radius, Vec::<Setup>::new());
        for uplink in self.settings.network.all_classes().iter().map(|class| class.uplink) {
            if peers.iter().all(|known| known.uplink != uplink) {
                peers.push(Setup { id: NodeId::MEASURING, uplink, aoi_radius, constants: self.constants() });
            }
        }
        peers
    }

    pub fn workload(&self, repeat: u32) -> Workload {
        let Settings { world, events, movement, churn, network, seed, .. } = &self.settings;
        let (constants, window) = (self.constants(), self.settings.window());
        let seed = Seed::of_run(*seed, repeat);
        let seating = self.sites.as_ref().map(|sites| sites.seating(constants.peers as usize, seed));
        Workload::new(
            WorkloadSpec {
                constants,
                window,
                world,
                events,
                movement,
                replay: self.replay.as_ref(),
                churn,
                load: &self.settings.load,
                faults: &self.faults,
                site_of: &|slot, player| seating.as_ref().map_or(0, |seating| seating.site_of(slot, player)),
                objects: self.settings.objects,
                classes: network.all_classes().iter().map(|class| (class.share_pct, class.uplink)).collect(),
                server_uplink: self.settings.server.uplink,
            },
            seed,
        )
    }

    pub fn network(&self, workload: &Workload) -> Network {
        let instances = self.subject.target().map_or(1, |target| target.settings.instances());
        Network::new(&self.settings.network, &self.settings.server, self.sites.as_ref(), instances, workload)
    }
}

/// Builds the point's subject, and leaves only its table in the settings.
fn own_subject(
    settings: &mut Settings,
    inputs: &mut Inputs,
    registry: &Registry,
) -> Result<Subject, Invalid> {
    let mut known: Vec<&str> = registry.names().collect();
    for (table, name, _) in settings.all_programs() {
        if known.contains(&name.as_str()) {
            return Err(Invalid::new(
                format!("{table}.{name}"),
                "a scheme has this name already; choose another",
            ));
        }
        known.push(name);
    }
    for (name, program) in &settings.programs {
        program.validate("programs", name)?;
        validate_words(&format!("programs.{name}.command"), &program.command)?;
    }
    settings.targets.iter().try_for_each(|(name, target)| target.validate(name))?;
    let name = settings.scheme.clone();
    let (subject, key) = if let Some(program) = settings.programs.get(&name) {
        let folder = inputs.program("programs", &name, program)?;
        let program = Program { name: name.clone(), settings: program.clone(), folder };
        (Subject::Scheme(Arc::new(program)), format!("programs.{name}.metrics"))
    } else if let Some(target) = settings.targets.get(&name) {
        let folder = inputs.folder_of("targets", &name, &target.program())?;
        let loaded = Target::load(&name, target, folder)?;
        let mut kept = target.program();
        kept.files.retain(|file| !loaded.awaits_install(file));
        inputs.program("targets", &name, &kept)?;
        (Subject::Target(Arc::new(loaded)), format!("targets.{name}.metrics"))
    } else if known.contains(&name.as_str()) {
        let parameters = settings.schemes.get(&name).and_then(|table| table.as_table()).cloned();
        (Subject::Scheme(registry.build("scheme", &name, &parameters.unwrap_or_default())?), "scheme".into())
    } else {
        return Err(Invalid::new("scheme", keys::unknown("scheme", &name, known)));
    };
    settings.keep_own_program();
    settings.schemes.clear();
    if let Some(SchemeSpec::Registered { name, parameters }) = subject.scheme().map(|scheme| scheme.spec()) {
        settings.schemes.insert(name, parameters.into());
    }
    let metrics = subject.metrics();
    Invalid::unless_within(&key, metrics.len(), 0..=MAX_METRICS)?;
    match metrics.iter().find_map(|metric| Some((&metric.name, objection_to_metric(&metric.name)?))) {
        Some((metric, reason)) => {
            Err(Invalid::new(key, format!("{name} cannot call a metric {metric:?}: {reason}")))
        }
        None => Ok(subject),
    }
}
