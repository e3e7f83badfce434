//! Which design comes out ahead in a sweep.

use itertools::Itertools;

use super::series::MOST_SERIES;
use crate::measure::{Status, ci95_half_width};
use crate::report::charts::{Layout, Series};
use crate::report::naming::{in_words, is_design, name_by, name_of, unique};
use crate::report::results::{Results, Summary};
use crate::words::{listed, percentage, rounded};

/// Means that are closer than this share are not told apart.
const LEAST_LEAD: f64 = 0.02;
/// Nor are shares missed that lie within both this factor and so many percentage points.
const ALIKE_MISSES_FACTOR: f64 = 1.5;
const ALIKE_MISSES_POINTS: f64 = 1.0;

fn is_in_doubt(point: &Summary) -> bool {
    !point.status().is_a_result()
}

/// Rivals meet the same world in each repeat, so the noise is that of their differences.
fn is_told_apart(column: &str, better: &Summary, worse: &Summary) -> bool {
    let leads: Vec<f64> =
        worse.shared_runs(better).filter_map(|[a, b]| Some(a.number(column)? - b.number(column)?)).collect();
    let noise = ci95_half_width(&leads).unwrap_or(0.0);
    let [better, worse] = [better, worse].map(|point| point.number(column).unwrap_or_default());
    worse - better > noise.max(better * LEAST_LEAD)
}

/// Those with a value in the column, lowest first, and how many of them cannot be told from the first.
fn rank<'r>(field: &[&'r Summary], column: &str) -> Option<(Vec<&'r Summary>, usize)> {
    let valued = field.iter().filter_map(|point| Some((point.number(column)?, *point)));
    let ranked = valued.sorted_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point).collect_vec();
    let tied = ranked.iter().take_while(|point| !is_told_apart(column, ranked[0], point)).count();
    (ranked.len() > 1).then_some((ranked, tied))
}

/// What sets one column's winners apart.
struct Merit<'a> {
    column: &'a str,
    /// As in "is the fastest" and "with a mean delay of".
    best: &'a str,
    measure: &'a str,
    value: &'a dyn Fn(&Summary) -> String,
}

impl Merit<'_> {
    fn outcome(&self, field: &[&Summary], name: impl Fn(&Summary) -> String) -> Option<String> {
        let (Self { best, measure, value, .. }, (ranked, tied)) = (self, rank(field, self.column)?);
        let of = |point: &Summary| format!("{} for {}", value(point), name(point));
        let rest = match ranked[tied..] {
            [] => String::new(),
            [next] => format!(" against {}", of(next)),
            [next, .., last] => format!(" against {} and up to {}", of(next), of(last)),
        };
        let names = listed(ranked[..tied].iter().map(|point| name(point)));
        let values = listed(ranked[..tied].iter().map(|point| value(point)));
        Some(match tied {
            1 => format!("{names} is the {best}, with {measure} of {values}{rest}"),
            _ => format!("{names} are the {best} and cannot be told apart, at {values}{rest}"),
        })
    }
}

/// Such as `1.2% to 1.3%`, where several miss about as much, so that it tells nothing against any of them.
fn common_misses(field: &[&Summary]) -> Option<String> {
    let shares = field.iter().map(|point| point.number("missed_pct").unwrap_or(0.0));
    let (least, most) = shares.minmax().into_option()?;
    let limit = (least * ALIKE_MISSES_FACTOR).min(least + ALIKE_MISSES_POINTS);
    let is_common = field.len() > 1 && least > 0.0 && most <= limit;
    is_common.then(|| unique([least, most].map(percentage)).join(" to "))
}

/// What the point that misses most does, and whether its rivals do the same.
pub(super) fn misses(results: &Results, worst: &Summary) -> String {
    let world: Vec<&str> = worst.assigned().filter(|column| !is_design(column)).collect();
    let is_rival = |other: &&Summary| world.iter().all(|it| other.field(it) == worst.field(it));
    let Some(shares) = common_misses(&Vec::from_iter(results.kept_up().filter(is_rival))) else {
        return format!("{} misses {}% of its deliveries.", name_of(worst), worst.figure("missed_pct"));
    };
    let subject = match listed(world.iter().map(|column| in_words(column, &worst.field(column)))) {
        world if world.is_empty() => "Every".into(),
        world => format!("At {world}, every"),
    };
    format!("{subject} design that keeps up misses {shares} of its deliveries.")
}

/// What each costs in bytes, the cheapest for the server first.
fn costs(field: &[&Summary], name: impl Fn(&Summary) -> String) -> Option<String> {
    let (ranked, _) = rank(field, "server_out_mbps")?;
    let cost = |point: &&Summary| {
        let (egress, busiest) = (point.figure("server_out_mbps"), point.figure("uplink_max_kbps"));
        format!("{} {egress} Mbit/s and {busiest} kbit/s", name(point))
    };
    let costs = ranked.iter().take(MOST_SERIES).map(cost).join("; ");
    Some(format!("There, the cost in the server's egress and in the busiest peer's uplink is: {costs}."))
}

/// Why a scheme that relays less can yet cost the server more.
fn upkeep(field: &[&Summary], name: impl Fn(&Summary) -> String) -> Option<String> {
    let (ranked, _) = rank(field, "server_datagrams_per_s")?;
    let (dearest, relayed) = (ranked.last()?, |point: &Summary| point.number("via_server_pct"));
    let relay = ranked.iter().find(|point| relayed(point) > Some(50.0))?;
    let times = dearest.number("server_datagrams_per_s")? / relay.number("server_datagrams_per_s")?;
    let share = relayed(dearest).filter(|share| *share < 50.0 && times > 1.5)?;
    let reason = match dearest.positive("relayed_pct") {
        Some(relayed) => format!(
            "NAT forces {} of the datagrams between its peers through the server",
            percentage(relayed)
        ),
        None => format!(
            "only {} of its deliveries pass the server, so most of that is upkeep, such as telling the peers of each other",
            percentage(share)
        ),
    };
    Some(format!(
        "{} costs the server {} times as many datagrams as {} does: {reason}.",
        name(dearest),
        rounded(times),
        name(relay)
    ))
}

/// Who is fastest, freshest and cheapest, in the last world in which there is a choice.
pub(super) fn contest(Layout { results, gate, axis, sweep, .. }: &Layout) -> Option<Vec<String>> {
    let gate = Some(gate).filter(|gate| !gate.requirements.is_empty());
    let (mut designs, mut worlds): (Vec<&str>, Vec<&str>) =
        axis.series_columns.iter().map(String::as_str).partition(|column| is_design(column));
    // One who states requirements is choosing among all values of a design's key.
    if gate.is_some() && is_design(&axis.column) && !axis.names_the_scheme() {
        designs.insert(0, &axis.column);
    } else if !axis.names_the_scheme() {
        worlds.insert(0, &axis.column);
    }
    let competes = |point: &Summary| gate.map_or(point.status().kept_up(), |gate| gate.is_met_by(point));
    let all = sweep.placed().sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
    let rivals_of = |point: &Summary| -> Vec<&Summary> {
        let is_rival = |other: &&Summary| worlds.iter().all(|it| other.field(it) == point.field(it));
        all.iter().map(|(_, other)| *other).filter(is_rival).collect()
    };
    let has_choice = |rivals: &Vec<&Summary>| rivals.iter().filter(|it| competes(it)).count() > 1;
    let rivals = all.iter().rev().map(|(_, point)| rivals_of(point)).find(has_choice)?;
    let field: Vec<&Summary> = rivals.iter().copied().filter(|it| competes(it)).collect();
    let winner = field[0];

    let world = listed(worlds.iter().map(|column| in_words(column, &winner.field(column))));
    let beyond = || all.iter().filter(|(x, _)| Some(*x) > axis.place(winner)).map(|(_, point)| *point);
    let is_last_to_keep_up =
        axis.is_ordered && beyond().any(|it| it.status().gave_out()) && !beyond().any(is_in_doubt);
    let setting = match (world.is_empty(), rivals.iter().copied().any(is_in_doubt)) {
        (true, _) if gate.is_some() => "Of those that meet the requirements".into(),
        (false, _) if gate.is_some() => format!("At {world}, of those that meet the requirements"),
        (true, true) => "Of the points that can be trusted".into(),
        (true, false) => "Of those that kept up".into(),
        (false, true) => format!("At {world}, of the points that can be trusted"),
        (false, false) if is_last_to_keep_up => format!("At {world}, beyond which no two keep up"),
        (false, false) => format!("At {world}"),
    };

    let name = |point: &Summary| {
        let name = if axis.column.is_empty() {
            axis.describe(point)
        } else {
            name_by(point, designs.iter().copied())
        };
        if point.status() == Status::Lossy { format!("the lossy {name}") } else { name }
    };
    let (column, place) = results.main_delay();
    let common = common_misses(&field);
    let delay = |point: &Summary| match common {
        Some(_) => format!("{} ms", point.figure(column)),
        None => point.delay_in(column),
    };
    let age = |point: &Summary| {
        let unseen = point.positive("unseen_pct").map(|share| format!(" with {} unseen", percentage(share)));
        format!("{} ms{}", point.figure("age_mean_ms"), unseen.unwrap_or_default())
    };
    let egress = |point: &Summary| format!("{} Mbit/s", point.figure("server_out_mbps"));
    let cheapest = Merit {
        column: "server_out_mbps",
        best: "cheapest for the server",
        measure: "an egress",
        value: &egress,
    };
    let merits = [
        Merit { column, best: &format!("fastest{place}"), measure: "a mean delay", value: &delay },
        Merit { column: "age_mean_ms", best: "freshest", measure: "a mean age", value: &age },
    ];
    let outcomes =
        merits.iter().chain(gate.map(|_| &cheapest)).filter_map(|merit| merit.outcome(&field, name));
    let missed = common.as_ref().map(|shares| format!(", while each misses {shares}")).unwrap_or_default();
    let sentences = outcomes
        .zip([(&*setting, &*missed), ("There", ""), ("There", "")])
        .map(|(outcome, (setting, missed))| format!("{setting}, {outcome}{missed}."));
    Some(sentences.chain(costs(&field, name)).chain(upkeep(&field, name)).collect())
}

/// The one series that keeps up where all the others have saturated.
pub(super) fn survivor(Layout { results, axis, sweep, .. }: &Layout) -> Option<String> {
    let all =
        sweep.series.iter().flat_map(|series| series.points.iter().map(move |(x, it)| (series, *x, *it)));
    let (winner, place, point) =
        all.filter(|it| it.2.status().kept_up()).max_by(|a, b| a.1.total_cmp(&b.1))?;
    // Only more peers are sure to saturate what fewer did. More bandwidth may well not.
    let tells = |x: f64| x == place || x < place && axis.column == "peers";
    let has_given_up = |series: &&Series| {
        series.points.iter().rfind(|(x, _)| tells(*x)).is_some_and(|(_, point)| point.status().gave_out())
    };
    let others = sweep.series.iter().filter(has_given_up).count();
    let is_alone = others > 0 && others + 1 == sweep.series.len() && sweep.references.is_empty();
    (axis.is_ordered && is_alone).then(|| {
        format!(
            "Only {} keeps up at {}, with a mean delay{} of {}.",
            winner.label,
            axis.describe(point),
            results.main_delay().1,
            point.delay_in(results.main_delay().0)
        )
    })
}
