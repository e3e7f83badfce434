//! The sites and delays that every form of a matrix gives.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::settings::{KEYS, MatrixSettings};
use crate::input::{Reading, folded, lookalikes, one_or_two, quoted};
use crate::units::Span;
use crate::words::{counted, several};

/// A run's copy of the delays then takes 72 MB.
pub(super) const MAX_SITES: usize = 3000;

/// The delays from each site to each, with zero for a gap.
#[derive(Debug, PartialEq)]
pub(super) struct Table {
    pub rows: Vec<Vec<Span>>,
    /// Empty where it has none.
    pub labels: Vec<String>,
}

impl Table {
    /// Puts the sites in the order of their labels, with `s9` before `s10`, so that the file's order changes no run.
    /// Returns the new place of each.
    pub fn sort(&mut self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        if self.labels.is_empty() {
            return order;
        }
        order.sort_by_cached_key(|site| {
            let label = &self.labels[*site];
            (folded(label.trim_end_matches(|it: char| it.is_ascii_digit())), label.len(), label.clone())
        });
        let rows = order.iter().map(|from| std::mem::take(&mut self.rows[*from]));
        self.rows = rows.map(|row| order.iter().map(|to| row[*to]).collect()).collect();
        self.labels = order.iter().map(|site| self.labels[*site].clone()).collect();
        (0..order.len()).sorted_by_key(|place| order[*place]).collect()
    }

    /// Two labels that are spelt nearly alike are two sites for sure only if there is a delay between them.
    pub fn lookalikes(&self, settings: &MatrixSettings) -> Option<String> {
        let is_unmeasured = |&[one, other]: &[usize; 2]| self.is_unknown(one, other);
        let pair = lookalikes(self.labels.iter().map(String::as_str)).find(is_unmeasured)?;
        (settings.exact_names != Some(true)).then(|| one_or_two(pair.map(|site| &*self.labels[site]), KEYS))
    }

    /// Where a pair has no delay in either direction. Whoever names the mark of a gap knows that there are some.
    pub fn unmeasured(&self, settings: &MatrixSettings) -> Option<String> {
        let mut unknown = self.pairs().filter(|&(from, to)| from < to && self.is_unknown(from, to));
        let (from, to) = unknown.next().filter(|_| settings.fill.is_none() && settings.gap.is_none())?;
        let [from, to] = [from, to].map(|site| quoted(&self.name(site)));
        let pairs = several(1 + unknown.count(), "pair");
        Some(format!(
            "it has no delay in either direction for {pairs} of sites, such as {from} and {to}; add those, or set {KEYS}.fill = \"median\""
        ))
    }

    pub fn name(&self, site: usize) -> String {
        self.labels.get(site).cloned().unwrap_or_else(|| (site + 1).to_string())
    }

    /// From each site to each other.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let sites = 0..self.rows.len();
        sites.clone().cartesian_product(sites).filter(|(from, to)| from != to)
    }

    /// In both directions.
    pub fn is_unknown(&self, one: usize, other: usize) -> bool {
        self.rows[one][other].max(self.rows[other][one]) == Span::ZERO
    }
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
        let labels: Vec<String> = self.sites.into_iter().sorted_by_key(|it| it.1).map(|it| it.0).collect();
        let (mut rows, mut repeated) = (vec![vec![Span::ZERO; labels.len()]; labels.len()], 0);
        self.delays.sort_unstable();
        for pair in self.delays.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let ((from, to, _), last) = (pair[0], pair.len() - 1);
            let delay = |rank: usize| pair[rank].2;
            rows[usize::from(from)][usize::from(to)] = (delay(last / 2) + delay(last.div_ceil(2))) / 2;
            repeated += usize::from(delay(0) != delay(last));
        }
        if repeated > 0 {
            let pairs = counted(repeated as f64, "pair has", "pairs have");
            reading.tell("repeats", format!("{pairs} several delays, of which the median counts"));
        }
        Table { rows, labels }
    }
}

pub(super) fn too_many_sites() -> String {
    format!("there are more sites than the limit of {MAX_SITES}; give a part of them")
}
