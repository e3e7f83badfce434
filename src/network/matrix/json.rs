//! A matrix as JSON: an object with a member for each site, which is an object of its delays to the others.

use std::path::Path;

use serde_json::{Map, Value};

use super::cells::{Cells, FORMS, says_round_trip};
use super::settings::KEYS;
use super::table::{Pairs, Table};
use crate::input::{Titles, Unit, Unreadable, choices, folded, quoted, words};

type Members = Map<String, Value>;

/// Its members that are no objects, such as a `unit`, are no sites.
fn as_map_of_sites(value: &Value) -> Option<&Members> {
    let is_flat = |value: &Value| !value.is_object() && !value.is_array();
    let is_row = |row: &Value| row.as_object().map_or(is_flat(row), |row| row.values().all(is_flat));
    let rows = value.as_object().filter(|rows| rows.values().all(is_row))?;
    // Each site's `min` and `max`, or its `lat` and `lon`, have the same shape.
    let mut inner = rows.values().filter_map(Value::as_object).flat_map(Map::keys);
    inner.any(|name| rows.get(name).is_some_and(Value::is_object)).then_some(rows)
}

/// The whole document, or the one member that is such a map, with its name.
fn find<'v>(document: &'v Value, chosen: Option<&str>) -> Result<(&'v str, &'v Members), String> {
    let members = document.as_object().into_iter().flatten();
    let maps: Vec<_> = members.filter_map(|(name, value)| Some((&**name, as_map_of_sites(value)?))).collect();
    match (chosen, as_map_of_sites(document), &maps[..]) {
        (None, Some(whole), _) => Ok(("", whole)),
        (None, _, &[only]) => Ok(only),
        (_, None, []) => Err(format!(
            "it is JSON, but not like {{\"a\": {{\"b\": 12.5}}, \"b\": {{\"a\": 13}}}}; give {FORMS}"
        )),
        (None, ..) => {
            Err(format!("it has the maps {}; name one as {KEYS}.column", choices(maps.iter().map(|it| it.0))))
        }
        (Some(name), ..) => (maps.iter().copied().find(|it| folded(it.0) == folded(name)))
            .ok_or(format!("it has no map of sites called {}; mend {KEYS}.column", quoted(name))),
    }
}

/// Takes in the members that describe the delays: the document's, those of its other objects, and the map's own.
fn heed(document: &Value, map: &Members, cells: &mut Cells<'_>) -> Result<(), String> {
    let members = || document.as_object().into_iter().flatten();
    let is_about = |value: &&Value| as_map_of_sites(document).is_none() && as_map_of_sites(value).is_none();
    let about = members().map(|it| it.1).filter(is_about).filter_map(Value::as_object).flatten();
    for (name, value) in about.chain(members()).chain(map) {
        let is_unit = words(name).last().is_some_and(|it| ["unit", "units"].contains(&&*it.to_lowercase()));
        match (value, says_round_trip(name)) {
            (Value::Bool(holds), Some(round_trip)) => cells.heed_way(round_trip == *holds, name)?,
            (Value::String(text), _) => {
                let unit = Unit::named(text).or(Unit::of_name(text)).unwrap_or(Unit::Unknown);
                // A unit of something else, such as `distance_unit`, says nothing of the delays.
                if is_unit && !text.is_empty() && (unit.is_time() || words(name).len() == 1) {
                    cells.scale.name(text, Some(unit));
                }
                says_round_trip(text).map_or(Ok(()), |round_trip| cells.heed_way(round_trip, text))?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn read(path: &Path, text: &str, cells: &mut Cells<'_>) -> Result<Table, Unreadable> {
    let refuse = |reason: String| Unreadable::new(path, reason);
    let document: Value =
        serde_json::from_str(text).map_err(|error| refuse(format!("it is not valid JSON: {error}")))?;
    let (name, map) = find(&document, cells.settings.column.as_deref()).map_err(refuse)?;
    heed(&document, map, cells).and_then(|()| cells.heed(name)).map_err(refuse)?;
    let rows = || map.iter().filter_map(|(from, row)| Some((from, row.as_object()?)));
    let mut pairs = Pairs::default();
    rows().try_for_each(|(name, _)| pairs.site(name.trim()).map(drop)).map_err(refuse)?;
    for (from, row) in rows() {
        for (to, value) in row {
            let delay = match value {
                Value::Null => cells.read("", None),
                Value::String(text) => cells.read(text.trim(), None),
                other => cells.read(&other.to_string(), None),
            };
            let delay =
                delay.map_err(|why| refuse(format!("from {} to {}, {why}", quoted(from), quoted(to))))?;
            let [from, to] = [from, to].map(|name| pairs.site(name.trim()).map_err(refuse));
            pairs.add(from?, to?, delay);
        }
    }
    cells.reading.tell("form", "a JSON map of each site to each");
    cells.finish(&Titles::of(&[]));
    Ok(pairs.into_table(&mut cells.reading))
}
