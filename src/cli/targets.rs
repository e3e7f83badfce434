//! What is settled about an experiment's real servers before anything runs.

use std::collections::BTreeSet;

use crate::experiment::{BadInput, Experiment};
use crate::targets::Target;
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
    let (mut kept, mut missing) = (Vec::new(), Vec::new());
    for scenario in experiment.points.iter().map(|point| &point.scenario) {
        let (name, target) = (scenario.scheme.name(), scenario.target());
        let (list, entry) = match target.as_ref().and_then(|target| target.missing_install()) {
            Some(how) => (&mut missing, format!("{name} is not installed ({how})")),
            None => (&mut kept, name.into()),
        };
        if !list.contains(&entry) {
            list.push(entry);
        }
    }
    if kept.is_empty() {
        return Err(BadInput(listed(missing)));
    }
    let warnings = missing.iter().map(|text| format!("{text}, and is left out")).collect();
    Ok((!missing.is_empty())
        .then(|| Missing { warnings, narrowing: format!("sweep.scheme={}", toml::Value::from(kept)) }))
}

/// Its errors name only a key, since a `--set` that they quoted might hold the password.
pub(super) fn require_passwords(experiment: &Experiment) -> Result<(), BadInput> {
    experiment
        .targets()
        .try_for_each(|it| it.password().map(drop).map_err(|invalid| BadInput(invalid.to_string())))
}

/// A warning for each password that would leave a host.
pub(super) fn exposed_passwords(experiment: &Experiment, has_cluster: bool) -> BTreeSet<String> {
    let is_exposed =
        |it: &Target| it.settings.password_env.is_some() && (has_cluster || it.settings.is_remote());
    let warning = |target: Target| {
        let unless = if target.settings.driver.is_some() { "" } else { ", unless its bots encrypt it" };
        format!(
            "the password of {} crosses the network unencrypted{unless}; use one that is for tests only, or a tunnel",
            target.name
        )
    };
    experiment.targets().filter(is_exposed).map(warning).collect()
}
