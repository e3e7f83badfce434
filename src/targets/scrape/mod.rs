//! A server's own Prometheus metrics: which to read, and what each page of them says of the second before it.

mod page;
mod readings;

use std::net::SocketAddr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use self::page::Series;
pub(crate) use self::readings::Readings;
use crate::invalid::Invalid;
use crate::measure::{MAX_METRICS, TIMELINE_KEYS, objection_to_metric};

/// The key `targets.NAME.scrape`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scrape {
    url: String,
    /// Each a name, and perhaps labels that narrow it.
    metrics: Vec<String>,
}

impl Scrape {
    pub fn validate(&self, key: &str) -> Result<(), Invalid> {
        let url = self.url_at(([127, 0, 0, 1], 1).into());
        let is_plain = |url: Uri| {
            let has_port = |it: &str| url.port_u16().is_some() || Some(it) == url.host();
            url.scheme_str() == Some("http")
                && url.authority().is_some_and(|it| !it.as_str().contains('@') && has_port(it.as_str()))
        };
        if url.contains(['{', '}']) || !url.parse().is_ok_and(is_plain) {
            let cure = "give a plain HTTP address with no login, as in \"http://{host}:9100/metrics\"; only {host} and {port} are filled in";
            return Err(Invalid::new(format!("{key}.url"), cure));
        }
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

    pub fn url_at(&self, server: SocketAddr) -> String {
        let host = if server.is_ipv6() { format!("[{}]", server.ip()) } else { server.ip().to_string() };
        self.url.replace("{host}", &host).replace("{port}", &server.port().to_string())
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

    fn scrape(url: &str, metrics: &[&str]) -> Scrape {
        Scrape { url: url.into(), metrics: metrics.iter().map(|it| it.to_string()).collect() }
    }

    #[test]
    fn a_column_is_a_plain_name_that_peerbench_does_not_have() {
        let names = ["tick_seconds", "Game:Ticks", "heap{area=\"Old Gen\"}", "online", "p99_ms"];
        assert_eq!(
            Vec::from_iter(scrape("", &names).columns()),
            ["tick_seconds", "game_ticks", "heap_old_gen", "scraped_online", "scraped_p99_ms"]
        );
    }

    #[test]
    fn a_bad_address_or_name_is_refused_by_its_key() {
        let refused_key = |url, metrics| scrape(url, metrics).validate("scrape").err().map(|it| it.key);
        for url in ["http://{host}:{port}/metrics", "http://localhost/m?a=b", "http://[::1]:9100"] {
            assert_eq!(refused_key(url, &["a"]), None, "{url}");
        }
        for url in [
            "",
            "{host}:9100",
            "https://{host}/",
            "http://me:pw@{host}/",
            "http://{host}/{user}",
            "http://{host}:99999/",
        ] {
            assert_eq!(refused_key(url, &["a"]).as_deref(), Some("scrape.url"), "{url}");
        }
        let long = "a".repeat(65);
        let refused: [&[&str]; 6] = [&[], &["a b"], &["a{b}"], &["a 1\nb"], &["a:b", "a_b"], &[&long]];
        for metrics in refused {
            assert_eq!(
                refused_key("http://{host}/", metrics).as_deref(),
                Some("scrape.metrics"),
                "{metrics:?}"
            );
        }
    }

    #[test]
    fn an_ipv6_host_gets_its_brackets() {
        assert_eq!(
            scrape("http://{host}:{port}/", &[]).url_at("[::1]:7".parse().unwrap()),
            "http://[::1]:7/"
        );
    }
}
