//! Whether a sweep may go on in a folder that holds runs already.

use std::path::Path;

use toml::Table;

use super::files::EXPERIMENT;
use super::manifest::Manifest;
use crate::experiment::{BadInput, Plan, Resolved, Source, goes_without_saying};
use crate::keys;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sequel {
    /// The same experiment.
    Resume,
    /// One with more repeats or points.
    Extend,
}

impl Sequel {
    /// Returns the manifest's `numbers` from now on.
    pub(super) fn admit(
        self,
        folder: &Path,
        stored: &Manifest,
        wanted: &Manifest,
        experiment: &Resolved,
    ) -> Result<Vec<usize>, BadInput> {
        let text = stored.experiment(folder)?;
        let table = Source { path: folder.join(EXPERIMENT), text: text.clone() }.parse()?;
        let difference = first_difference(&table, experiment);
        let change = wanted.change_since(stored);
        if difference.is_none() || wanted.capacity_ceiling.or(stored.capacity_ceiling).is_some() {
            let change = difference.filter(|_| self == Self::Resume).or(change);
            return change.map_or(Ok(stored.numbers.clone()), |change| Err(self.refusal(folder, &change)));
        }
        let plan = Plan::of_stored(&experiment.table.to_string())?;
        let places = plan.places_in(&Plan::of_stored(&text)?, &experiment.defaults, stored.is_simulated());
        let places = match (self, difference, change.map_or(places, Err)) {
            (Self::Resume, Some(difference), Ok(_)) => {
                return Err(BadInput(format!(
                    "cannot resume {}: {difference}; to add to the stored sweep, use --extend",
                    folder.display()
                )));
            }
            (Self::Resume, Some(change), _) | (.., Err(change)) => return Err(self.refusal(folder, &change)),
            (.., Ok(places)) => places,
        };
        let mut unused = places.iter().flatten().count()..;
        let number = |place: Option<usize>| place.map(|it| stored.number_of(it)).or_else(|| unused.next());
        Ok(places.into_iter().filter_map(number).collect())
    }

    pub(super) fn refusal(self, folder: &Path, change: &str) -> BadInput {
        let verb = if self == Self::Resume { "resume" } else { "extend" };
        BadInput(format!(
            "cannot {verb} {}: {change}; undo the change, or choose another --out. If only a default has changed, give {} as the experiment",
            folder.display(),
            folder.join(EXPERIMENT).display()
        ))
    }
}

/// That of the experiment in a folder, if it is a result folder.
pub(crate) fn stored_plan(folder: &Path) -> Option<Plan> {
    Plan::of_stored(&Manifest::read(folder).ok()?.experiment(folder).ok()?).ok()
}

fn first_difference(stored: &Table, Resolved { table, defaults }: &Resolved) -> Option<String> {
    let mut wanted = table.clone();
    // It only adds repeats, and a built-in experiment may have gained it since.
    wanted.retain(|key, _| key != "small_worlds" || stored.contains_key(key));
    let mut wanted = keys::flatten(&wanted);
    // An earlier release did not have every key.
    wanted.retain(|(key, value)| keys::get(stored, key).is_some() || keys::get(defaults, key) != Some(value));
    let mut stored = keys::flatten(stored);
    for entries in [&mut stored, &mut wanted] {
        entries.retain(|(key, value)| !goes_without_saying(key, value));
    }
    // The order of the axes numbers the points.
    let [before, now] = [&stored, &wanted]
        .map(|entries| entries.iter().map(|it| &it.0).filter(|key| key.starts_with("sweep.")));
    keys::first_change(&stored, &wanted)
        .or_else(|| before.ne(now).then(|| "the axes of sweep are in another order".into()))
}
