//! comparison.csv, with a row for each point, and differences.csv, with a row for each point and column.

use itertools::Itertools;

use super::Comparison;
use super::judgement::Judgement;
use super::pair::Pair;
use crate::report::columns::{self, Field};
use crate::report::tables::{Table, varied_columns};

/// The terminal leaves these to the file.
const FURTHER: [&str; 6] =
    ["p99_ms", "missed_pct", "server_datagrams_per_s", "repeats", "events", "expected"];
const OF_DIFFERENCE: [&str; 7] =
    ["column", "a", "b", "difference_pct", "paired_difference", "paired_ci95", "change"];

impl Comparison<'_> {
    pub(super) fn further_columns(&self) -> Vec<&str> {
        let judged = self.judged_columns().into_iter().filter(|it| *it != "mean_ms");
        FURTHER.into_iter().chain(self.metrics()).chain(judged).unique().collect()
    }

    pub(super) fn all_columns(&self) -> Vec<&str> {
        columns::names().map(|name| -> &str { name }).chain(self.metrics()).collect()
    }

    fn point_columns(&self) -> Vec<&str> {
        varied_columns(&self.sides[0].results).into_iter().chain(self.keys.iter().copied()).unique().collect()
    }

    /// The worst of the limits on these columns.
    fn verdict(&self, pair: &Pair, applies: impl Fn(&str) -> bool) -> Field {
        let verdicts =
            self.limits.iter().filter(|it| applies(&it.column)).map(|it| it.judge(pair, self.allowances));
        verdicts.max_by_key(Judgement::outcome).map_or(Field::Empty, Field::text)
    }

    pub(super) fn by_point(&self, further: &[&str]) -> Table {
        let names = self.point_columns();
        let sided = |name: &&str| [format!("{name}_a"), format!("{name}_b")];
        let mut header: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        header.extend(["status", "mean_ms"].iter().flat_map(sided));
        header.extend(["difference_pct", "difference_ci95_pct", "change", "same_workload"].map(String::from));
        header.extend(self.is_gate().then(|| "verdict".into()));
        header.extend(further.iter().flat_map(sided));
        let row = |pair: &Pair| {
            let sided =
                |name: &&str| pair.points.map(|point| point.map_or(Field::Empty, |it| it.field(name)));
            let mean = pair.steady_difference("mean_ms");
            let mut row: Vec<Field> = names.iter().map(|name| pair.label(name)).collect();
            row.extend(["status", "mean_ms"].iter().flat_map(sided));
            row.extend([
                Field::measured(mean.as_ref().map(|it| it.rise_pct())),
                Field::measured(mean.as_ref().and_then(|it| it.paired?.ci95_pct())),
                mean.map_or(Field::Empty, |it| Field::text(it.significance())),
                pair.same_workload()
                    .map_or(Field::Empty, |same| Field::text(if same { "yes" } else { "no" })),
            ]);
            row.extend(self.is_gate().then(|| self.verdict(pair, |_| true)));
            row.extend(further.iter().flat_map(sided));
            row
        };
        Table { rows: self.pairs.iter().map(row).collect(), header }
    }

    pub(super) fn by_column(&self, columns: &[&str]) -> Table {
        let names = self.point_columns();
        let header = names.iter().copied().chain(OF_DIFFERENCE).chain(self.is_gate().then_some("verdict"));
        let row = |(pair, column): (&Pair, &str)| {
            let (difference, verdict) = (pair.difference(column), self.verdict(pair, |it| it == column));
            let steady = difference.as_ref().filter(|_| !pair.has_bound_in(column));
            let paired = steady.and_then(|it| it.paired);
            let numbers = [
                difference.as_ref().map_or_else(|| pair.points[0]?.number(column), |it| Some(it.a)),
                difference.as_ref().map_or_else(|| pair.points[1]?.number(column), |it| Some(it.b)),
                steady.map(|it| it.rise_pct()),
                paired.map(|it| it.mean),
                paired.map(|it| it.ci95),
            ];
            let has_something = difference.is_some() || verdict != Field::Empty;
            let fields = (names.iter().map(|name| pair.label(name)).chain([Field::text(column)]))
                .chain(numbers.map(Field::measured))
                .chain([steady.map_or(Field::Empty, |it| Field::text(it.significance()))])
                .chain(self.is_gate().then_some(verdict));
            has_something.then(|| fields.collect())
        };
        let cases = self.pairs.iter().flat_map(|pair| columns.iter().map(move |column| (pair, *column)));
        Table { header: header.map(String::from).collect(), rows: cases.filter_map(row).collect() }
    }
}
