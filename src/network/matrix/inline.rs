//! A small matrix that stands in the experiment file itself.

use super::cells::one_way;
use super::settings::{MatrixSettings, Unit};
use super::table::{MAX_SITES, Table};
use crate::input::folded;
use crate::invalid::Invalid;
use crate::words::several;

pub(super) fn read(settings: &MatrixSettings, delays: &[Vec<f64>]) -> Result<Table, Invalid> {
    let refuse = |key: &str, reason: String| Invalid::new(format!("network.latency_matrix.{key}"), reason);
    if !settings.file.is_empty() {
        return Err(refuse("delays", "a file is named too; keep one of the two".into()));
    }
    Invalid::unless_within("network.latency_matrix.delays", delays.len(), 2..=MAX_SITES)?;
    let (labels, size) = (settings.sites.clone().unwrap_or_default(), several(delays.len(), "row"));
    if settings.sites.is_some() && labels.len() != delays.len() {
        return Err(refuse("sites", format!("delays has {size}; give a label for each")));
    }
    let is_taken = |place: usize| labels[..place].iter().any(|it| folded(it) == folded(&labels[place]));
    if let Some(place) = (0..labels.len()).find(|place| is_taken(*place)) {
        return Err(refuse(
            "sites",
            format!("{:?} is there twice; give each site its own label", labels[place]),
        ));
    }
    let (unit, round_trip) = (settings.unit.unwrap_or(Unit::Ms), settings.round_trip.unwrap_or(true));
    let row = |(row, number): (&Vec<f64>, usize)| {
        let wrong = |why: &str| refuse("delays", format!("in row {number}, {why}"));
        if row.len() != delays.len() {
            return Err(wrong(&format!("give one delay for each of the {size}")));
        }
        row.iter().map(|value| one_way(*value, unit.seconds(), round_trip).map_err(wrong)).collect()
    };
    Ok(Table { rows: delays.iter().zip(1..).map(row).collect::<Result<_, _>>()?, labels })
}
