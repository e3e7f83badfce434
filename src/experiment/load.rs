//! Reads a whole experiment, and checks every point of it before anything runs.

use std::path::Path;

use toml::{Table, Value};

use super::inputs::{self, Inputs};
use super::settings::{Outline, Settings};
use super::sweep::{self, Assignments, Axis, REPLACEMENTS};
use super::{BadInput, Scenario, Source};
use crate::invalid::Invalid;
use crate::keys;
use crate::registry::Registry;

const LONGEST_NAME: usize = 100;

pub(crate) struct Point {
    pub index: usize,
    /// The swept keys' values here, or an extra point's own keys.
    pub assignments: Assignments,
    /// Whether it comes from `[[extra_points]]`.
    pub extra: bool,
    pub scenario: Scenario,
}

impl Point {
    /// A path would make the same point look different from another folder, or in a result folder's copy.
    fn label_files(&mut self, inputs: &Inputs) {
        let label = |file: &str| inputs.label(file).unwrap_or(file.into());
        self.assignments.iter_mut().for_each(|(key, value)| inputs::rename_files_at(key, value, &label));
        let Settings { movement, network, .. } = &mut self.scenario.settings;
        let trace = movement.trace.iter_mut().map(|trace| &mut trace.file);
        let matrix = network.latency_matrix.iter_mut().map(|matrix| &mut matrix.file);
        trace.chain(matrix).for_each(|file| *file = label(file));
    }
}

pub(crate) struct Experiment {
    pub outline: Outline,
    pub axes: Vec<Axis>,
    pub points: Vec<Point>,
    pub inputs: Inputs,
    /// The settings that the points start from, as they were written, but with paths from the current folder.
    pub(super) base: Table,
    origin: Origin,
}

/// Where each key came from.
struct Origin {
    source: Source,
    /// Each `--set` key, with its whole argument.
    overrides: Vec<(String, String)>,
}

impl Origin {
    /// `place` is the table, if any, whose value of the key wins over the file's top level.
    fn locate(&self, place: &str, invalid: &Invalid) -> BadInput {
        let concerns = |key: &str| {
            let key = key.strip_prefix("sweep.").filter(|_| !invalid.key.starts_with("sweep")).unwrap_or(key);
            let is_under = |inner: &str, outer: &str| {
                inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            };
            is_under(key, &invalid.key) || is_under(&invalid.key, key)
        };
        match self.overrides.iter().rfind(|(key, _)| concerns(key)) {
            Some((_, argument)) => BadInput(format!("--set {argument}: {}", invalid.reason)),
            None => self.source.locate_under(&[place, ""], invalid),
        }
    }
}

impl Experiment {
    /// `overrides` are the arguments of `--set`.
    pub fn load(source: Source, overrides: &[String], registry: &Registry) -> Result<Self, BadInput> {
        let mut base = source.parse()?;
        let folder = source.path.parent().unwrap_or(Path::new(""));
        inputs::rename_files(&mut base, &|file| folder.join(file).to_string_lossy().into());
        let overrides = overrides
            .iter()
            .map(|argument| Ok((sweep::apply_override(&mut base, argument)?, argument.clone())));
        let origin = Origin { overrides: overrides.collect::<Result<_, BadInput>>()?, source };
        let at_top = |invalid| origin.locate("", &invalid);

        refuse_unknown_top_level_keys(&base).map_err(at_top)?;
        let outline: Table = Outline::KEYS.iter().filter_map(|key| base.remove_entry(*key)).collect();
        let mut outline: Outline = keys::deserialize("", outline.into()).map_err(at_top)?;
        if outline.name.is_empty() {
            outline.name = origin.source.path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        validate_outline(&outline).map_err(at_top)?;
        keys::deserialize::<Settings>("", base.clone().into()).map_err(at_top)?;

        let axes = sweep::axes(&outline.sweep).map_err(at_top)?;
        let product = sweep::product(&axes, outline.extra_points.len()).map_err(at_top)?;
        let first_extra = product.len();
        let mut inputs = Inputs::default();
        let point = |(index, assignments): (usize, Assignments)| {
            let extra = index.checked_sub(first_extra);
            let place = extra.map_or("sweep".into(), |number| format!("extra_points[{number}]"));
            let scenario = scenario(&base, &assignments, &mut inputs, registry)
                .map_err(|invalid| origin.locate(&place, &invalid))?;
            Ok(Point { index, assignments, extra: extra.is_some(), scenario })
        };
        let points =
            product.into_iter().chain(outline.extra_points.iter().map(keys::flatten)).enumerate().map(point);
        let mut points: Vec<Point> = points.collect::<Result<_, BadInput>>()?;
        points.iter_mut().for_each(|point| point.label_files(&inputs));
        Ok(Self { points, outline, axes, inputs, base, origin })
    }

    /// Says where a key that a later check refuses was given.
    pub fn locate(&self, invalid: &Invalid) -> BadInput {
        self.origin.locate("sweep", invalid)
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

    /// The experiment with every default and `--set` filled in. Running it repeats this one.
    pub fn resolved(&self, registry: &Registry) -> Table {
        let mut settings: Settings =
            keys::deserialize("", self.base.clone().into()).expect("it was checked on loading");
        for name in self.points.iter().map(|point| point.scenario.scheme.name()) {
            let given = settings.schemes.get(name).and_then(Value::as_table).cloned().unwrap_or_default();
            if let Ok(scheme) = registry.build("scheme", name, &given) {
                settings.schemes.insert(name.into(), scheme.parameters().into());
            }
        }
        let mut resolved = Table::from_iter([("name".to_owned(), self.outline.name.clone().into())]);
        resolved.extend(Table::try_from(settings).expect("settings are TOML"));
        if !self.base.contains_key("peers") && self.points.iter().any(|point| point.scenario.replay.is_some())
        {
            resolved.remove("peers");
        }
        for (replacement, replaced) in REPLACEMENTS {
            if keys::get(&resolved, replacement).is_some() {
                keys::remove(&mut resolved, replaced);
            }
        }
        resolved.extend(Table::try_from(&self.outline).expect("an outline is TOML"));
        let axes = self.axes.iter().map(|axis| (axis.key.clone(), axis.values.clone().into()));
        resolved.insert("sweep".into(), Table::from_iter(axes).into());
        inputs::rename_files(&mut resolved, &|file| self.inputs.copy_of(file).unwrap_or(file.into()));
        resolved
    }
}

fn scenario(
    base: &Table,
    assignments: &Assignments,
    inputs: &mut Inputs,
    registry: &Registry,
) -> Result<Scenario, Invalid> {
    let mut table = base.clone();
    for (key, value) in assignments {
        if Outline::KEYS.contains(&key.split('.').next().unwrap_or_default()) {
            return Err(Invalid::new(
                key,
                "this describes the whole experiment and cannot differ between points; move it above the first [table]",
            ));
        }
        sweep::assign(&mut table, key, value.clone());
    }
    let peers_given = table.contains_key("peers");
    Scenario::new(keys::deserialize("", table.into())?, peers_given, inputs, registry)
}

/// The top level has the keys of two structs, and a hint should draw on both.
fn refuse_unknown_top_level_keys(file: &Table) -> Result<(), Invalid> {
    let defaults = Table::try_from(Settings::default()).expect("settings are TOML");
    let known: Vec<&str> = defaults.keys().map(String::as_str).chain(Outline::KEYS).collect();
    let Some(key) = file.keys().find(|key| !known.contains(&key.as_str())) else { return Ok(()) };
    let nested =
        keys::flatten(&defaults).into_iter().find(|(nested, _)| nested.ends_with(&format!(".{key}")));
    Err(Invalid::new(
        key,
        match nested {
            Some((nested, _)) => format!("unknown key {key:?}; did you mean {nested:?}?"),
            None => keys::unknown("key", key, known),
        },
    ))
}

fn validate_outline(outline: &Outline) -> Result<(), Invalid> {
    if outline.name.chars().count() > LONGEST_NAME || outline.name.contains(char::is_control) {
        return Err(Invalid::new("name", format!("give one line of at most {LONGEST_NAME} characters")));
    }
    outline.stop_after_saturated.map_or(Ok(()), |count| {
        Invalid::unless_within("stop_after_saturated", count, 1..=sweep::MAX_POINTS as u32)
    })
}
