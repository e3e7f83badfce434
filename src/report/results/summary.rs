//! One point: its runs, and the columns that follow from them together.

use std::borrow::Cow;
use std::sync::OnceLock;

use itertools::Itertools;
use serde_json::Value;

use crate::measure::{
    Assessment, Column, Fact, HORIZON, Measurements, Phase, Second, Settling, Statistic, Status,
    ci95_half_width,
};
use crate::report::columns::{self, BACK_TO_NORMAL, Field};
use crate::report::phase_info::PhaseInfo;
use crate::report::wording;
use crate::store::{PointInfo, Record};
use crate::units::Span;
use crate::words::{percentage, rounded};

/// With fewer, a 99th percentile rests on under ten deliveries, and a mean on the luck of one world.
pub(in crate::report) const FEWEST_DELIVERIES: f64 = 1000.0;

/// A world has objects where any of these is above 0.
const OBJECT_KEYS: [&str; 3] = ["objects.count", "objects.update_rate", "objects.trade_rate"];

/// The key behind the column `in_aop_pct`. Every other point column is named by its dotted key.
const IN_AOP_KEY: &str = "events.in_aop_pct";

/// Between a phase's name and a column's, as in `hold: p99_ms`.
pub(in crate::report) const IN_PHASE: &str = ": ";
/// What a reader is shown for an empty `back_to_normal_s`.
pub(in crate::report) const NEVER: &str = "never";

/// The name of the column that shows this key.
pub(crate) fn column_of_key(key: &str) -> &str {
    if key == IN_AOP_KEY { "in_aop_pct" } else { key }
}

#[derive(Clone)]
pub(crate) struct Run {
    pub record: Record,
    fields: Vec<Field>,
}

impl Run {
    pub(super) fn new(record: Record) -> Self {
        let fields = record.measurements.as_ref().map(|measured| columns::fields(measured, record.wall));
        Self { record, fields: fields.unwrap_or_default() }
    }

    /// As if it had measured only the phase at this place.
    fn in_phase(&self, place: usize) -> Self {
        let whole = &self.record;
        Self::new(Record {
            experiment_sha256: None,
            point: whole.point.clone(),
            failure: whole.failure.clone(),
            measurements: whole.measurements.as_ref().and_then(|it| Some(it.of_phase(it.phases.get(place)?))),
            seconds: Vec::new(),
            ..*whole
        })
    }

    pub(in crate::report) fn number(&self, column: &str) -> Option<f64> {
        measured_field(&self.fields, self.record.measurements.as_ref(), column)?.number()
    }

    /// The seconds of the measured window. Past it only the slowest deliveries are left.
    pub(in crate::report) fn window(&self) -> &[Second] {
        let seconds = &self.record.seconds;
        &seconds[..seconds.iter().take_while(|second| second.is_in_window()).count()]
    }
}

/// A point, or one phase of it, from its repeats' merged histograms.
#[derive(Clone)]
pub(crate) struct Summary {
    pub point: PointInfo,
    /// By repeat.
    pub runs: Vec<Run>,
    /// Of the runs that finished.
    pub pooled: Option<Measurements>,
    pub assessment: Assessment,
    pub(in crate::report) fields: Vec<Field>,
    /// How many of the first runs are in `pooled`.
    pub(super) runs_pooled: usize,
    /// `None` for a whole point.
    pub(in crate::report) phase: Option<PhaseInfo>,
    phases: OnceLock<Vec<Summary>>,
}

/// A column's value, and what else it may truly be.
#[derive(Clone, Copy)]
pub(in crate::report) struct Reading {
    pub value: f64,
    /// Where the harness can have moved it.
    pub without_harness: Option<f64>,
    /// Where the hosts' clocks are too uncertain for it.
    pub clock_error: f64,
    /// Had the unfinished deliveries taken no time, and the longest.
    pub with_unfinished: Option<[f64; 2]>,
}

impl Reading {
    pub fn own(self) -> f64 {
        self.without_harness.unwrap_or(self.value)
    }
}

impl Summary {
    pub(in crate::report) fn new(point: PointInfo) -> Self {
        Self {
            point,
            runs: Vec::new(),
            pooled: None,
            assessment: Assessment::of([], None),
            fields: Vec::new(),
            runs_pooled: 0,
            phase: None,
            phases: OnceLock::new(),
        }
    }

    pub fn status(&self) -> Status {
        self.assessment.status
    }

    pub(super) fn place_of(&self, repeat: u32) -> Result<usize, usize> {
        self.runs.binary_search_by_key(&repeat, |run| run.record.repeat)
    }

    /// Adds a run, in place of an earlier attempt at it.
    pub(super) fn add(&mut self, run: Run) {
        let (Ok(place) | Err(place)) =
            self.place_of(run.record.repeat).inspect(|&place| _ = self.runs.remove(place));
        // Most points of a large sweep have one.
        self.runs.reserve_exact(usize::from(self.runs.is_empty()));
        self.runs.insert(place, run);
        if place < self.runs_pooled {
            (self.pooled, self.runs_pooled) = (None, 0);
        }
    }

    /// Repeats are pooled in their order, whenever they come.
    pub(super) fn pool(&mut self) {
        let unpooled = &self.runs[std::mem::replace(&mut self.runs_pooled, self.runs.len())..];
        for measured in unpooled.iter().filter_map(|run| run.record.measurements.as_ref()) {
            match &mut self.pooled {
                Some(pooled) => pooled.merge(measured),
                None => self.pooled = Some(measured.clone()),
            }
        }
        let wall = self.runs.iter().fold(Span::ZERO, |sum, run| sum + run.record.wall);
        self.phases.take();
        self.assessment = Assessment::of(self.failures(), self.pooled.as_ref());
        self.fields = self.pooled.as_ref().map(|pooled| columns::fields(pooled, wall)).unwrap_or_default();
    }

    /// Its stages and faults in order of their starts, each judged on its own.
    pub(in crate::report) fn phases(&self) -> &[Self] {
        let summary = |(place, Phase { name, during, kind, chosen_peers, .. }): (usize, &Phase)| {
            let info = PhaseInfo {
                name: name.clone(),
                during: during.clone(),
                kind: *kind,
                chosen_peers: *chosen_peers,
            };
            let runs = self.runs.iter().map(|run| run.in_phase(place)).collect();
            let mut part = Self { runs, phase: Some(info), ..Self::new(self.point.clone()) };
            part.pool();
            part
        };
        self.phases.get_or_init(|| {
            let phases = self.pooled.iter().flat_map(|pooled| pooled.phases.iter().enumerate());
            phases.sorted_by_key(|(_, phase)| phase.during.start).map(summary).collect()
        })
    }

    pub(in crate::report) fn faults(&self) -> impl Iterator<Item = (&Self, &PhaseInfo)> {
        self.phases()
            .iter()
            .filter_map(|it| Some((it, it.phase.as_ref().filter(|info| info.kind.is_some())?)))
    }

    pub(in crate::report) fn phase_named(&self, name: &str) -> Option<&Self> {
        self.phases().iter().find(|it| it.phase.as_ref().is_some_and(|info| info.name == name))
    }

    /// The names of the stages and then the faults that its settings have, each with whether it is a fault.
    pub(in crate::report) fn planned_phases(&self) -> impl Iterator<Item = (String, bool)> {
        let stages =
            self.point.setting("load.stages").and_then(Value::as_array).into_iter().flatten().zip(1..);
        let stages = stages
            .map(|(stage, number)| stage["name"].as_str().map_or(format!("stage {number}"), String::from));
        let faults =
            self.point.setting("faults").and_then(Value::as_object).into_iter().flat_map(|it| it.keys());
        stages.map(|name| (name, false)).chain(faults.map(|name| (name.clone(), true)))
    }

    /// The summary and the column that a name such as `hold: p99_ms` stands for.
    pub(in crate::report) fn part<'n>(&self, name: &'n str) -> (&Self, &'n str) {
        let in_phase =
            name.split_once(IN_PHASE).and_then(|(phase, column)| Some((self.phase_named(phase)?, column)));
        in_phase.unwrap_or((self, name))
    }

    /// Whether this column is empty because the world never was as before a fault.
    pub(in crate::report) fn was_never(&self, column: &str) -> bool {
        let recovery = || self.pooled.as_ref()?.recovery.as_ref();
        column == BACK_TO_NORMAL && recovery().is_some_and(|it| it.back_to_normal.is_none())
    }

    /// A field for a reader, who would take an empty one for not measured.
    pub(in crate::report) fn shown(&self, name: &str) -> Field {
        if self.was_never(name) { Field::text(NEVER) } else { self.field(name) }
    }

    /// A setting that is a duration.
    pub(in crate::report) fn span(&self, key: &str) -> Option<Span> {
        self.point.setting(key)?.as_str()?.parse().ok()
    }

    /// The value of any column of summary.csv or phases.csv, or of any dotted key.
    pub fn field(&self, name: &str) -> Field {
        if let Some(field) = self.phase.as_ref().and_then(|info| info.field(name)) {
            return field;
        }
        match name {
            "note" if self.phase.is_some() => note(&self.assessment, wording::fact_of_phase),
            "repeats" => {
                Field::Number(self.runs.iter().filter(|run| run.record.measurements.is_some()).count() as f64)
            }
            _ => assessed_field(&self.assessment, name)
                .or_else(|| measured_field(&self.fields, self.pooled.as_ref(), name))
                .unwrap_or_else(|| match self.part(name) {
                    (phase, column) if column != name => phase.field(column),
                    _ => point_field(&self.point, name),
                }),
        }
    }

    /// One of the harness's columns, or one of this point's metrics.
    pub(in crate::report) fn column(&self, name: &str) -> Option<Column> {
        let own = || self.pooled.as_ref()?.metrics.0.iter().find(|tally| tally.metric.name == name);
        columns::find(name).cloned().or_else(|| Some(Column::of_metric(&own()?.metric)))
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.field(name).number()
    }

    pub(in crate::report) fn reading(&self, name: &str) -> Option<Reading> {
        let value = self.number(name)?;
        let mut reading = Reading { value, without_harness: None, clock_error: 0.0, with_unfinished: None };
        let Some((pooled, column)) = self.pooled.as_ref().zip(columns::find(name)) else {
            return Some(reading);
        };
        reading.without_harness = Field::measured(pooled.without_harness(column)).number();
        if column.delay_of.is_some() {
            let is_lossy = self.number("network.loss_pct") > Some(0.0);
            let supposing = |delay| {
                Field::measured(pooled.deliveries.if_unfinished_took(delay, is_lossy)?.value(name)).number()
            };
            reading.with_unfinished = supposing(Span::ZERO).zip(supposing(HORIZON)).map(<[f64; 2]>::from);
            reading.clock_error =
                self.number("clock_error_ms").filter(|_| pooled.has_uncertain_clocks()).unwrap_or(0.0);
        }
        Some(reading)
    }

    /// Whether its start still showed in its window.
    pub(in crate::report) fn settling(&self) -> Option<Settling> {
        let is_steady = self.status().kept_up() && self.phases().is_empty();
        Settling::of(self.runs.iter().map(Run::window)).filter(|_| is_steady)
    }

    /// Half the width of the 95% interval over the repeats, for a column that is a mean, a share or a rate.
    /// A pooled percentile or a total is no mean of the repeats' own.
    pub fn ci95(&self, name: &str) -> Option<f64> {
        self.column(name).filter(|column| column.statistic == Statistic::Mean)?;
        ci95_half_width(&self.runs.iter().filter_map(|run| run.number(name)).collect::<Vec<_>>())
    }

    /// Its value in a column, rounded.
    pub(in crate::report) fn figure(&self, column: &str) -> String {
        self.number(column).map(rounded).unwrap_or_default()
    }

    /// Its value in a column, if that is above 0.
    pub(in crate::report) fn positive(&self, column: &str) -> Option<f64> {
        self.number(column).filter(|value| *value > 0.0)
    }

    /// The columns that the sweep gives a value here.
    pub(in crate::report) fn assigned(&self) -> impl Iterator<Item = &str> {
        self.point.assigned.iter().map(|key| column_of_key(key))
    }

    pub(in crate::report) fn has_objects(&self) -> bool {
        OBJECT_KEYS.iter().any(|key| self.positive(key).is_some())
    }

    /// Whether some deliveries went via the server, and some did not.
    pub(in crate::report) fn mixes_routes(&self) -> bool {
        self.positive("via_server_pct").is_some_and(|share| share < 100.0)
    }

    /// Whether its delays and routes are those at the measuring node alone.
    pub(in crate::report) fn is_of_measuring_node(&self) -> bool {
        self.pooled.as_ref().is_some_and(|pooled| pooled.deliveries.measuring_node_only)
    }

    /// Whether it ran a real server.
    pub(in crate::report) fn is_target(&self) -> bool {
        self.point.setting("targets").is_some()
    }

    pub(in crate::report) fn is_live(&self) -> bool {
        self.pooled.as_ref().is_some_and(|pooled| pooled.health.is_some())
    }

    /// The server's traffic: a figure, and its unit. Older records have no bytes.
    pub(in crate::report) fn traffic(&self) -> (String, &'static str) {
        match self.number("server_out_mbps") {
            Some(_) => (self.figure("server_out_mbps"), "Mbit/s of egress"),
            None => (self.figure("server_datagrams_per_s"), "datagrams a second"),
        }
    }

    /// What must stand beside any praise of it, such as ` with 7% missed`. Empty where all arrived.
    pub(in crate::report) fn misses(&self) -> String {
        self.positive("missed_pct")
            .map_or(String::new(), |share| format!(" with {} missed", percentage(share)))
    }

    /// The mean delay in words, and the misses that are not in it. At a saturated point it is a lower bound.
    pub(in crate::report) fn delay(&self) -> String {
        self.delay_in("mean_ms")
    }

    /// The same for any mean of delays.
    pub(in crate::report) fn delay_in(&self, column: &str) -> String {
        let bound = if self.status().gave_out() { "at least " } else { "" };
        let mean =
            self.number(column).map_or("no delay".into(), |mean| format!("{bound}{} ms", rounded(mean)));
        mean + &self.misses()
    }

    /// The repeats that both points finished, each in the same world: ours, and then theirs.
    pub fn shared_runs<'r>(&'r self, other: &'r Self) -> impl Iterator<Item = [&'r Run; 2]> {
        self.runs.iter().filter_map(|ours| {
            let theirs = &other.runs[other.place_of(ours.record.repeat).ok()?];
            Some([ours, theirs]).filter(|both| both.iter().all(|run| run.record.measurements.is_some()))
        })
    }

    /// The point as it would be with only the repeats that the other has too.
    pub(in crate::report) fn over_repeats_of(&self, other: &Self) -> Cow<'_, Self> {
        if self.shared_runs(other).count() == self.runs.len() {
            return Cow::Borrowed(self);
        }
        let mut part = Self::new(self.point.clone());
        part.runs.extend(self.shared_runs(other).map(|[ours, _]| ours.clone()));
        part.pool();
        Cow::Owned(part)
    }

    fn failures(&self) -> Vec<String> {
        self.runs.iter().filter_map(|run| run.record.failure.clone()).dedup().collect()
    }

    /// The point in a few words, such as `aop, peers 250`.
    pub fn title(&self) -> String {
        title(&self.point)
    }
}

pub(crate) fn title(point: &PointInfo) -> String {
    let keys = point.assigned.iter().filter(|key| *key != "scheme").map(|key| column_of_key(key));
    let fields = keys.map(|name| (name, point_field(point, name))).filter(|it| it.1 != Field::Empty);
    let values = fields.map(|(name, field)| format!(", {name} {field}"));
    format!("{}{}", point_field(point, "scheme"), values.collect::<String>())
}

pub(in crate::report) fn point_field(point: &PointInfo, name: &str) -> Field {
    if column_of_key(name) != "in_aop_pct" {
        return Field::of_setting(point.setting(name));
    }
    // The share plays no part in the other placements.
    let applies = point.setting("events.placement").is_some_and(|placement| placement == "by-aop");
    Field::of_setting(
        point.setting(IN_AOP_KEY).filter(|_| applies || point.assigned.iter().any(|key| key == IN_AOP_KEY)),
    )
}

/// `fields` are those of the harness's own columns.
fn measured_field(fields: &[Field], measured: Option<&Measurements>, name: &str) -> Option<Field> {
    match columns::position(name) {
        Some(place) => Some(fields.get(place).cloned().unwrap_or_default()),
        None => Some(Field::measured(Some(measured?.metrics.value(name)?))),
    }
}

/// The columns that an assessment fills.
pub(in crate::report) fn assessed_field(assessment: &Assessment, name: &str) -> Option<Field> {
    match name {
        "status" => Some(Field::text(assessment.status)),
        "harness" => Some(assessment.harness.map_or(Field::Empty, Field::text)),
        "note" => Some(note(assessment, wording::fact)),
        _ => None,
    }
}

fn note(assessment: &Assessment, words: fn(&Fact) -> String) -> Field {
    Some(assessment.facts().map(words).join("; "))
        .filter(|it| !it.is_empty())
        .map_or(Field::Empty, Field::Text)
}
