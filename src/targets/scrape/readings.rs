//! From one page after another to a value for each second.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::page::{INSTANCE, Kind, Page, Series, SeriesId};
use crate::keys;
use crate::measure::LARGEST_METRIC;
use crate::units::Time;

/// By series: a counter's value and 0, or a distribution's count and sum.
type Totals = BTreeMap<SeriesId, [f64; 2]>;

/// By the instance's number: its page, or why that could not be read.
pub(crate) type Pages<P> = BTreeMap<usize, Result<P, String>>;

/// Each column, with its value in one second, or why it has none.
type Values = Vec<(String, Result<f64, String>)>;

struct Followed {
    column: String,
    wanted: Series,
    /// On the last pages, and when those were read.
    before: Option<(Time, Totals)>,
    /// The seconds in which the pages had no series of it. Many servers show a counter only once it has counted.
    unborn: Vec<usize>,
}

pub(crate) struct Readings(Vec<Followed>);

impl Readings {
    pub(super) fn of(all: impl Iterator<Item = (String, Series)>) -> Self {
        Self(
            all.map(|(column, wanted)| Followed { column, wanted, before: None, unborn: Vec::new() })
                .collect(),
        )
    }

    /// Takes the pages from the end of a second, or with none from the window's start. It tells of that second, and perhaps
    /// anew of earlier ones.
    pub fn take(
        &mut self,
        ended: Option<usize>,
        now: Time,
        texts: &Pages<String>,
    ) -> BTreeMap<usize, Values> {
        let pages = Pages::from_iter(texts.iter().map(|(&instance, text)| {
            (instance, text.as_ref().map(|text| Page::of(instance, text)).map_err(String::clone))
        }));
        let fits =
            |value: f64| (value.abs() <= LARGEST_METRIC).then_some(value).ok_or("it is too large".into());
        let mut seconds = BTreeMap::<usize, Values>::new();
        for followed in &mut self.0 {
            let mut zeros = Vec::new();
            let value = followed.take(ended, now, &pages, &mut zeros).and_then(fits);
            for (second, value) in zeros.into_iter().map(|it| (it, Ok(0.0))).chain(ended.zip(Some(value))) {
                seconds.entry(second).or_default().push((followed.column.clone(), value));
            }
        }
        seconds
    }
}

impl Followed {
    /// `zeros` gets the earlier seconds that turn out to have counted nothing.
    fn take(
        &mut self,
        ended: Option<usize>,
        now: Time,
        all: &Pages<Page<'_>>,
        zeros: &mut Vec<usize>,
    ) -> Result<f64, String> {
        let (before, Series { name, labels }) = (self.before.take(), &self.wanted);
        let (pages, failures): (Vec<_>, Vec<_>) = all.values().map(Result::as_ref).partition_result();
        let kind = pages
            .iter()
            .map(|page| page.kind_of(name))
            .max()
            .filter(|_| !labels.contains_key("quantile"))
            .unwrap_or(Kind::Gauge);
        let values = |end: &str| {
            let name = format!("{name}{end}");
            Vec::from_iter(pages.iter().flat_map(|page| page.values(&name, labels))).into_iter()
        };
        let totals: Totals = match kind {
            Kind::Gauge => values("").map(|(id, value)| (id, [value, 0.0])).collect(),
            // OpenMetrics declares a counter without this end.
            Kind::Counter => values("_total").chain(values("")).map(|(id, it)| (id, [it, 0.0])).collect(),
            Kind::Distribution => {
                let sums = BTreeMap::from_iter(values("_sum"));
                values("_count").filter_map(|(id, it)| Some((id.clone(), [it, *sums.get(&id)?]))).collect()
            }
        };
        // A sum that lacks a page would be too low, and what is counted meanwhile belongs to no one second.
        if let Some(&failure) =
            failures.first().filter(|_| totals.is_empty() || !labels.contains_key(INSTANCE))
        {
            return Err(failure.clone());
        }
        let (_, totals) = self.before.insert((now, totals));
        if totals.is_empty() && !pages.iter().any(|page| page.has_unused_counter(name)) {
            self.unborn.extend(ended.filter(|_| before.is_some()));
            let names = || pages.iter().flat_map(|page| page.names());
            return Err(match names().any(|it| it == name) {
                true => format!("the page has no number for {name} with such labels"),
                false => format!("the page has no {name}{}", keys::hint(name, names())),
            });
        }
        zeros.extend(self.unborn.drain(..).filter(|_| kind == Kind::Counter));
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
    now.iter().fold([0.0; 2], |all, (id, now)| {
        let before = before.get(id).filter(|before| before[0] <= now[0]).unwrap_or(&[0.0; 2]);
        [0, 1].map(|part| all[part] + (now[part] - before[part]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Span;

    /// The rounds come 2 s apart. In each, `|` parts the instances' pages, and an empty one could not be read.
    fn read(wanted: &str, rounds: &[&str]) -> Vec<Result<f64, String>> {
        let mut readings = Readings::of([(String::new(), Series::parse(wanted).unwrap())].into_iter());
        let page = |text: &str| if text.is_empty() { Err("down".into()) } else { Ok(text.to_owned()) };
        let mut seconds = BTreeMap::new();
        for (number, round) in rounds.iter().enumerate() {
            let (now, pages) =
                (Time::START + Span::from_secs(2) * number as u64, (1..).zip(round.split('|').map(page)));
            seconds.extend(readings.take(Some(number), now, &pages.collect()));
        }
        seconds.into_values().map(|mut values| values.remove(0).1).collect()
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
            assert_eq!(values("h{quantile=\"0.5\"}", &pages), [Some(9.0); 4]);
            assert_eq!(values("h_count", &pages), [None, Some(2.0), Some(0.0), Some(1.0)]);
        }
    }

    #[test]
    fn instances_add_up_and_one_that_is_down_empties_only_what_needs_it() {
        let rounds = ["g 1|g 2|other 9", "|g 3|g 4"];
        assert_eq!(values("g", &rounds), [Some(3.0), None]);
        assert_eq!(values("g{instance=\"2\"}", &rounds), [Some(2.0), Some(3.0)]);
        assert_eq!(values("g{instance=\"4\"}", &rounds), [None, None]);
        let rounds = ["c_total 0|c_total 10", "c_total 0|", "c_total 0|c_total 30", "|c_total 32"];
        assert_eq!(values("c_total{instance=\"2\"}", &rounds), [None, None, None, Some(1.0)]);
        // The second has begun again, which its sum with the first would hide.
        assert_eq!(values("c_total", &["c_total 0|c_total 10", "c_total 20|c_total 2"]), [None, Some(11.0)]);
        let page = |count, sum| format!("# TYPE h histogram\nh_sum {sum}\nh_count {count}");
        let rounds = [format!("{}|{0}", page(0, 0)), format!("{}|{}", page(3, 3), page(1, 9))];
        assert_eq!(values("h", &rounds.each_ref().map(String::as_str)), [None, Some(3.0)]);
    }

    #[test]
    fn a_counter_is_zero_until_its_first_series_and_a_gauge_is_unknown() {
        let pages = |name| {
            [
                "a 1".into(),
                "a 1".into(),
                String::new(),
                "a 1".into(),
                "a 1".into(),
                format!("{name}{{why=\"x\"}} 6"),
            ]
        };
        let of = |name| values(name, &pages(name).each_ref().map(String::as_str));
        assert_eq!(of("c_total"), [None, Some(0.0), None, None, Some(0.0), Some(3.0)]);
        assert_eq!(of("g"), [None, None, None, None, None, Some(6.0)]);
        assert_eq!(values("c", &["# TYPE c counter"; 2]), [None, Some(0.0)]);
        // A label that no series ever has may be misspelt.
        assert_eq!(values("c{why=\"y\"}", &["# TYPE c counter\nc_total{why=\"x\"} 1"; 2]), [None, None]);
    }

    #[test]
    fn a_series_keeps_an_instance_of_its_own() {
        let page = "g{instance=\"1\"} 1\ng{instance=\"2\"} 2\ng{instance=\"a:1\"} 4";
        let wanted = ["g", "g{instance=\"1\"}", "g{instance=\"2\"}", "g{instance=\"a:1\"}"];
        assert_eq!(wanted.map(|it| values(it, &[page])[0]), [7.0, 1.0, 2.0, 4.0].map(Some));
        assert_eq!(values("g", &[&format!("{page}|{page}")]), [Some(14.0)]);
        assert_eq!(values(wanted[1], &["g{instance=\"0\"} 1|g{instance=\"1\"} 2"]), [Some(2.0)]);
    }

    #[test]
    fn a_metric_without_a_value_says_why() {
        let reasons = read("tick_second", &["tick_seconds 1", "tick_second 1e300", ""]);
        let reasons = Vec::from_iter(reasons.into_iter().map(Result::unwrap_err));
        assert!(reasons[0].starts_with("the page has no tick_second") && reasons[0].contains("tick_seconds"));
        assert_eq!(reasons[1..], ["it is too large", "down"]);
    }
}
