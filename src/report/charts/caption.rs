//! What a reader must be told about how the figures came about, from the stored settings.

use itertools::Itertools;
use serde_json::{Value, json};

use super::schedule;
use crate::measure::{Fact, Receivers};
use crate::report::claims::calibration;
use crate::report::columns::{self, Field};
use crate::report::draw::{Flag, Panel};
use crate::report::naming::{MODEL, Setting, WORKLOAD, name_of, typeset};
use crate::report::results::{Results, Summary};
use crate::report::wording;
use crate::words::{counted, listed, percentage};
use crate::workload::{EventSettings, WorldSettings};

/// What goes into a caption besides the method and the assumptions.
#[derive(Default)]
pub(super) struct Remarks {
    pub notes: Vec<String>,
    /// Those that a brief caption leaves to the report.
    pub details: Vec<String>,
    /// Where the figure is not as it was asked for. A bare one has no caption, so `plot` warns of these.
    pub omissions: Vec<String>,
}

/// More would crowd out the rest of a caption.
const MOST_REASONS: usize = 3;

/// Values that do not read well in their key's phrase.
const IDIOMS: &[(&str, &str, &str)] = &[
    ("events.placement", "in-aoi", "events within the sender's AoI"),
    ("events.placement", "at-sender", "events at their sender"),
    ("positions.share", "true", "each peer shown those in its AoI"),
    ("movement.model", "waypoint", "random waypoint movement"),
    ("movement.model", "hotspots", "movement with hotspots"),
];

/// Whether another setting keeps this one from playing a part.
fn is_overruled(point: &Summary, key: &str) -> bool {
    let is_given = |other| point.point.setting(other).is_some();
    let model = point.field("movement.model").to_string();
    match key {
        // Tracks come and go, and some may begin after the run.
        "peers" => model == "trace",
        "world.size" => is_given("world.peers_per_km2"),
        "network.delay" => is_given("network.latency_matrix") || point.is_of_measuring_node(),
        "network.uplink" | "network.downlink" | "network.nat" if classes(point).next().is_some() => {
            classes(point).all(|class| !class[key.trim_start_matches("network.")].is_null())
        }
        "network.loss_burst" => point.number("network.loss_pct") == Some(0.0),
        "network.burst_bytes" => {
            !is_given("network.classes") && point.field("network.uplink") == Field::text("unlimited")
        }
        "network.keepalive"
        | "network.nat"
        | "server.cost_per_datagram"
        | "server.cost_per_kilobyte"
        | "server.uplink" => point.is_target(),
        "movement.turn_rate" => point.number("world.aoi_angle").is_none_or(|angle| angle >= 360.0),
        "movement.speed" => ["static", "trace"].contains(&model.as_str()),
        "movement.hotspots.share_pct" | "movement.hotspots.radius" | "movement.hotspots.speed" => {
            model != "hotspots"
        }
        "movement.trace.file" => model != "trace",
        _ => false,
    }
}

/// The value that a column has at every point.
fn shared(results: &Results, column: &str) -> Option<Field> {
    let value = results.summaries.iter().map(|point| point.field(column)).all_equal_value().ok()?;
    Some(value).filter(|value| *value != Field::Empty)
}

fn classes(point: &Summary) -> impl Iterator<Item = &Value> {
    point.point.setting("network.classes").and_then(Value::as_array).into_iter().flatten()
}

/// The words for each of a class's own keys.
const CLASS_KEYS: [(&str, &str); 7] = [
    ("uplink", "{} up"),
    ("downlink", "{} down"),
    ("nat", "NAT {}"),
    ("delay", "{} more delay"),
    ("jitter", "± {}"),
    ("loss_pct", "{}% loss"),
    ("loss_burst", "in spells of {}"),
];

/// Such as `uplinks of 256 kbit/s (90%) and 5 Mbit/s (10%)`, or `the classes wired (75%) and wifi (25%: 2% loss)`.
fn classes_in_words(point: &Summary) -> String {
    let text = |class: &Value, key: &str| {
        class.get(key).filter(|it| !it.is_null()).map(|it| typeset(&Field::of_setting(Some(it))))
    };
    let share = |class: &Value| text(class, "share_pct").unwrap_or_default();
    let own = |class: &Value| -> Vec<String> {
        CLASS_KEYS.iter().filter_map(|(key, words)| Some(words.replace("{}", &text(class, key)?))).collect()
    };
    let as_uplink = |class: &Value| {
        let uplink =
            text(class, "uplink").filter(|_| own(class).len() == 1 && text(class, "name").is_none())?;
        Some(format!("{uplink} ({}%)", share(class)))
    };
    if let Some(uplinks) = classes(point).map(as_uplink).collect::<Option<Vec<_>>>() {
        return format!("uplinks of {}", listed(uplinks));
    }
    let in_full = |(class, number): (&Value, usize)| {
        let (name, own) =
            (class["name"].as_str().map_or(number.to_string(), String::from), own(class).join(", "));
        format!("{name} ({}%{}{own})", share(class), if own.is_empty() { "" } else { ": " })
    };
    format!("the classes {}", listed(classes(point).zip(1..).map(in_full)))
}

/// A list's entries, or a table's weights.
fn setting_in_words(point: &Summary, key: &str, value: &Field) -> String {
    let entry = |value: &Value| Field::of_setting(Some(value));
    match point.point.setting(key) {
        Some(Value::Array(entries)) => listed(entries.iter().map(entry)),
        Some(Value::Object(weights)) if weights.len() == 1 => listed(weights.keys()),
        Some(Value::Object(weights)) => {
            format!("{} as {}", listed(weights.keys()), weights.values().map(entry).join(" : "))
        }
        _ => typeset(value),
    }
}

/// A setting that all points share, in words.
struct Phrase {
    words: String,
    is_calibrated: bool,
}

fn phrases<'t>(results: &Results, table: impl IntoIterator<Item = &'t Setting>) -> Vec<Phrase> {
    let phrase = |&Setting { key, words, idle, .. }: &Setting| {
        let value = shared(results, key).filter(|value| !idle.contains(&value.to_string().as_str()))?;
        let point =
            results.summaries.iter().find(|point| point.pooled.is_some() && !is_overruled(point, key))?;
        if key == "network.classes" {
            return Some(Phrase { words: classes_in_words(point), is_calibrated: false });
        }
        let text = setting_in_words(point, key, &value);
        let idiom = IDIOMS.iter().find(|idiom| (idiom.0, idiom.1) == (key, &text));
        let words = idiom.map_or_else(|| words.replace("{}", &text), |idiom| idiom.2.into());
        Some(Phrase { words, is_calibrated: is_calibrated(results, key) })
    };
    table.into_iter().filter_map(phrase).collect()
}

fn is_calibrated(results: &Results, key: &str) -> bool {
    shared(results, key).is_some_and(|value| calibration(results, key, &value.to_string()).is_some())
}

/// The length of a run decides a saturated point's delay, so it too can be fitted to a paper.
fn calibrated_duration(results: &Results) -> Option<Phrase> {
    let words = format!("runs of {}", typeset(&shared(results, "duration")?));
    is_calibrated(results, "duration").then_some(Phrase { words, is_calibrated: true })
}

fn model(results: &Results) -> Vec<Phrase> {
    phrases(results, MODEL).into_iter().chain(calibrated_duration(results)).collect()
}

/// Such as `Assumed: a, b.`, unless there is nothing to list.
fn sentence(kind: &str, parts: impl IntoIterator<Item = String>) -> Option<String> {
    Some(parts.into_iter().join(", ")).filter(|it| !it.is_empty()).map(|parts| format!("{kind}: {parts}."))
}

/// What to say of the assumptions that were fitted to a paper, if there are any.
pub(in crate::report) fn calibration_remark(results: &Results) -> Option<&'static str> {
    MODEL.iter().find_map(|Setting { key, .. }| calibration(results, key, &shared(results, key)?.to_string()))
}

pub(in crate::report) fn measuring_node_only(results: &Results) -> bool {
    results.summaries.iter().any(Summary::is_of_measuring_node)
}

/// The engine and the repeats.
pub(in crate::report) fn method(results: &Results) -> String {
    let engine = match (results.manifest.engine.as_str(), &results.manifest.cluster) {
        ("sim", _) => "Simulated",
        (_, None) if results.has_targets() => "Real servers and bots on one machine",
        (_, Some(_)) if results.has_targets() => "Real servers and bots on a cluster",
        (_, None) => "Real processes over UDP on one machine",
        (_, Some(_)) => "Real processes over UDP on a cluster",
    };
    let runs = match results.summaries.iter().map(|point| point.runs.len()).minmax().into_option() {
        None => return format!("{engine}; no run has finished."),
        Some((_, 1)) => "one run a point".into(),
        Some((least, most)) if least == most => format!("{most} runs a point"),
        Some((least, most)) => format!("{least} to {most} runs a point"),
    };
    let timed = |key, words: &str| shared(results, key).map(|span| words.replace("{}", &typeset(&span)));
    let window = [timed("duration", ", of {}"), timed("warmup", " after {} of warm-up")];
    let scope = if measuring_node_only(results) {
        " No delay was emulated, so delays and routes are those at the measuring node alone."
    } else {
        ""
    };
    let window: String = window.into_iter().flatten().collect();
    format!("{engine}; {runs}{window}{}.{scope}", schedule::extent(results))
}

/// What the names of the schemes stand for.
pub(in crate::report) fn schemes(results: &Results) -> Option<String> {
    let is_run = |name| results.summaries.iter().any(|point| point.field("scheme") == Field::text(name));
    let run = results.manifest.schemes.iter().filter(|(name, title)| is_run(name) && !title.is_empty());
    // Beside a real server, a scheme could pass for one.
    let mark = if results.has_targets() { " (a model)" } else { "" };
    let meanings = listed(run.map(|(name, meaning)| format!("{name} is {meaning}{mark}")));
    (!meanings.is_empty()).then(|| format!("Here {meanings}."))
}

/// The settings that all points share, a sentence for each kind.
pub(in crate::report) fn assumptions(results: &Results) -> Vec<String> {
    let marked = |it: Phrase| it.words + if it.is_calibrated { " (calibrated)" } else { "" };
    let kinds = [("Workload", phrases(results, WORKLOAD)), ("Assumed", model(results))];
    kinds
        .into_iter()
        .filter_map(|(kind, parts)| sentence(kind, parts.into_iter().map(marked)))
        .chain(schedule::sentences(results))
        .chain(calibration_remark(results).map(String::from))
        .collect()
}

/// The method and the assumptions, and whatever the figure would mislead without. It names only those sizes of the
/// world and its events that are not the defaults.
pub(super) fn brief(results: &Results, panels: &[Panel], remarks: &Remarks) -> String {
    let defaults = json!({ "world": WorldSettings::default(), "events": EventSettings::default() });
    let is_default = |key: &str| {
        let default = defaults.pointer(&format!("/{}", key.replace('.', "/")));
        default.is_some() && shared(results, key) == Some(Field::of_setting(default))
    };
    let workload = phrases(results, WORKLOAD.iter().filter(|it| !is_default(it.key)));
    let (fitted, assumed): (Vec<_>, Vec<_>) = model(results).into_iter().partition(|it| it.is_calibrated);
    let kinds = [("Workload", workload), ("Assumed", assumed), ("Fitted to the paper's overloads", fitted)];
    let has_bars = panels.iter().flat_map(Panel::dots).any(|dot| dot.interval.is_some());
    [method(results)]
        .into_iter()
        .chain(has_bars.then(|| "Bars are 95% confidence intervals.".into()))
        .chain(
            kinds
                .into_iter()
                .filter_map(|(kind, parts)| sentence(kind, parts.into_iter().map(|it| it.words))),
        )
        .chain(schedule::sentences(results))
        .chain(remarks.notes.iter().chain(&remarks.omissions).cloned())
        .join(" ")
}

pub(super) fn has_modelled_server(results: &Results) -> bool {
    results.summaries.iter().any(|point| point.positive("server_busy_pct").is_some())
}

/// Else a server that saturates at a fifth of a core would be a riddle.
pub(super) fn cpu_beside_model(results: &Results, shown: &[&str]) -> Option<String> {
    (shown.contains(&"server_cpu_pct") && has_modelled_server(results))
        .then(|| "The server's modelled time sets its limit, and is not in its measured CPU.".into())
}

/// One node of a thin world sees few updates.
pub(super) fn fewest_samples(results: &Results, shown: &[&str]) -> Option<String> {
    let mut columns = shown.iter().filter_map(|name| columns::find(name));
    columns.find(|column| column.delay_of == Some(Receivers::MeasuringNode))?;
    let counts =
        results.summaries.iter().filter_map(|point| Some((point.positive("measuring_samples")?, point)));
    let (count, point) = counts.min_by(|a, b| a.0.total_cmp(&b.0))?;
    let samples = counted(count, "delivery", "deliveries");
    Some(format!("The measuring node's thinnest point, {}, rests on {samples}.", name_of(point)))
}

/// A delay is of what arrived, so a curve alone can flatter a scheme that drops.
pub(super) fn misses(results: &Results) -> Option<String> {
    let (share, worst) = results.most_missed().filter(|(share, _)| *share > 0.0)?;
    Some(format!(
        "Delays are of what arrived: of the points that kept up, {} misses most, {}.",
        name_of(worst),
        percentage(share)
    ))
}

/// What gave a point its status.
pub(in crate::report) fn reason(point: &Summary) -> Option<String> {
    let cause = wording::fact(point.assessment.cause()?);
    Some(format!("{} has the status {}: {}.", name_of(point), point.status(), cause.trim_end_matches('.')))
}

/// Why the saturated points' delays are lower bounds. A server that sheds its load need not have a growing delay.
pub(in crate::report) fn saturation<'r>(points: impl Iterator<Item = &'r Summary>) -> Option<String> {
    let grows = |point: &&Summary| match point.assessment.cause() {
        Some(Fact::Overload(overload)) => overload.passing().is_none(),
        cause => matches!(cause, Some(Fact::Growth(_))),
    };
    let (growing, others): (Vec<_>, Vec<_>) = points.filter(|it| it.status().is_saturated()).partition(grows);
    if others.is_empty() {
        let growth = "A saturated point has no steady delay: its queue grows for as long as the overload lasts, and what is still in it at the end counts as missed.";
        return (!growing.is_empty()).then(|| growth.into());
    }
    let reasons = others.into_iter().chain(growing).filter_map(reason).take(MOST_REASONS).join(" ");
    Some(format!(
        "A saturated point's delays are lower bounds, since they leave out what never arrived. {reasons}"
    ))
}

/// A line that lies on another could pass for missing.
fn equal_lines(panels: &[Panel]) -> Option<String> {
    let mut groups = Vec::new();
    for panel in panels {
        for labels in panel.equal_lines() {
            let which = match labels.len() {
                count if count == panel.lines.len() => "all".into(),
                count @ 4.. => count.to_string(),
                _ => listed(labels),
            };
            groups.push(format!("{which} in “{}”", panel.title));
        }
    }
    (!groups.is_empty()).then(|| format!("Some lines lie on each other: {}.", groups.join("; ")))
}

/// How to read the marks that these panels have.
pub(in crate::report) fn reading_notes(panels: &[Panel]) -> impl Iterator<Item = String> {
    let mut dots = panels.iter().flat_map(Panel::dots);
    let has = |flag: Flag| panels.iter().flat_map(Panel::flags).any(|it| it == flag);
    let notes = [
        (
            dots.any(|dot| dot.interval.is_some()),
            "Bars, where wider than the marker, are 95% confidence intervals over the runs.",
        ),
        (
            has(Flag::Lossy),
            "A lossy point loses updates or peers that the modelled network does not explain.",
        ),
        (has(Flag::Crashed), "At a crashed point the server ended, and all later updates count as missed."),
        (
            has(Flag::HarnessLimited),
            "At a harness-limited point the machine running the test, not what is tested, added delay or lost datagrams.",
        ),
        (has(Flag::CutOff), "A cell that is cut off was not run, since its series had already saturated."),
        (
            has(Flag::OffChart),
            "Where a line leaves the chart, the label gives its first value beyond; the table has them all.",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).chain(equal_lines(panels))
}
