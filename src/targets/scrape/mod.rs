//! A server's own Prometheus metrics: which to read, and what each page of them says of the second before it.

mod page;
mod readings;
mod url;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::page::Series;
pub(crate) use self::readings::{Pages, Readings};
use self::url::Url;
use crate::invalid::Invalid;
use crate::measure::{MAX_METRICS, TIMELINE_KEYS, objection_to_metric};

/// The key `targets.NAME.scrape`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scrape {
    pub url: Url,
    /// Each a name, and perhaps labels that narrow it.
    metrics: Vec<String>,
}

impl Scrape {
    pub fn validate(&self, key: &str, instances: usize) -> Result<(), Invalid> {
        self.url.validate(instances).map_err(|cure| Invalid::new(format!("{key}.url"), cure))?;
        let refuse = |reason: String| Err(Invalid::new(format!("{key}.metrics"), reason));
        if !(1..=MAX_METRICS).contains(&self.metrics.len()) {
            return refuse(format!("name from 1 to {MAX_METRICS} metrics, as in [\"tick_seconds\"]"));
        }
        for text in &self.metrics {
            let Some(wanted) = Series::parse(text) else {
                return refuse(format!(
                    "{text:?} is no metric; give its name, or that with labels, as in 'tick_seconds{{zone=\"north\"}}'"
                ));
            };
            if let Some(objection) = objection_to_metric(&column_of(&wanted)) {
                return refuse(format!("{text:?} cannot be the column {}: {objection}", column_of(&wanted)));
            }
        }
        let twice = self.columns().duplicates().next();
        twice.map_or(Ok(()), |column| refuse(format!("two of them would be the column {column}; drop one")))
    }

    fn wanted(&self) -> impl Iterator<Item = Series> {
        self.metrics.iter().filter_map(|text| Series::parse(text))
    }

    pub fn columns(&self) -> impl Iterator<Item = String> {
        self.wanted().map(|wanted| column_of(&wanted))
    }

    pub fn readings(&self) -> Readings {
        Readings::of(self.wanted().map(|wanted| (column_of(&wanted), wanted)))
    }
}

/// Its name and its labels' values. It gets a prefix where peerbench has that column itself.
fn column_of(wanted: &Series) -> String {
    let text = [&wanted.name].into_iter().chain(wanted.labels.values()).join("_").to_ascii_lowercase();
    let name = text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let is_free = objection_to_metric(&name).is_none() && !TIMELINE_KEYS.contains(&name.as_str());
    if is_free { name } else { format!("scraped_{name}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrape(metrics: &[&str]) -> Scrape {
        Scrape {
            url: Url("http://{host}/".into()),
            metrics: metrics.iter().map(|it| it.to_string()).collect(),
        }
    }

    #[test]
    fn a_column_is_a_plain_name_that_peerbench_does_not_have() {
        let names = ["tick_seconds", "Game:Ticks", "heap{area=\"Old Gen\"}", "online", "p99_ms"];
        assert_eq!(
            Vec::from_iter(scrape(&names).columns()),
            ["tick_seconds", "game_ticks", "heap_old_gen", "scraped_online", "scraped_p99_ms"]
        );
    }

    #[test]
    fn a_bad_name_is_refused_by_its_key() {
        let long = "a".repeat(65);
        let refused: [&[&str]; 6] = [&[], &["a b"], &["a{b}"], &["a 1\nb"], &["a:b", "a_b"], &[&long]];
        for metrics in refused {
            assert_eq!(
                scrape(metrics).validate("scrape", 1).unwrap_err().key,
                "scrape.metrics",
                "{metrics:?}"
            );
        }
    }
}
