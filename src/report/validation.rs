//! Refuses what an experiment asks of its report and cannot have, before anything runs.

use toml::Table;

use super::figures::MOST_PANELS;
use super::requirement::Requirement;
use super::results::column_of_key;
use super::{claims, columns};
use crate::experiment::{Experiment, FigureSettings};
use crate::invalid::Invalid;
use crate::keys;
use crate::measure::objection_to_metric;

/// Returns a warning for each column that only a program's undeclared metric could fill.
pub(crate) fn validate(experiment: &Experiment) -> Result<Vec<String>, Invalid> {
    claims::validate(&experiment.overall.claims)?;
    let metrics = experiment.metrics().into_iter().map(|metric| metric.name);
    let known = columns::names().map(String::from).chain(metrics).collect();
    let mut names = Names { experiment, known, warnings: Vec::new() };
    for text in &experiment.overall.require {
        let Requirement { column, .. } =
            text.parse().map_err(|reason: String| Invalid::new("require", reason))?;
        if !Requirement::SETTINGS.contains(&column.as_str()) {
            names.check("require", &column)?;
        }
    }
    names.check_figure()?;
    Ok(names.warnings)
}

struct Names<'e> {
    experiment: &'e Experiment,
    /// Of the measured columns and the declared metrics.
    known: Vec<String>,
    warnings: Vec<String>,
}

impl Names<'_> {
    fn check(&mut self, key: &str, name: &str) -> Result<(), Invalid> {
        if self.known.iter().any(|known| known == name) {
            return Ok(());
        }
        if !self.experiment.has_program() || objection_to_metric(name).is_some() {
            let swept = self.experiment.swept_keys();
            let swept = swept.iter().map(|key| column_of_key(key)).filter(|_| key == "figure.x");
            return Err(Invalid::new(
                key,
                keys::unknown("column", name, swept.chain(self.known.iter().map(String::as_str))),
            ));
        }
        self.warnings.push(format!(
            "{key} names {name}, which stays empty unless a program reports it; check its spelling, and declare it as programs.NAME.metrics.{name} = {{}}"
        ));
        Ok(())
    }

    fn check_figure(&mut self) -> Result<(), Invalid> {
        let FigureSettings { x, y, series } = &self.experiment.overall.figure;
        for name in y.iter().flatten() {
            self.check("figure.y", name)?;
        }
        if y.as_ref().is_some_and(|names| !(1..=MOST_PANELS).contains(&names.len())) {
            return Err(Invalid::new(
                "figure.y",
                format!("list 1 to {MOST_PANELS} columns, one for each panel"),
            ));
        }
        // Any key will do, since --set may have taken the one that the file names out of the sweep.
        let settings =
            self.experiment.points.first().and_then(|point| Table::try_from(&point.scenario.settings).ok());
        let (settings, swept) = (settings.unwrap_or_default(), self.experiment.swept_keys());
        let swept = || swept.iter().map(|key| column_of_key(key));
        let is_key = |name: &str| {
            name == "in_aop_pct"
                || swept().any(|it| it == name)
                || keys::get(&settings, name).is_some_and(|it| !it.is_table())
        };
        if let Some(name) = x.as_ref().filter(|name| !is_key(name)) {
            self.check("figure.x", name)?;
        }
        match series {
            Some(name) if !is_key(name) => {
                Err(Invalid::new("figure.series", keys::unknown("swept key", name, swept())))
            }
            Some(name) if x.as_deref().map(column_of_key) == Some(column_of_key(name)) => Err(Invalid::new(
                "figure.series",
                format!("{name:?} is already figure.x; name another swept key"),
            )),
            _ => Ok(()),
        }
    }
}
