//! Which design comes out ahead in a sweep.

use crate::measure::{Status, ci95_half_width};

use crate::report::figures::{Layout, Series};
use crate::report::naming::{in_words, name_by};
use crate::report::results::Summary;
use crate::words::listed;

/// Means that are closer than this share are not told apart.
const LEAST_LEAD: f64 = 0.02;

/// Whether a column chooses a design, and not the world in which it is tried.
fn is_design(column: &str) -> bool {
    ["scheme", "schemes", "programs", "targets"].contains(&column.split('.').next().unwrap_or_default())
}

fn is_in_doubt(point: &Summary) -> bool {
    point.status != Status::Ok && !point.status.is_saturated()
}

fn mean(point: &Summary) -> f64 {
    point.number("mean_ms").unwrap_or(f64::INFINITY)
}

/// Rivals meet the same world in each repeat, so the noise is that of their differences.
fn is_told_apart(faster: &Summary, slower: &Summary) -> bool {
    let leads: Vec<f64> = slower
        .shared_runs(faster)
        .filter_map(|[a, b]| Some(a.number("mean_ms")? - b.number("mean_ms")?))
        .collect();
    let noise = ci95_half_width(&leads).unwrap_or(0.0);
    mean(slower) - mean(faster) > noise.max(mean(faster) * LEAST_LEAD)
}

/// Who is fastest, in the last world in which there is a choice.
pub(super) fn contest(Layout { axis, sweep, .. }: &Layout) -> Option<String> {
    let (designs, mut worlds): (Vec<&str>, Vec<&str>) =
        axis.series_columns.iter().map(String::as_str).partition(|column| is_design(column));
    if !axis.names_the_scheme() {
        worlds.insert(0, &axis.column);
    }
    let mut all: Vec<(f64, &Summary)> = sweep.series.iter().flat_map(|it| it.points.clone()).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let rivals_of = |point: &Summary| -> Vec<&Summary> {
        let is_rival = |other: &&Summary| worlds.iter().all(|it| other.field(it) == point.field(it));
        all.iter().map(|(_, other)| *other).filter(is_rival).collect()
    };
    let has_choice = |rivals: &Vec<&Summary>| rivals.iter().filter(|it| it.status == Status::Ok).count() > 1;
    let rivals = all.iter().rev().map(|(_, point)| rivals_of(point)).find(has_choice)?;
    let mut field: Vec<&Summary> = rivals.iter().copied().filter(|it| it.status == Status::Ok).collect();
    field.sort_by(|a, b| mean(a).total_cmp(&mean(b)));
    let winner = field[0];

    let world = listed(worlds.iter().map(|column| in_words(column, &winner.field(column))));
    let beyond = || all.iter().filter(|(x, _)| Some(*x) > axis.place(winner)).map(|(_, point)| *point);
    let is_last_to_keep_up =
        axis.is_ordered && beyond().any(|it| it.status.is_saturated()) && !beyond().any(is_in_doubt);
    let setting = match (world.is_empty(), rivals.iter().copied().any(is_in_doubt)) {
        (true, true) => "Of the points that can be trusted".into(),
        (true, false) => "Of those that kept up".into(),
        (false, true) => format!("At {world}, of the points that can be trusted"),
        (false, false) if is_last_to_keep_up => format!("At {world}, beyond which no two keep up"),
        (false, false) => format!("At {world}"),
    };

    let name = |point: &&Summary| match axis.column.as_str() {
        "" => axis.describe(point),
        _ => name_by(point, designs.iter().copied()),
    };
    let tied = field.iter().take_while(|point| !is_told_apart(winner, point)).count();
    let named = &field[..tied.max(2)];
    let outcome = if tied == 1 {
        format!(
            "{} is the fastest, with a mean delay of {} against {} for {}",
            name(&winner),
            winner.delay(),
            named[1].delay(),
            name(&named[1])
        )
    } else {
        format!(
            "{} are the fastest and cannot be told apart, at {}",
            listed(named.iter().map(name)),
            listed(named.iter().map(|point| point.delay()))
        )
    };
    let traffic: Vec<_> = named.iter().map(|point| point.traffic()).collect();
    let traffic = traffic
        .chunk_by(|a, b| a.1 == b.1)
        .map(|alike| format!("{} {}", listed(alike.iter().map(|it| &it.0)), alike[0].1));
    Some(format!("{setting}, {outcome}. They cost the server {}.", listed(traffic)))
}

/// The one series that keeps up where all the others have saturated.
pub(super) fn survivor(Layout { axis, sweep, .. }: &Layout) -> Option<String> {
    let all =
        sweep.series.iter().flat_map(|series| series.points.iter().map(move |(x, it)| (series, *x, *it)));
    let (winner, place, point) =
        all.filter(|it| it.2.status == Status::Ok).max_by(|a, b| a.1.total_cmp(&b.1))?;
    // Only more peers are sure to saturate what fewer did. More bandwidth may well not.
    let tells = |x: f64| x == place || x < place && axis.column == "peers";
    let has_given_up = |series: &&Series| {
        series.points.iter().rfind(|(x, _)| tells(*x)).is_some_and(|(_, point)| point.status.is_saturated())
    };
    let others = sweep.series.iter().filter(has_given_up).count();
    let is_alone = others > 0 && others + 1 == sweep.series.len() && sweep.references.is_empty();
    (axis.is_ordered && is_alone).then(|| {
        format!(
            "Only {} keeps up at {}, with a mean delay of {}.",
            winner.label,
            axis.describe(point),
            point.delay()
        )
    })
}
