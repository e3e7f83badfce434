//! The metrics that a scheme or a real server reports of itself.

use serde::{Deserialize, Serialize};

use super::column::{Better, Column, Statistic, Unit, ratio};
use crate::ids::NodeId;
use crate::protocol::{Merge, Metric};
use crate::units::Time;
use crate::workload::Workload;

pub(crate) const MAX_METRICS: usize = 64;
/// No sum of such values overflows.
pub(crate) const LARGEST_METRIC: f64 = 1e100;

/// One metric's values, in a form that pools over repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct MetricTally {
    pub metric: Metric,
    pub sum: f64,
    pub count: u64,
    /// The largest value, or for [`Merge::Peak`] the largest second's sum.
    pub most: Option<f64>,
    /// For one that is scraped, why the first second without a value had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absence: Option<String>,
}

impl MetricTally {
    pub fn value(&self) -> Option<f64> {
        match self.metric.merge {
            Merge::Mean | Merge::Last => ratio(self.sum, self.count as f64),
            Merge::Sum => Some(self.sum).filter(|_| self.count > 0 || self.absence.is_none()),
            Merge::Max | Merge::Peak => self.most,
        }
    }

    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
        self.most = Some(self.most.map_or(value, |most| most.max(value)));
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Metrics(pub Vec<MetricTally>);

impl Metrics {
    pub fn value(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|tally| tally.metric.name == name)?.value()
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for theirs in &other.0 {
            let Some(ours) = self.0.iter_mut().find(|ours| ours.metric.name == theirs.metric.name) else {
                self.0.push(theirs.clone());
                continue;
            };
            ours.sum += theirs.sum;
            ours.count += theirs.count;
            ours.absence = ours.absence.take().or(theirs.absence.clone());
            ours.most = ours.most.into_iter().chain(theirs.most).reduce(f64::max);
        }
    }
}

impl Column {
    pub fn of_metric(Metric { name, merge, label, unit, .. }: &Metric) -> Self {
        let title = if label.is_empty() { name } else { label };
        let in_unit = if unit.is_empty() { String::new() } else { format!(" ({unit})") };
        let unit = match unit.as_str() {
            "%" => Unit::Percent,
            "ms" => Unit::Milliseconds,
            _ => Unit::Amount,
        };
        let statistic = match merge {
            Merge::Mean | Merge::Last => Statistic::Mean,
            Merge::Sum => Statistic::Total,
            Merge::Max | Merge::Peak => Statistic::Rank,
        };
        Self {
            name: name.clone().into(),
            label: format!("{title}, self-reported{in_unit}").into(),
            is_self_reported: true,
            ..Self::new("", "", unit, statistic).better(Better::Neither)
        }
    }
}

struct Series {
    tally: MetricTally,
    /// For [`Merge::Peak`] by second, and for [`Merge::Last`] by node.
    values: Vec<Option<f64>>,
}

impl Series {
    fn slot(&mut self, index: usize) -> &mut Option<f64> {
        self.values.resize(self.values.len().max(index + 1), None);
        &mut self.values[index]
    }
}

pub(super) struct MetricRecorder<'w> {
    workload: &'w Workload,
    series: Vec<Series>,
    objection: fn(&str) -> Option<String>,
    /// The first report that cannot be recorded, which fails the run.
    pub refusal: Option<(NodeId, String)>,
}

impl<'w> MetricRecorder<'w> {
    pub fn new(workload: &'w Workload, declared: Vec<Metric>, objection: fn(&str) -> Option<String>) -> Self {
        let mut recorder = Self { workload, series: Vec::new(), objection, refusal: None };
        for metric in declared {
            recorder.declare(metric);
        }
        recorder
    }

    fn declare(&mut self, metric: Metric) -> usize {
        self.series.push(Series {
            tally: MetricTally { metric, sum: 0.0, count: 0, most: None, absence: None },
            values: Vec::new(),
        });
        self.series.len() - 1
    }

    /// A metric that was not declared is a mean, unless there is an objection to its name.
    pub fn record(&mut self, now: Time, node: NodeId, name: &str, value: f64) {
        let known = self.series.iter().position(|series| series.tally.metric.name == name);
        let refusal = match known {
            _ if !(0.0..=LARGEST_METRIC).contains(&value.abs()) => {
                Some(format!("its value is {value:e}, and the limit is {LARGEST_METRIC:e}"))
            }
            Some(_) => None,
            None if self.series.len() == MAX_METRICS => {
                Some(format!("a scheme can have {MAX_METRICS} metrics"))
            }
            None => (self.objection)(name),
        };
        if let Some(reason) = refusal {
            self.refusal.get_or_insert((node, format!("reported the metric {name:?}, but {reason}")));
            return;
        }
        let place = known.unwrap_or_else(|| self.declare(Metric::new(name, Merge::Mean)));
        let (window, series) = (self.workload.window, &mut self.series[place]);
        match series.tally.metric.merge {
            Merge::Last if now < window.closes() => *series.slot(node.index()) = Some(value),
            _ if !window.contains(now) => {}
            Merge::Peak => {
                *series.slot((now - window.opens()).as_secs_f64() as usize).get_or_insert(0.0) += value
            }
            _ => series.tally.add(value),
        }
    }

    pub fn note_absence(&mut self, name: &str, reason: String) {
        if let Some(series) = self.series.iter_mut().find(|series| series.tally.metric.name == name) {
            series.tally.absence.get_or_insert(reason);
        }
    }

    pub fn finish(self) -> Metrics {
        let closes = self.workload.window.closes();
        let stays =
            |index| index == 0 || self.workload.peer(NodeId::from_index(index)).session.departure >= closes;
        let tally = |Series { mut tally, values }: Series| {
            for (index, value) in values.into_iter().enumerate() {
                if let Some(value) = value.filter(|_| tally.metric.merge == Merge::Peak || stays(index)) {
                    tally.add(value);
                }
            }
            tally
        };
        Metrics(self.series.into_iter().map(tally).collect())
    }
}
