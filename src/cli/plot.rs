//! `peerbench plot`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use toml::{Table, Value};

use super::folders::{FileOptions, read_and_warn};
use super::output;
use crate::experiment::{BadInput, FigureSettings};
use crate::invalid::Invalid;
use crate::keys;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  peerbench plot results/fig4 -o fig4.pdf --y mean_ms --width 8.5cm --bare --label 'aop=Areas of Propagation'
  peerbench plot results/fig4 -o cdf.svg --kind cdf --where peers=100
  peerbench plot results/outage -o course.png --x time --y online,p99_ms,missed_pct
  peerbench plot results/grid -o map.png --kind heatmap --x peers --series network.loss_pct --y p99_ms

What is not given comes from the experiment's [figure], which takes the same keys.";

/// The keys of `[figure]` that say nothing of what is drawn, and so hold for another kind too.
const OF_ANY_FIGURE: [&str; 5] = ["where", "width", "bare", "caption", "labels"];

/// Draws one figure from a result folder's stored runs
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("output", |arg| arg.help("A .png, .svg or .pdf file")))]
pub(super) struct Plot {
    #[command(flatten)]
    file: FileOptions,
    #[command(flatten)]
    figure: FigureOptions,
}

/// They are read as the keys of `[figure]` are.
#[derive(Args, Serialize)]
struct FigureOptions {
    /// [default: line]
    #[arg(long, value_parser = ["line", "cdf", "heatmap"])]
    kind: Option<String>,
    /// The swept key or measured column along the bottom, or time
    #[arg(long, value_name = "KEY")]
    x: Option<String>,
    /// A measured column, with a panel of its own: a line's height, a cell's colour, or the delays of a CDF
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    y: Option<Vec<String>>,
    /// The swept key that tells the lines apart, or a heat map's rows
    #[arg(long, value_name = "KEY")]
    series: Option<String>,
    /// Draws only the points with this value, or with one of several, as in scheme=aop,server
    #[arg(long, value_name = "KEY=VALUE")]
    r#where: Option<Vec<String>>,
    /// On paper, in cm, mm, in or pt. The type is 7 pt or more at any width [default: 7 to 8.5cm a panel]
    #[arg(long)]
    width: Option<String>,
    /// Leaves out the title and the caption
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    bare: bool,
    /// [default: the experiment's name]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// A brief one has only the method and the assumptions [default: full]
    #[arg(long, value_parser = ["full", "brief"])]
    caption: Option<String>,
    /// The title of the horizontal axis
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    x_label: Option<String>,
    /// The title of the vertical axis
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    y_label: Option<String>,
    /// What to call a scheme, a series, or a column's panel
    #[arg(long = "label", value_name = "NAME=TEXT")]
    labels: Option<Vec<String>>,
    /// The ends of the horizontal axis, in its unit
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true)]
    x_range: Option<String>,
    /// The ends of the vertical axis, or of a heat map's colours
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true)]
    y_range: Option<String>,
    /// [default: by the values]
    #[arg(long, value_parser = ["linear", "log"])]
    x_scale: Option<String>,
    /// [default: by the values]
    #[arg(long, value_parser = ["linear", "log"])]
    y_scale: Option<String>,
    /// Whether the axis of a delay holds the saturated points too, or lets their lines leave it [default: shown]
    #[arg(long, value_parser = ["shown", "off-chart"])]
    saturated: Option<String>,
}

impl FigureOptions {
    /// The stored figure with these options, and without what they make wrong.
    fn over(&self, stored: &FigureSettings) -> Result<FigureSettings, Invalid> {
        let [mut figure, given] =
            [Table::try_from(stored), Table::try_from(self)].map(|table| table.expect("they are TOML"));
        let is_other = |key: &str, default: Option<Value>| {
            given.get(key).is_some_and(|value| Some(value) != figure.get(key).or(default.as_ref()))
        };
        let is_other_kind = is_other("kind", Some("line".into()));
        let mut other_axes: Vec<&str> = ["x", "y"].into_iter().filter(|axis| is_other(axis, None)).collect();
        other_axes.retain(|axis| *axis != "y" || !self.chooses_among_panels_of(stored));
        let fits = |x: &str| stored.y.iter().flatten().all(|y| report::goes_with(x, y));
        other_axes.extend(self.x.as_deref().filter(|x| !fits(x)).map(|_| "y"));
        let single_values = self.r#where.iter().flatten().filter(|it| !it.contains(','));
        let fixed = single_values.filter_map(|it| it.split('=').next());
        let taken: Vec<&str> = fixed.chain(self.x.as_deref()).chain(self.series.as_deref()).collect();
        // A title is about the columns that were named with it.
        let keeps_title = stored.y.is_none() || !(is_other_kind || other_axes.contains(&"y"));
        figure.retain(|key, value| {
            if key == "title" {
                return keeps_title;
            }
            let is_of_other_axis = other_axes.iter().any(|axis| key.starts_with(axis));
            let is_taken = value.as_str().is_some_and(|name| taken.contains(&name));
            OF_ANY_FIGURE.contains(&key) || !(is_other_kind || is_of_other_axis || is_taken)
        });
        figure.extend(given);
        keys::deserialize("figure", figure.into())
    }

    /// Whether `y` names only stored columns, and begins with the same unit, so that its axis's keys still fit.
    fn chooses_among_panels_of(&self, stored: &FigureSettings) -> bool {
        self.y.as_ref().zip(stored.y.as_ref()).is_some_and(|(chosen, stored)| {
            let unit = |columns: &[String]| columns.first().and_then(|name| report::unit_of(name));
            chosen.iter().all(|name| stored.contains(name))
                && unit(chosen).is_some_and(|it| Some(it) == unit(stored))
        })
    }
}

/// In the words of the command line.
fn refusal(Invalid { key, reason }: Invalid) -> BadInput {
    let option = key.replace("figure.", "--").replace('_', "-").replace("labels", "label");
    BadInput(format!("{option}: {}", reason.replace("figure.", "--")))
}

impl Plot {
    pub fn execute(self) -> Result<()> {
        let (file, format) = self.file.output_file(&["png", "svg", "pdf"])?;
        let mut results = read_and_warn(&self.file.folder, false)?;
        for (key, name) in [("figure.x", &self.figure.x), ("figure.series", &self.figure.series)] {
            if let Some(name) = name.as_ref().filter(|name| *name != FigureSettings::TIME) {
                report::check_varied(&results, name).map_err(|it| refusal(Invalid::new(key, it)))?;
            }
        }
        results.manifest.figure = self.figure.over(&results.manifest.figure).map_err(refusal)?;
        report::validate_figure(&results).map_err(refusal)?;
        let (bytes, warnings) = report::plot(&results, format, self.figure.labels.is_some())?;
        output::warn(warnings);
        file.write(&results.manifest, &bytes)
    }
}
