//! Refuses a figure that cannot be drawn: an experiment's before anything runs, and one that `plot` is asked for.

use itertools::Itertools;

use super::axis::assigned_columns;
use super::cdf::Samples;
use super::over_time;
use crate::experiment::{FigureKind, FigureSettings, Spacing};
use crate::invalid::Invalid;
use crate::keys;
use crate::report::columns;
use crate::report::course::{self, ONLINE};
use crate::report::draw::MOST_PANELS;
use crate::report::naming::given_values;
use crate::report::results::{Summary, column_of_key};
use crate::report::selection;

const LONGEST_LABEL: usize = 200;

/// Whether a column can be drawn against this `x`, as far as time goes.
pub(crate) fn goes_with(x: &str, y: &str) -> bool {
    if x == FigureSettings::TIME { course::column(y).is_some() } else { y != ONLINE }
}

/// Such as `ms)`, for a column of the harness's own. Columns with the same can share an axis.
pub(crate) fn unit_of(column: &str) -> Option<&'static str> {
    columns::find(column)?.label.rsplit('(').next()
}

/// `check_column` refuses a name that is no measured column and no metric, under the key that it is given.
pub(in crate::report) fn check(
    settings: &FigureSettings,
    points: &[&Summary],
    scraped: &[String],
    check_column: &mut dyn FnMut(&str, &str) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let FigureSettings { x, y, series, .. } = settings;
    let (kind, swept) = (settings.kind.unwrap_or_default(), assigned_columns(points));
    let refuse = |key: &str, reason: &str| Err(Invalid::new(format!("figure.{key}"), reason));
    // Any key will do, since --set may have taken the one that the file names out of the sweep.
    let is_key = |name: &str| {
        let is_setting = |point: &&Summary| point.point.settings.get(name).is_some_and(|it| !it.is_object());
        name == "in_aop_pct" || swept.contains(&name) || points.iter().any(is_setting)
    };
    let (rows, shown): (Vec<&String>, Vec<&String>) =
        y.iter().flatten().partition(|name| kind == FigureKind::Heatmap && is_key(name));
    if settings.is_along_time() && kind != FigureKind::Line {
        return refuse("x", "only lines go along time; leave figure.kind out");
    } else if !over_time::is_wanted(settings, points) {
        if shown.iter().any(|name| *name == ONLINE) && check_column("figure.y", ONLINE).is_err() {
            return refuse("y", "online changes within a run, so it needs time as figure.x");
        }
        shown.iter().try_for_each(|name| check_column("figure.y", name))?;
    } else if let Some(name) =
        shown.iter().find(|name| course::column(name).is_none() && !scraped.contains(name))
    {
        let names = || course::names().map(|name| -> &str { name }).chain(scraped.iter().map(String::as_str));
        let reason = match columns::find(name) {
            Some(_) => {
                format!("{name} is not measured second by second; over time there are {}", names().join(", "))
            }
            None => keys::unknown("column over time", name, names()),
        };
        return refuse("y", &reason);
    }
    if y.as_ref().is_some_and(|names| !(1..=MOST_PANELS).contains(&names.len())) {
        return refuse("y", &format!("list 1 to {MOST_PANELS} columns, one for each panel"));
    }
    if let Some(name) = x.as_ref().filter(|name| !is_key(name) && !settings.is_along_time()) {
        check_column("figure.x", name)?;
    }
    for (key, name) in series.iter().map(|name| ("series", name)).chain(rows.iter().map(|name| ("y", *name)))
    {
        if !is_key(name) {
            return refuse(key, &keys::unknown("swept key", name, swept.iter().copied()));
        } else if x.as_deref().map(column_of_key) == Some(column_of_key(name)) {
            return refuse(key, &format!("{name:?} is already figure.x; name another swept key"));
        }
    }
    if let Some(reason) = selection::objection(&settings.conditions, points, &swept) {
        return refuse("where", &reason);
    }
    match kind {
        FigureKind::Line => {
            let wishes = [("y_label", settings.y_label.is_some()), ("y_range", settings.y_range.is_some())];
            if let Some((key, _)) = wishes.into_iter().find(|(_, is_given)| *is_given && shown.is_empty()) {
                return refuse(
                    key,
                    "the default panels have several units, so let figure.y name one column or more",
                );
            }
        }
        FigureKind::Cdf => {
            let mut names = x.iter().map(|name| ("x", name)).chain(shown.iter().map(|name| ("y", *name)));
            if let Some((key, name)) = names.find(|(_, name)| Samples::behind(name).is_none()) {
                let choices =
                    "mean_ms for all delays, measuring_mean_ms for the measuring node's, or age_mean_ms";
                return refuse(key, &format!("{name} has no stored distribution; name {choices}"));
            }
        }
        FigureKind::Heatmap => {
            let mut chosen = points.to_vec();
            chosen.retain(|it| !it.point.extra && selection::admits(&settings.conditions, it));
            let varies = |name: &&&str| given_values(&chosen, name).len() > 1;
            if x.as_ref().is_some_and(|name| !is_key(name)) {
                return refuse("x", "a heat map's axes are swept keys; the measured column goes in figure.y");
            } else if rows.len() + usize::from(series.is_some()) > 1 {
                return refuse(
                    "y",
                    "a heat map has one key for its rows; name it in figure.y or in figure.series",
                );
            } else if swept.iter().filter(varies).count() < 2 {
                return refuse("kind", "a heat map needs two swept keys that have several values");
            }
        }
    }
    let axes =
        [("x_scale", settings.x_scale, settings.x_range), ("y_scale", settings.y_scale, settings.y_range)];
    for (key, spacing, range) in axes {
        if spacing == Some(Spacing::Log) && range.is_some_and(|range| range.get().start <= 0.0) {
            return refuse(key, "a logarithmic axis needs a range that begins above 0");
        }
    }
    let labels = settings.labels.iter().map(|label| ("labels", Some(&label.value)));
    let texts = [("title", &settings.title), ("x_label", &settings.x_label), ("y_label", &settings.y_label)];
    let mut texts = texts.into_iter().map(|(key, text)| (key, text.as_ref())).chain(labels);
    match texts.find(|(_, text)| text.is_some_and(|text| text.chars().count() > LONGEST_LABEL)) {
        Some((key, _)) => refuse(key, &format!("give at most {LONGEST_LABEL} characters")),
        None => Ok(()),
    }
}
