//! From results to a figure, as `[figure]` or the options of `plot` ask for it.

mod axis;
pub(super) mod caption;
mod cdf;
pub(super) mod detail;
mod heat_map;
mod layout;
pub(super) mod over_time;
mod schedule;
mod series;
pub(super) mod settings;
mod wishes;

pub(super) use self::axis::Axis;
use itertools::Itertools;

use self::caption::Remarks;
pub(super) use self::layout::{Layout, panel_of};
pub(super) use self::series::{Series, Sweep};
use super::draw::{Canvas, DOTS_PER_INCH, Figure, Titles};
use super::results::Results;
use crate::experiment::{CaptionLength, FigureKind, FigureSettings};

/// A figure with its caption, before it is given a size.
pub(super) struct Draft<'s> {
    /// With the full caption.
    pub figure: Figure,
    pub omissions: Vec<String>,
    /// A warning for each label that names nothing.
    pub idle_labels: Vec<String>,
    brief_caption: Option<String>,
    settings: &'s FigureSettings,
    is_over_time: bool,
}

impl<'s> Draft<'s> {
    /// The one that the manifest asks for.
    pub fn of(results: &'s Results) -> Self {
        Self::with(results, &results.manifest.figure)
    }

    /// The further figure that a sweep over two numeric axes gets.
    pub fn heat_map_of(results: &Results) -> Option<Figure> {
        heat_map::by_default(results).map(|settings| Draft::with(results, &settings).figure)
    }

    fn with(all: &Results, settings: &'s FigureSettings) -> Self {
        let mut remarks = Remarks::default();
        let chosen = Some(&settings.conditions).filter(|it| !it.is_empty()).map(|it| all.select(it));
        let chosen = chosen.and_then(|it| {
            it.map_err(|reason| remarks.omissions.push(format!("All points are shown, since {reason}."))).ok()
        });
        let results = chosen.as_ref().unwrap_or(all);
        let is_over_time = over_time::is_wanted(settings, &Vec::from_iter(&all.summaries));
        let mut panels = match settings.kind.unwrap_or_default() {
            _ if is_over_time => over_time::draft(results, settings, &mut remarks),
            FigureKind::Line => Layout::of(results).draft(&mut remarks),
            FigureKind::Cdf => cdf::draft(results, settings, &mut remarks),
            FigureKind::Heatmap => heat_map::draft(results, settings, &mut remarks),
        };
        let idle_labels = wishes::apply(settings, &mut panels, &mut remarks.omissions);
        if results.manifest.finished.is_none() {
            remarks.omissions.push("The sweep has not finished.".into());
        }
        let brief_caption = (settings.caption == Some(CaptionLength::Brief))
            .then(|| caption::brief(results, &panels, &remarks));
        let caption = ([caption::method(results)].into_iter().chain(caption::schemes(results)))
            .chain(remarks.notes)
            .chain(remarks.details)
            .chain(caption::reading_notes(&panels))
            .chain(caption::saturation(results.summaries.iter()))
            .chain(remarks.omissions.clone())
            .chain(caption::assumptions(results))
            .join(" ");
        let kind = if results.manifest.capacity_ceiling.is_some() { ": capacity" } else { "" };
        let title = settings.title.clone().unwrap_or(format!("{}{kind}", results.manifest.name));
        let figure = Figure { titles: Titles { title, caption }, panels };
        Self { figure, omissions: remarks.omissions, idle_labels, brief_caption, settings, is_over_time }
    }

    pub fn draw(&self) -> Canvas {
        let mut figure = self.figure.clone();
        if let Some(brief) = &self.brief_caption {
            figure.titles.caption.clone_from(brief);
        }
        if self.settings.bare {
            figure.titles = Titles::default();
            // A single panel's heading is a title too, unless it says more than its axis.
            if let [only] = &mut figure.panels[..]
                && (only.y.title.starts_with(only.title.trim_end_matches(over_time::IN_TITLE))
                    || self.settings.y_label.is_some() && only.heat.is_none())
            {
                only.title.clear();
            }
        }
        if self.is_over_time && figure.panels.len() > 1 && self.settings.y_label.is_none() {
            // A low panel has no room for a title along its axis.
            figure.panels.iter_mut().for_each(|panel| panel.title = std::mem::take(&mut panel.y.title));
        }
        match self.settings.width.map(|width| width.as_inches() * DOTS_PER_INCH) {
            width if self.is_over_time => figure.draw_stacked(width),
            Some(width) => figure.draw_at(width),
            None => figure.draw(),
        }
    }
}
