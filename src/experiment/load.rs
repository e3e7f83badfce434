//! Reads a whole experiment, and checks every point of it before anything runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use toml::{Table, Value};

use super::input_rules;
use super::inputs::{self, Inputs};
use super::plan::{Origin, Plan, PlannedPoint};
use super::settings::{Overall, Settings};
use super::sweep::{Assignments, Axis, replacements_in};
use super::{BadInput, Scenario, Source};
use crate::input::holds_private_key;
use crate::invalid::Invalid;
use crate::keys;
use crate::protocol::Metric;
use crate::registry::{AnyScheme, Registry, SchemeSpec};
use crate::targets::Target;
use crate::units::Span;

pub(crate) struct SweepPoint {
    pub index: usize,
    /// The swept keys' values here, or an extra point's own keys.
    pub assignments: Assignments,
    /// Whether it comes from `[[extra_points]]`.
    pub extra: bool,
    pub scenario: Scenario,
}

impl SweepPoint {
    /// A path would make the same point look different from another folder, or in a result folder's copy.
    fn label_files(&mut self, inputs: &Inputs) {
        let label = |file: &str| inputs.label(file).unwrap_or(file.into());
        for (key, value) in self.assignments.iter_mut() {
            inputs::rename_files_at(key, value, &label);
        }
        for file in self.scenario.settings.files_mut() {
            *file = label(file);
        }
    }
}

/// An experiment as a result folder keeps it.
pub(crate) struct Resolved {
    pub table: Table,
    /// What each key is where nothing sets it.
    pub defaults: Table,
}

pub(crate) struct Experiment {
    pub overall: Overall,
    pub axes: Vec<Axis>,
    pub points: Vec<SweepPoint>,
    pub inputs: Inputs,
    /// Warnings that the run itself will settle, and that are not stored.
    pub doubts: Vec<String>,
    /// A warning for each part of the file that is left out on this machine.
    pub omissions: Vec<String>,
    /// Every scheme that this binary has, with its defaults.
    registered: Vec<Arc<dyn AnyScheme>>,
    /// The settings that the points start from, as they were written, but with paths from the current folder.
    pub(super) base: Table,
    pub(super) origin: Origin,
}

impl Experiment {
    /// `overrides` are the arguments of `--set`.
    pub fn load(source: Source, overrides: &[String], registry: &Registry) -> Result<Self, BadInput> {
        let mut plan = Plan::new(source, overrides)?;
        let mut inputs = Inputs::beside(&plan.origin.source.path, plan.input_rules);
        let mut points = points_of(&plan, &mut inputs, registry)?;
        if lengthen_warmup_and_drain(&mut plan, &points) {
            points = points_of(&plan, &mut inputs, registry)?;
        }
        for point in &mut points {
            point.label_files(&inputs);
        }
        refuse_clashing_metrics(&points).map_err(|invalid| plan.origin.locate("", &invalid))?;
        let Plan { overall, axes, base, origin, .. } = plan;
        Ok(Self {
            points,
            overall,
            axes,
            inputs,
            doubts: Vec::new(),
            omissions: Vec::new(),
            registered: registry.defaults().collect(),
            base,
            origin,
        })
    }

    /// Those that are run. Of swept points that differ only in the keys of other schemes, the first stands for all.
    pub fn distinct_points(&self) -> Vec<&SweepPoint> {
        let mut seen = BTreeSet::new();
        let json =
            |point: &SweepPoint| serde_json::to_string(&point.scenario.settings).expect("settings are JSON");
        self.points.iter().filter(|point| point.extra || seen.insert(json(point))).collect()
    }

    /// Whether the file, a `--set` or the sweep gives this key.
    pub fn sets(&self, key: &str) -> bool {
        keys::get(&self.base, key).is_some() || self.swept_keys().iter().any(|swept| swept == key)
    }

    pub(super) fn base_settings(&self) -> Settings {
        keys::deserialize("", self.base.clone().into()).expect("it was checked on loading")
    }

    /// Says where a key that a later check refuses was given.
    pub fn locate(&self, invalid: &Invalid) -> BadInput {
        self.origin.locate("sweep", invalid)
    }

    /// The names and titles of the schemes that this binary has.
    pub fn scheme_titles(&self) -> Vec<(String, String)> {
        self.registered.iter().map(|scheme| (scheme.name().into(), scheme.title().into())).collect()
    }

    pub fn scraped_columns(&self) -> Vec<String> {
        let scrapes = self.targets().flat_map(|target| &target.settings.scrape);
        scrapes.flat_map(|scrape| scrape.columns()).unique().collect()
    }

    /// Those that any scheme declares, whether it runs here or not, so that tables always have the same columns.
    pub fn metrics(&self) -> Vec<Metric> {
        let mut metrics: Vec<Metric> = Vec::new();
        let built_in = self.registered.iter().flat_map(|scheme| scheme.metrics());
        let running = self.points.iter().flat_map(|point| point.scenario.subject.metrics());
        let base = self.base_settings();
        let programs = base.all_programs().flat_map(|(.., program)| program.declared_metrics());
        for metric in built_in.chain(running).chain(programs) {
            if metrics.iter().all(|known| known.name != metric.name) {
                metrics.push(metric);
            }
        }
        metrics
    }

    /// Whether a program runs, which can report metrics without declaring them.
    pub fn has_program(&self) -> bool {
        let mut programs = self.points.iter().flat_map(|point| point.scenario.settings.all_programs());
        programs.any(|(.., program)| !program.command.is_empty())
    }

    /// That of each point that runs a real server.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.points.iter().filter_map(|point| point.scenario.subject.target())
    }

    /// Its error names only the setting, and so quotes no `--set`.
    pub fn refuse_private_keys(&self, registry: &Registry) -> Result<(), BadInput> {
        let settings = keys::flatten(&self.resolved(registry).table);
        settings.iter().find(|(_, value)| holds_private_key(&value.to_string())).map_or(Ok(()), |(key, _)| {
            Err(BadInput(format!("{key}: its private key would be stored with the results; put the key in a file, and name that")))
        })
    }

    /// The keys that differ between points: the axes, then those of the extra points.
    pub fn swept_keys(&self) -> Vec<String> {
        let mut swept: Vec<String> = Vec::new();
        for (key, _) in self.points.iter().flat_map(|point| &point.assignments) {
            if !swept.contains(key) {
                swept.push(key.clone());
            }
        }
        swept
    }

    pub(super) fn defaults(&self) -> Table {
        let specs = self.registered.iter().map(|scheme| scheme.spec());
        let schemes = specs.filter_map(|spec| match spec {
            SchemeSpec::Registered { name, parameters } => Some((name, parameters.into())),
            SchemeSpec::Program(_) => None,
        });
        Table::try_from(Settings { schemes: schemes.collect(), ..Settings::default() })
            .expect("settings are TOML")
    }

    /// The experiment with every default and `--set` filled in. Running it repeats this one.
    pub fn resolved(&self, registry: &Registry) -> Resolved {
        let mut settings = self.base_settings();
        for name in self.points.iter().map(|point| point.scenario.subject.name()) {
            let given = settings.schemes.get(name).and_then(Value::as_table).cloned().unwrap_or_default();
            if let Ok(SchemeSpec::Registered { name, parameters }) =
                registry.build("scheme", name, &given).map(|it| it.spec())
            {
                settings.schemes.insert(name, parameters.into());
            }
        }
        let mut resolved = Table::from_iter([("name".to_owned(), self.overall.name.clone().into())]);
        resolved.extend(Table::try_from(settings).expect("settings are TOML"));
        for (table, name, program) in self.points.iter().flat_map(|it| it.scenario.settings.all_programs()) {
            if !program.files.is_empty() {
                keys::set(
                    &mut resolved,
                    &format!("{table}.{name}.folder"),
                    inputs::folder_of_copies(name).into(),
                );
            }
        }
        if !self.base.contains_key("peers") && self.points.iter().any(|point| point.scenario.replay.is_some())
        {
            resolved.remove("peers");
        }
        for (_, replaced) in replacements_in(&resolved) {
            keys::remove(&mut resolved, replaced);
        }
        resolved.extend(Table::try_from(&self.overall).expect("an overall is TOML"));
        // Where it has no effect it is left out, so that a folder from before the key can be resumed.
        if self
            .points
            .iter()
            .filter(|point| point.extra)
            .zip(&self.overall.extra_points)
            .all(|(point, own)| point.assignments.len() == keys::flatten(own).len())
        {
            resolved.remove("extra_points_follow_sweep");
        }
        let axes = self.axes.iter().map(|axis| (axis.key.clone(), axis.values.clone().into()));
        resolved.insert("sweep".into(), Table::from_iter(axes).into());
        inputs::rename_files(&mut resolved, &|file| self.inputs.copy_of(file).unwrap_or(file.into()));
        if self.inputs.has_data() {
            resolved.insert(input_rules::KEY.into(), (self.inputs.rules as i64).into());
        }
        Resolved { table: resolved, defaults: self.defaults() }
    }
}

fn points_of(plan: &Plan, inputs: &mut Inputs, registry: &Registry) -> Result<Vec<SweepPoint>, BadInput> {
    let mut points = Vec::new();
    for (index, planned @ PlannedPoint { assignments, extra }) in plan.points.iter().enumerate() {
        let place = extra.map_or("sweep".into(), |number| format!("extra_points[{number}]"));
        let scenario = plan.table_of(planned).and_then(|table| {
            let peers_given = table.contains_key("peers");
            Scenario::new(keys::deserialize("", table.into())?, peers_given, inputs, registry)
        });
        let scenario = scenario.map_err(|invalid| plan.origin.locate(&place, &invalid))?;
        points.push(SweepPoint { index, assignments: assignments.clone(), extra: extra.is_some(), scenario });
    }
    Ok(points)
}

/// Where the usual warm-up or drain is too short for the slowest network or scheme, all points get a longer one, and
/// so still meet the same events. Returns whether any did.
fn lengthen_warmup_and_drain(plan: &mut Plan, points: &[SweepPoint]) -> bool {
    let (usual, mut has_changed) = (Settings::default(), false);
    let longest =
        |of: fn(&Scenario) -> Span| points.iter().map(|point| of(&point.scenario)).max().unwrap_or_default();
    let warmup =
        longest(|it| it.shortest_warmup_and_drain()[0]).max(usual.warmup) + longest(Scenario::extra_warmup);
    let drain = longest(|it| it.shortest_warmup_and_drain()[1]);
    for (key, usual, needed) in [("warmup", usual.warmup, warmup), ("drain", usual.drain, drain)] {
        if needed > usual && !plan.base.contains_key(key) {
            plan.base
                .insert(key.into(), Span::from_secs(needed.as_secs_f64().ceil() as u64).to_string().into());
            has_changed = true;
        }
    }
    has_changed
}

/// A column has one meaning.
fn refuse_clashing_metrics(points: &[SweepPoint]) -> Result<(), Invalid> {
    let mut declared: Vec<(&str, Metric)> = Vec::new();
    for subject in points.iter().map(|point| &point.scenario.subject) {
        for metric in subject.metrics() {
            match declared.iter().find(|(_, known)| known.name == metric.name) {
                None => declared.push((subject.name(), metric)),
                Some((_, known)) if (known.merge, &known.unit) == (metric.merge, &metric.unit) => {}
                Some((other, _)) => {
                    let reason = format!(
                        "{other} and {} declare the metric {:?} with another merge or unit; make them alike, or rename one",
                        subject.name(),
                        metric.name
                    );
                    return Err(Invalid::new("scheme", reason));
                }
            }
        }
    }
    Ok(())
}
