//! What is settled about an experiment's real servers before anything runs.

use itertools::Itertools;

use crate::experiment::{BadInput, Experiment};
use crate::words::listed;

/// Refuses to simulate one.
pub(super) fn refuse_to_simulate(experiment: &Experiment, remedy: &str) -> Result<(), BadInput> {
    experiment.targets().next().map_or(Ok(()), |target| {
        Err(BadInput(format!(
            "{} is a real server, which has its own clock and sockets, and so cannot be simulated; {remedy}",
            target.name
        )))
    })
}

/// The servers that this machine lacks.
pub(super) struct Missing {
    /// How to get each.
    pub warnings: Vec<String>,
    /// The `--set` that leaves them out.
    pub narrowing: String,
}

/// Refuses an experiment that has no others.
pub(super) fn find_missing(experiment: &Experiment) -> Result<Option<Missing>, BadInput> {
    let subjects = experiment.points.iter().map(|point| &point.scenario.subject);
    let installs = subjects.map(|it| (it.name(), it.target().and_then(|target| target.missing_install())));
    let (mut kept, mut missing) = (Vec::new(), Vec::new());
    for (name, install) in installs.unique() {
        match install {
            Some(how) => missing.push(format!("{name} is not installed ({how})")),
            None => kept.push(name),
        }
    }
    if kept.is_empty() {
        return Err(BadInput(listed(missing)));
    }
    let warnings = missing.iter().map(|text| format!("{text}, and is left out")).collect();
    Ok((!missing.is_empty())
        .then(|| Missing { warnings, narrowing: format!("sweep.scheme={}", toml::Value::from(kept)) }))
}

pub(super) fn refuse_cleartext_passwords(experiment: &Experiment, has_cluster: bool) -> Result<(), BadInput> {
    let refused = experiment.targets().try_for_each(|target| target.refuse_cleartext_password(has_cluster));
    refused.map_err(|invalid| BadInput(invalid.to_string()))
}

/// Its errors name only a key, since a `--set` that they quoted might hold the password.
pub(super) fn require_passwords(experiment: &Experiment) -> Result<(), BadInput> {
    let refused = experiment.targets().try_for_each(|target| target.refuse_stored_password());
    refused.map_err(|invalid| BadInput(invalid.to_string()))
}

pub(super) fn try_out_scripts(experiment: &Experiment) -> Result<(), BadInput> {
    let mut targets = experiment.targets().unique_by(|target| (&target.folder, &target.settings.script));
    targets.try_for_each(|target| target.try_out_script()).map_err(|invalid| BadInput(invalid.to_string()))
}
