//! From one page after another to a value for each second.

use std::collections::BTreeMap;

use super::page::{Kind, Labels, Page, Series};
use crate::keys;
use crate::measure::LARGEST_METRIC;
use crate::units::Time;

/// By label set: a counter's value and 0, or a distribution's count and sum.
type Totals = BTreeMap<Labels, [f64; 2]>;

struct Followed {
    column: String,
    wanted: Series,
    /// On the last page, and when that was read.
    before: Option<(Time, Totals)>,
}

pub(crate) struct Readings(Vec<Followed>);

impl Readings {
    pub(super) fn of(all: impl Iterator<Item = (String, Series)>) -> Self {
        Self(all.map(|(column, wanted)| Followed { column, wanted, before: None }).collect())
    }

    /// Each column, with its value since the last page, or why it has none.
    pub fn take(&mut self, now: Time, page: &str) -> Vec<(String, Result<f64, String>)> {
        let page = Page::of(page);
        let fits =
            |value: f64| (value.abs() <= LARGEST_METRIC).then_some(value).ok_or("it is too large".into());
        self.0.iter_mut().map(|it| (it.column.clone(), it.take(now, &page).and_then(fits))).collect()
    }

    /// The same where a page could not be read. What is counted until the next belongs to no one second.
    pub fn lose(&mut self, reason: &str) -> Vec<(String, Result<f64, String>)> {
        self.0.iter_mut().for_each(|it| it.before = None);
        self.0.iter().map(|it| (it.column.clone(), Err(reason.into()))).collect()
    }
}

impl Followed {
    fn take(&mut self, now: Time, page: &Page<'_>) -> Result<f64, String> {
        let (name, kind) = (&self.wanted.name, page.kind_of(&self.wanted.name));
        let values = |end: &str| page.values(&format!("{name}{end}"), &self.wanted.labels).into_iter();
        let totals: Totals = match kind {
            Kind::Gauge => values("").map(|(labels, value)| (labels, [value, 0.0])).collect(),
            // OpenMetrics declares a counter without this end.
            Kind::Counter => {
                values("_total").chain(values("")).map(|(labels, it)| (labels, [it, 0.0])).collect()
            }
            Kind::Distribution => {
                let sums = BTreeMap::from_iter(values("_sum"));
                values("_count")
                    .filter_map(|(labels, it)| Some((labels.clone(), [it, *sums.get(&labels)?])))
                    .collect()
            }
        };
        let before = self.before.take();
        let (_, totals) = self.before.insert((now, totals));
        if totals.is_empty() {
            return Err(match page.names().any(|it| it == name) {
                true => format!("the page has no number for {name} with such labels"),
                false => format!("the page has no {name}{}", keys::hint(name, page.names())),
            });
        }
        match (kind, before) {
            (Kind::Gauge, _) => Ok(totals.values().map(|it| it[0]).sum()),
            (_, None) => Err("it was never read in two seconds in a row".into()),
            (Kind::Counter, Some((then, before))) => {
                Ok(gain(&before, totals)[0] / (now - then).as_secs_f64())
            }
            (Kind::Distribution, Some((_, before))) => match gain(&before, totals) {
                [count, sum] if count > 0.0 => Ok(sum / count),
                _ => Err("the server observed nothing for it".into()),
            },
        }
    }
}

/// A series that is new, or has fallen, has begun at zero since: the server was restarted.
fn gain(before: &Totals, now: &Totals) -> [f64; 2] {
    now.iter().fold([0.0; 2], |all, (labels, now)| {
        let before = before.get(labels).filter(|before| before[0] <= now[0]).unwrap_or(&[0.0; 2]);
        [0, 1].map(|part| all[part] + (now[part] - before[part]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Span;

    /// The pages come 2 s apart, and an empty one could not be read.
    fn read(wanted: &str, pages: &[&str]) -> Vec<Result<f64, String>> {
        let mut readings = Readings::of([(String::new(), Series::parse(wanted).unwrap())].into_iter());
        let take = |(number, page): (u64, &&str)| match *page {
            "" => readings.lose("down").remove(0).1,
            page => readings.take(Time::START + Span::from_secs(2 * number), page).remove(0).1,
        };
        (0..).zip(pages).map(take).collect()
    }

    fn values(wanted: &str, pages: &[&str]) -> Vec<Option<f64>> {
        read(wanted, pages).into_iter().map(Result::ok).collect()
    }

    #[test]
    fn a_gauge_is_the_sum_of_its_label_sets_however_they_are_written() {
        let page = "# a comment\n\n# TYPE g gauge\r\ng{a=\"x y} \\\"\",b=\"1\",} 1 1700000000000\ng{a=\"z\",b=\"1\"}\t2e0\n\
            g{a=\"z\",b=\"2\"} 4 # {trace=\"a\"} 1\ng{a=\"n\"} NaN\ng{a=\"i\"} +Inf\ng_more 8\ng{ 16\n<html>";
        assert_eq!(
            ["g", "g{b=\"1\"}", "g{b=\"3\"}"].map(|it| values(it, &[page])[0]),
            [Some(7.0), Some(3.0), None]
        );
    }

    #[test]
    fn a_counter_is_a_rate_also_across_a_restart_and_is_empty_just_after_an_outage() {
        let pages = ["c_total 100", "c_total 110", "c_total 4", "", "c_total 50", "c_total 50"];
        assert_eq!(values("c_total", &pages), [None, Some(5.0), Some(2.0), None, None, Some(0.0)]);
        let pages = [
            "# TYPE c counter\nc_total{a=\"1\"} 10",
            "# TYPE c counter\nc_total{a=\"1\"} 12\nc_total{a=\"2\"} 6",
        ];
        assert_eq!(values("c", &pages), [None, Some(4.0)]);
    }

    #[test]
    fn a_histogram_or_a_summary_is_the_mean_of_what_was_new() {
        for kind in ["histogram", "summary"] {
            let pages = [(10, 100), (14, 112), (14, 112), (2, 1)].map(|(count, sum)| {
                format!("# TYPE h {kind}\nh{{quantile=\"0.5\"}} 9\nh_sum {sum}\nh_count {count}")
            });
            let pages = pages.each_ref().map(String::as_str);
            assert_eq!(values("h", &pages), [None, Some(3.0), None, Some(0.5)]);
            assert_eq!(values("h_count", &pages), [None, Some(2.0), Some(0.0), Some(1.0)]);
        }
    }

    #[test]
    fn a_metric_without_a_value_says_why() {
        let reasons = read("tick_second", &["tick_seconds 1", "tick_second 1e300", ""]);
        let reasons = Vec::from_iter(reasons.into_iter().map(Result::unwrap_err));
        assert!(reasons[0].starts_with("the page has no tick_second") && reasons[0].contains("tick_seconds"));
        assert_eq!(reasons[1..], ["it is too large", "down"]);
    }
}
