//! A matrix as JSON: an object with a member for each site, which is an object of its delays to the others.

use std::path::Path;

use serde_json::{Map, Value};

use super::cells::{FORMS, GAP_REMEDY, Pairs, Table, one_way};
use super::settings::MatrixSettings;
use crate::input::{Reading, Unit, Unreadable, quoted};
use crate::units::Span;
use crate::words::listed;

fn as_map_of_sites(value: &Value) -> Option<&Map<String, Value>> {
    let is_row = |row: &Value| {
        row.as_object().is_some_and(|row| row.values().all(|it| !it.is_object() && !it.is_array()))
    };
    let rows = value.as_object().filter(|rows| rows.values().all(is_row))?;
    // Each site's `min` and `max`, or its `lat` and `lon`, have the same shape.
    let mut inner = rows.values().filter_map(Value::as_object).flat_map(Map::keys);
    inner.any(|name| rows.contains_key(name)).then_some(rows)
}

/// The whole document, or the one member that is such a map.
fn find<'v>(document: &'v Value, chosen: Option<&str>) -> Result<&'v Map<String, Value>, String> {
    let members = document.as_object().into_iter().flatten();
    let maps: Vec<_> = members.filter_map(|(name, value)| Some((name, as_map_of_sites(value)?))).collect();
    let names = listed(maps.iter().take(20).map(|(name, _)| quoted(name)));
    match (chosen, as_map_of_sites(document), &maps[..]) {
        (None, Some(whole), _) | (None, _, &[(_, whole)]) => Ok(whole),
        (_, None, []) => Err(format!(
            "it is JSON, but not like {{\"a\": {{\"b\": 12.5}}, \"b\": {{\"a\": 13}}}}; give {FORMS}"
        )),
        (None, ..) => Err(format!("it has the maps {names}; name one as network.latency_matrix.column")),
        (Some(name), ..) => (maps.iter().find(|it| it.0 == name).map(|it| it.1)).ok_or(format!(
            "it has no map of sites called {}; mend network.latency_matrix.column",
            quoted(name)
        )),
    }
}

pub(super) fn read(
    path: &Path,
    text: &str,
    settings: &MatrixSettings,
    reading: &mut Reading,
) -> Result<Table, Unreadable> {
    let refuse = |reason: String| Unreadable::new(path, reason);
    let document: Value =
        serde_json::from_str(text).map_err(|error| refuse(format!("it is not valid JSON: {error}")))?;
    let (rows, mut pairs) = (find(&document, settings.column.as_deref()).map_err(refuse)?, Pairs::default());
    rows.keys().try_for_each(|name| pairs.site(name.trim()).map(drop)).map_err(refuse)?;
    for (from, row) in rows {
        for (to, value) in row.as_object().into_iter().flatten() {
            let delay = match value {
                Value::Null => Ok(Span::ZERO),
                _ if settings.gap.as_ref().is_some_and(|gap| value.to_string().trim_matches('"') == gap) => {
                    Ok(Span::ZERO)
                }
                _ => one_way(value.as_f64().unwrap_or(f64::NAN), settings.seconds_per_unit()),
            };
            let delay = delay.map_err(|why| {
                refuse(format!("from {} to {}, {why}, {GAP_REMEDY}", quoted(from), quoted(to)))
            })?;
            let [from, to] = [from, to].map(|name| pairs.site(name.trim()).map_err(refuse));
            pairs.add(from?, to?, delay);
        }
    }
    let members = [&document].into_iter().chain(document.as_object().into_iter().flat_map(Map::values));
    let unit = members.flat_map(|it| [&it["unit"], &it["units"]]).find_map(Value::as_str);
    reading.warnings.extend(unit.and_then(|unit| settings.other_unit(Unit::named(unit), unit)));
    reading.facts.push(("form", "a JSON map of each site to each".into()));
    Ok(pairs.into_table(reading))
}
