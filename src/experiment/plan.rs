//! An experiment's points as its text lays them out, before any scheme is built or any input is read.

use std::path::Path;

use toml::Table;

use super::settings::{MAX_REPEATS, Overall, Settings};
use super::source::{BadInput, Source};
use super::sweep::{self, Assignments, Axis};
use super::{faults, input_rules, inputs};
use crate::input::Rules;
use crate::invalid::Invalid;
use crate::keys;

const LONGEST_NAME: usize = 100;
/// One who gives the share inside the AoP means the placement that has one.
const IN_AOP_SHARE: &str = "events.in_aop_pct";
const PLACEMENT: &str = "events.placement";

pub(crate) struct Plan {
    pub overall: Overall,
    pub input_rules: Rules,
    pub(super) axes: Vec<Axis>,
    /// The settings that the points start from, as they were written, but with paths from the current folder.
    pub(super) base: Table,
    pub(super) points: Vec<PlannedPoint>,
    pub(super) origin: Origin,
}

pub(super) struct PlannedPoint {
    pub assignments: Assignments,
    /// Its table's place among the `[[extra_points]]`.
    pub extra: Option<usize>,
}

/// Where each key came from.
pub(super) struct Origin {
    pub source: Source,
    /// Each `--set` key, with its whole argument.
    overrides: Vec<(String, String)>,
}

impl Origin {
    /// `place` is the table, if any, whose value of the key wins over the file's top level.
    pub fn locate(&self, place: &str, invalid: &Invalid) -> BadInput {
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

impl Plan {
    /// `overrides` are the arguments of `--set`.
    pub(super) fn new(source: Source, overrides: &[String]) -> Result<Self, BadInput> {
        let mut base = source.parse()?;
        let folder = source.path.parent().unwrap_or(Path::new("")).to_owned();
        inputs::rename_files(&mut base, &|file| folder.join(file).to_string_lossy().into());
        faults::key_by_name(&mut base).map_err(|invalid| source.locate(&invalid))?;
        let overrides = overrides
            .iter()
            .map(|argument| Ok((sweep::apply_override(&mut base, argument)?, argument.clone())));
        let origin = Origin { overrides: overrides.collect::<Result<_, BadInput>>()?, source };
        let at_top = |invalid| origin.locate("", &invalid);

        let input_rules = input_rules::take(&mut base, &folder).map_err(at_top)?;
        refuse_unknown_top_level_keys(&base).map_err(at_top)?;
        let overall: Table = Overall::KEYS.iter().filter_map(|key| base.remove_entry(*key)).collect();
        let mut overall: Overall = keys::deserialize("", overall.into()).map_err(at_top)?;
        if overall.name.is_empty() {
            overall.name = origin.source.path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        validate_overall(&overall).map_err(at_top)?;
        keys::deserialize::<Settings>("", base.clone().into()).map_err(at_top)?;

        let axes = sweep::axes(&overall.sweep).map_err(at_top)?;
        let points = lay_out(&overall, &axes).map_err(at_top)?;
        let sets_share = keys::get(&base, IN_AOP_SHARE).is_some()
            || points.iter().flat_map(|point| &point.assignments).any(|(key, _)| key == IN_AOP_SHARE);
        if sets_share && keys::get(&base, PLACEMENT).is_none() {
            keys::set(&mut base, PLACEMENT, "by-aop".into());
        }
        Ok(Self { overall, input_rules, axes, base, points, origin })
    }

    /// That of a result folder's experiment.toml, whose input files then go by their labels.
    pub fn of_stored(text: &str) -> Result<Self, BadInput> {
        let mut plan = Self::new(Source { path: "experiment.toml".into(), text: text.into() }, &[])?;
        inputs::rename_files(&mut plan.base, &inputs::label_of_copy);
        for (key, value) in plan.points.iter_mut().flat_map(|point| &mut point.assignments) {
            inputs::rename_files_at(key, value, &inputs::label_of_copy);
        }
        Ok(plan)
    }

    /// A point's settings, as far as they are written.
    pub(super) fn table_of(&self, point: &PlannedPoint) -> Result<Table, Invalid> {
        let mut table = self.base.clone();
        for (key, value) in &point.assignments {
            if Overall::KEYS.contains(&key.split('.').next().unwrap_or_default()) {
                return Err(Invalid::new(
                    key,
                    "this describes the whole experiment and cannot differ between points; move it above the first [table]",
                ));
            }
            if let ["programs" | "targets", _, "folder"] = key.split('.').collect::<Vec<_>>()[..] {
                return Err(Invalid::new(
                    key,
                    "a program or a target has one folder; give each folder a table of its own, and sweep scheme",
                ));
            }
            sweep::assign(&mut table, key, value.clone());
            faults::key_by_name(&mut table)?;
        }
        Ok(table)
    }

    pub fn axis_count(&self) -> usize {
        self.axes.len()
    }

    pub fn point_count(&self) -> usize {
        self.points.len()
    }

    /// Whether a point is an extra one, and the keys that the sweep or its table gives it.
    pub fn role_of(&self, point: usize) -> Option<(bool, Vec<String>)> {
        let PlannedPoint { assignments, extra } = self.points.get(point)?;
        Some((extra.is_some(), assignments.iter().map(|(key, _)| key.clone()).collect()))
    }

    pub fn settings_of(&self, point: usize) -> Option<Settings> {
        keys::deserialize("", self.table_of(self.points.get(point)?).ok()?.into()).ok()
    }
}

/// The product of the axes, and then the extra points.
fn lay_out(overall: &Overall, axes: &[Axis]) -> Result<Vec<PlannedPoint>, Invalid> {
    let swept = sweep::product(axes, 0)?.into_iter();
    let mut points: Vec<_> = swept.map(|assignments| PlannedPoint { assignments, extra: None }).collect();
    for (place, own) in overall.extra_points.iter().map(keys::flatten).enumerate() {
        let is_followed =
            |axis: &&Axis| overall.extra_points_follow_sweep && own.iter().all(|(key, _)| *key != axis.key);
        let followed: Vec<Axis> = axes.iter().filter(is_followed).cloned().collect();
        for values in sweep::product(&followed, points.len())? {
            points.push(PlannedPoint { assignments: [own.clone(), values].concat(), extra: Some(place) });
        }
    }
    Ok(points)
}

/// The top level has the keys of two structs, and a hint should draw on both.
fn refuse_unknown_top_level_keys(file: &Table) -> Result<(), Invalid> {
    let defaults = Table::try_from(Settings::default()).expect("settings are TOML");
    let known: Vec<&str> = defaults
        .keys()
        .map(String::as_str)
        .chain(["load", faults::KEY, "programs", "targets"])
        .chain(Overall::KEYS)
        .collect();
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

fn validate_overall(overall: &Overall) -> Result<(), Invalid> {
    if overall.name.chars().count() > LONGEST_NAME || overall.name.contains(char::is_control) {
        return Err(Invalid::new("name", format!("give one line of at most {LONGEST_NAME} characters")));
    }
    if let Some(small) = overall.small_worlds {
        Invalid::unless_within("small_worlds.simulated_repeats", small.simulated_repeats, 1..=MAX_REPEATS)?;
    }
    overall.stop_after_saturated.map_or(Ok(()), |count| {
        Invalid::unless_within("stop_after_saturated", count, 1..=sweep::MAX_POINTS as u32)
    })
}
