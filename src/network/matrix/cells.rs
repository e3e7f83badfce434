//! What every form of a matrix is read with.

use rustc_hash::FxHashMap;

use super::settings::MatrixSettings;
use crate::input::{Numbers, Reading, Row, Unreadable, lookalikes};
use crate::units::Span;
use crate::words::counted;

/// A run's copy of the delays then takes 72 MB.
pub(super) const MAX_SITES: usize = 3000;
const LONGEST_DELAY: Span = Span::from_secs(24 * 3600);

pub(super) const GAP_REMEDY: &str = "or if it marks a gap, give it in quotes as network.latency_matrix.gap";
pub(super) const FORMS: &str =
    "a square table of delays, a list of from,to,value rows, or a .json map of each site to each";

/// A matrix as it was given, with zero for a gap.
pub(super) struct Table {
    pub rows: Vec<Vec<Span>>,
    /// Empty where it has none.
    pub labels: Vec<String>,
}

/// Gathers delays between named sites, of which a log has many for a pair.
#[derive(Default)]
pub(super) struct Pairs {
    sites: FxHashMap<String, u16>,
    delays: Vec<(u16, u16, Span)>,
}

impl Pairs {
    /// Its number. An error says why it cannot be one.
    pub fn site(&mut self, name: &str) -> Result<u16, String> {
        match (name, self.sites.get(name), self.sites.len()) {
            ("", ..) => Err("the site is empty; name both sites in every row".into()),
            (_, Some(site), _) => Ok(*site),
            (.., MAX_SITES) => Err(too_many_sites()),
            (.., next) => Ok(*self.sites.entry(name.into()).or_insert(next as u16)),
        }
    }

    pub fn add(&mut self, from: u16, to: u16, delay: Span) {
        self.delays.extend((delay > Span::ZERO).then_some((from, to, delay)));
    }

    /// With each pair's median.
    pub fn into_table(mut self, reading: &mut Reading) -> Table {
        let mut labels = vec![String::new(); self.sites.len()];
        self.sites.into_iter().for_each(|(name, site)| labels[usize::from(site)] = name);
        let (mut rows, mut repeated) = (vec![vec![Span::ZERO; labels.len()]; labels.len()], 0);
        self.delays.sort_unstable();
        for pair in self.delays.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let [(from, to, least), lower, upper, most] =
                [0, (pair.len() - 1) / 2, pair.len() / 2, pair.len() - 1].map(|it| pair[it]);
            rows[usize::from(from)][usize::from(to)] = (lower.2 + upper.2) / 2;
            repeated += usize::from(least != most.2);
        }
        let pairs = counted(repeated as f64, "pair has", "pairs have");
        reading
            .warnings
            .extend((repeated > 0).then(|| format!("{pairs} several delays, of which the median was taken")));
        let mut names: Vec<&str> = labels.iter().map(String::as_str).collect();
        names.sort_unstable();
        reading.warnings.extend(lookalikes(names.into_iter()));
        Table { rows, labels }
    }
}

/// Reads a file's cells as one-way delays, with zero for a gap.
pub(super) struct Cells<'m> {
    pub numbers: Numbers,
    pub settings: &'m MatrixSettings,
}

impl Cells<'_> {
    pub fn delay(&mut self, row: &Row<'_>, column: usize) -> Result<Span, Unreadable> {
        if ["", self.settings.gap.as_deref().unwrap_or_default()].contains(&row.cell(column)) {
            return Ok(Span::ZERO);
        }
        let refuse = |why| row.refuse(column, format!("{why}, {GAP_REMEDY}"));
        let value = self.numbers.read(row.cell(column)).map_err(refuse)?;
        one_way(value, self.settings.seconds_per_unit()).map_err(|why| refuse(why.into()))
    }
}

pub(super) fn one_way(value: f64, seconds_per_unit: f64) -> Result<Span, &'static str> {
    match Span::from_secs_f64(value * seconds_per_unit) {
        _ if value.is_nan() => Err("a delay must be a number; mend it"),
        _ if value < 0.0 => Err("a delay cannot be negative; mend it"),
        delay if delay > LONGEST_DELAY => Err("this is over a day; check network.latency_matrix.unit"),
        delay => Ok(delay),
    }
}

pub(super) fn too_many_sites() -> String {
    format!("there are more sites than the limit of {MAX_SITES}; give a part of them")
}
