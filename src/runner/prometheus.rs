//! `--prometheus`: serves the current second of a live run.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use itertools::Itertools;
use oxhttp::Server;
use oxhttp::model::{Body, Method, Response, StatusCode, header};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use crate::engine::live::Glance;
use crate::experiment::BadInput;
use crate::measure::{DatedSecond, Second};

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Prometheus keeps its connection between two scrapes, which by default are a minute apart.
const LONGEST_IDLE: Duration = Duration::from_secs(130);
const MOST_CONNECTIONS: usize = 32;

/// It serves until the process ends.
pub(crate) struct Exporter(Arc<Mutex<Registry>>);

impl Exporter {
    pub fn serve(address: SocketAddr) -> Result<Self, BadInput> {
        let shown = Arc::new(Mutex::new(Registry::default()));
        let served = Arc::clone(&shown);
        let server = Server::new(move |request| {
            let mut page = String::new();
            let response = if request.method() == Method::GET && request.uri().path() == "/metrics" {
                _ = text::encode(&mut page, &served.lock().unwrap_or_else(PoisonError::into_inner));
                Response::builder().header(header::CONTENT_TYPE, CONTENT_TYPE)
            } else {
                page += "The figures are at /metrics.\n";
                Response::builder().status(StatusCode::NOT_FOUND)
            };
            response.body(Body::from(page)).expect("the headers are valid")
        });
        let server =
            server.with_global_timeout(LONGEST_IDLE).with_max_concurrent_connections(MOST_CONNECTIONS);
        server.bind(address).spawn().map_err(|error| refusal(address, &error))?;
        Ok(Self(shown))
    }

    /// `labels` name the run.
    pub(super) fn show(&self, labels: Vec<(String, String)>, glance: &Glance) {
        self.replace(figures(labels, glance));
    }

    /// Between two runs there is no current second.
    pub(super) fn clear(&self) {
        self.replace(Registry::default());
    }

    fn replace(&self, figures: Registry) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = figures;
    }
}

fn refusal(address: SocketAddr, error: &io::Error) -> BadInput {
    let reason = match error.kind() {
        ErrorKind::AddrInUse => "that port is in use; choose another".into(),
        ErrorKind::AddrNotAvailable => {
            "this machine has no such address; give one of its own, or only a port".into()
        }
        _ => format!("cannot listen there: {error}"),
    };
    BadInput(format!("--prometheus {address}: {reason}"))
}

fn figures(labels: Vec<(String, String)>, glance: &Glance) -> Registry {
    let Glance { moment: DatedSecond { start, phase, second }, delivered, missed, awaited } = glance;
    let plain = |key: String| key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let labels = labels.into_iter().map(|(key, value)| (plain(key), value)).unique_by(|it| it.0.clone());
    let mut all =
        Registry::with_prefix_and_labels("peerbench", labels.map(|(key, value)| (key.into(), value.into())));

    let place = [
        ("second", Some(start.since_start().as_secs_f64())),
        ("online", second.counts.map(|it| it.online.into())),
    ];
    // The current second's misses are not known yet.
    let measured =
        Second::COLUMNS.iter().filter(|it| !it.0.starts_with("missed")).map(|it| (it.0, it.1(second)));
    for (name, value) in place.into_iter().chain(measured).filter_map(|it| Some((it.0, it.1?))) {
        all.register(
            name,
            format!("The column {name} of timeline.csv, in the current second"),
            ConstGauge::new(value),
        );
    }
    for (name, value) in &second.metrics {
        all.sub_registry_with_prefix("scraped").register(
            name,
            "Reported by the server itself",
            ConstGauge::new(*value),
        );
    }
    all.register("deliveries", "The deliveries of this run so far", ConstCounter::new(*delivered));
    all.register(
        "missed_so_far",
        "The deliveries of this run that have not come within the drain",
        ConstGauge::new(*missed as f64),
    );
    all.register(
        "awaited",
        "The deliveries that have not come yet, and still have time",
        ConstGauge::new(*awaited as f64),
    );
    if !phase.is_empty() {
        // A label of its own, so that a new phase does not break every series in two.
        let named = all.sub_registry_with_label(("phase".into(), phase.clone().into()));
        named.register("phase", "The current stage and faults", ConstGauge::new(1.0));
    }
    all
}
