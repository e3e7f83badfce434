//! Refuses what an experiment asks of its report and cannot have, before anything runs.

use itertools::Itertools;

use super::charts;
use super::requirement::Requirement;
use super::results::{Results, Summary, column_of_key};
use super::{claims, columns, phases};
use crate::experiment::Experiment;
use crate::invalid::Invalid;
use crate::keys;
use crate::measure::objection_to_metric;
use crate::store::PointInfo;

/// Returns a warning for each column that only a program's undeclared metric could fill.
pub(crate) fn validate(experiment: &Experiment) -> Result<Vec<String>, Invalid> {
    claims::validate(&experiment.overall.claims)?;
    let metrics = experiment.metrics().into_iter().map(|metric| metric.name);
    let known: Vec<String> = columns::names().map(String::from).chain(metrics).collect();
    let mut warnings = Vec::new();
    let mut check = |key: &str, name: &str| {
        if !known.iter().any(|known| known == name) {
            warnings.push(undeclared(experiment, &known, key, name)?);
        }
        Ok(())
    };
    let points: Vec<Summary> = experiment.points.iter().map(PointInfo::of).map(Summary::new).collect();
    for text in &experiment.overall.require {
        let refuse = |reason: String| Invalid::new("require", reason);
        let Requirement { phase, column, .. } = text.parse().map_err(refuse)?;
        if let Some(phase) = phase {
            check_phase(&points, &phase, &column).map_err(refuse)?;
        } else if !Requirement::SETTINGS.contains(&column.as_str()) {
            check("require", &column)?;
        }
    }
    let figure = &experiment.overall.figure;
    charts::settings::check(figure, &Vec::from_iter(&points), &experiment.scraped_columns(), &mut check)?;
    Ok(warnings)
}

/// Refuses a phase that some point lacks, and a column that the phase lacks.
fn check_phase(points: &[Summary], name: &str, column: &str) -> Result<(), String> {
    let is_fault = |point: &Summary| point.planned_phases().find(|it| it.0 == name).map(|it| it.1);
    let known = Vec::from_iter(points.iter().flat_map(Summary::planned_phases).map(|it| it.0).unique());
    if known.is_empty() {
        return Err(format!(
            "there is no phase {name:?}, since the experiment has no [load] stages and no [[faults]]"
        ));
    } else if !known.iter().any(|it| it == name) {
        return Err(keys::unknown("phase", name, known.iter().map(String::as_str)));
    } else if let Some(point) = points.iter().find(|point| is_fault(point).is_none()) {
        return Err(format!(
            "the point {} has no phase {name:?}, and every point must meet it",
            point.title()
        ));
    }
    if phases::OF_FAULTS.contains(&column) && points.iter().any(|point| is_fault(point) == Some(false)) {
        Err(format!("{name:?} is a stage, and only a fault has {column}; name a fault, or no phase"))
    } else if phases::columns().any(|known| known == column) {
        Ok(())
    } else if columns::find(column).is_some() {
        Err(format!("only a whole run has {column}; a phase has {}", phases::columns().join(", ")))
    } else {
        Err(keys::unknown("column of a phase", column, phases::columns()))
    }
}

/// Refuses the manifest's figure, where the stored runs cannot give it.
pub(crate) fn validate_figure(results: &Results) -> Result<(), Invalid> {
    let (figure, points) = (&results.manifest.figure, results.summaries.iter().chain(results.unrun()));
    let mut check = |key: &str, name: &str| check_column([results], name).map_err(|it| Invalid::new(key, it));
    charts::settings::check(figure, &Vec::from_iter(points), &results.manifest.scraped, &mut check)?;
    results.select(&figure.conditions).map(drop).map_err(|reason| Invalid::new("figure.where", reason))
}

/// Refuses a setting that the sweep leaves alone. A stored figure may name one, where `--set` took it out of the sweep.
pub(crate) fn check_varied(results: &Results, name: &str) -> Result<(), String> {
    let swept = || results.manifest.swept.iter().map(|key| column_of_key(key));
    let is_varied = swept().any(|it| it == column_of_key(name))
        || results.varies(name)
        || check_column([results], name).is_ok();
    if is_varied { Ok(()) } else { Err(keys::unknown("swept key", name, swept())) }
}

/// Refuses a name that is no measured column, and no metric of any of these.
pub(crate) fn check_column<'r>(all: impl IntoIterator<Item = &'r Results>, name: &str) -> Result<(), String> {
    let metrics = all.into_iter().flat_map(Results::metric_names);
    let known: Vec<&str> = columns::names().map(|name| -> &str { name }).chain(metrics).collect();
    if known.contains(&name) { Ok(()) } else { Err(keys::unknown("column", name, known)) }
}

/// The warning for a name that is none of the `known` columns, or the refusal where no program could report it.
fn undeclared(experiment: &Experiment, known: &[String], key: &str, name: &str) -> Result<String, Invalid> {
    if !experiment.has_program() || objection_to_metric(name).is_some() {
        let swept = experiment.swept_keys();
        let swept = swept.iter().map(|key| column_of_key(key)).filter(|_| key == "figure.x");
        let choices = swept.chain(known.iter().map(String::as_str));
        return Err(Invalid::new(key, keys::unknown("column", name, choices)));
    }
    Ok(format!(
        "{key} names {name}, which stays empty unless a program reports it; check its spelling, and declare it as programs.NAME.metrics.{name} = {{}}"
    ))
}
