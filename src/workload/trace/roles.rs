//! What a table's row must give, and the names under which a header gives it.

use super::settings::{Column, Columns, Coordinates};
use crate::input::{Row, Unreadable, choices, quoted};

pub(super) const TIME_NAMES: &[&str] = &["time", "t", "timestamp", "ts", "seconds"];
pub(super) const COUNTER_NAMES: &[&str] =
    &["frame", "tick", "frames", "frame_id", "frame_no", "frame_number", "step", "timestep"];
const RARER_TIME_NAMES: &[&str] = &["timestep_time", "datetime"];
pub(super) const ID_NAMES: &[&str] = &[
    "id",
    "player",
    "player_id",
    "peer",
    "node",
    "avatar",
    "agent",
    "user",
    "name",
    "vehicle",
    "vehicle_id",
    "track_id",
    "agent_id",
    "user_id",
    "node_id",
    "ped_id",
    "pedestrian_id",
    "person_id",
];
const X_NAMES: &[&str] = &["x", "pos_x", "position_x", "vehicle_x", "person_x"];
const Y_NAMES: &[&str] = &["y", "pos_y", "position_y", "vehicle_y", "person_y"];
pub(super) const Z_NAMES: &[&str] = &["z", "pos_z", "position_z"];
pub(super) const LONGITUDE_NAMES: &[&str] =
    &["longitude", "lon", "lng", "long", "gps_lon", "gps_lng", "gps_longitude"];
pub(super) const LATITUDE_NAMES: &[&str] = &["latitude", "lat", "gps_lat", "gps_latitude"];
pub(super) const PERSON_NAMES: [&str; 3] = ["person_id", "person_x", "person_y"];
pub(super) const UNIT_NAMES: &[&str] =
    &["unit", "units", "time_unit", "t_unit", "pos_unit", "position_unit", "length_unit", "xy_unit"];
/// Words of columns that are neither an id nor a place.
pub(super) const OTHER_NAMES: &[&str] = &[
    "speed",
    "velocity",
    "vel",
    "vx",
    "vy",
    "dx",
    "dy",
    "heading",
    "angle",
    "yaw",
    "altitude",
    "alt",
    "elevation",
];
pub(super) const REMEDY: &str =
    "set movement.trace.columns, as in { time = \"t\", id = 2, x = \"east\", y = \"north\" }";

/// Whether this names the column in which pandas and R number the rows.
pub(super) fn is_index(name: &str) -> bool {
    matches!(name, "" | "Unnamed: 0")
}

/// One of the things that a row must give.
pub(super) struct Role<'c> {
    pub key: &'static str,
    pub chosen: Option<&'c Column>,
    usual_names: Vec<&'static str>,
}

impl<'c> Role<'c> {
    pub fn all_of(chosen: &'c Columns, coordinates: Coordinates, in_folder: bool) -> Vec<Self> {
        let axis_names = |planar, angular| match coordinates {
            Coordinates::Planar => [planar, angular],
            Coordinates::Degrees => [angular, planar],
        };
        let role = |key, chosen, names: &[&[&'static str]]| Self { key, chosen, usual_names: names.concat() };
        let mut roles = vec![
            role("time", chosen.time.as_ref(), &[TIME_NAMES, COUNTER_NAMES, RARER_TIME_NAMES]),
            role("id", chosen.id.as_ref(), &[ID_NAMES]),
            role("x", chosen.x.as_ref(), &axis_names(X_NAMES, LONGITUDE_NAMES)),
            role("y", chosen.y.as_ref(), &axis_names(Y_NAMES, LATITUDE_NAMES)),
        ];
        roles.retain(|role| role.key != "id" || !in_folder || role.chosen.is_some());
        roles
    }

    pub fn of_date(chosen: &'c Column) -> Self {
        Self { key: "date", chosen: Some(chosen), usual_names: Vec::new() }
    }

    pub fn required_in(&self, model: &Row<'_>, has_header: bool) -> Result<usize, Unreadable> {
        let column = self.find(has_header.then_some(model))?.filter(|column| *column < model.len());
        column.ok_or_else(|| no_column(self, model, has_header))
    }

    fn named_in(&self, header: &Row<'_>) -> Result<Option<usize>, Unreadable> {
        match self.chosen {
            Some(Column::Named(name)) => header.column_named(&[name]),
            _ => header.column_named(&self.usual_names),
        }
    }

    pub fn find(&self, header: Option<&Row<'_>>) -> Result<Option<usize>, Unreadable> {
        match self.chosen {
            Some(Column::Numbered(number)) => Ok(Some(usize::from(*number) - 1)),
            _ => header.map_or(Ok(None), |header| self.named_in(header)),
        }
    }
}

/// How many of the roles have a column of their name in this row.
pub(super) fn count_named(roles: &[Role<'_>], row: &Row<'_>) -> usize {
    roles.iter().filter(|role| !matches!(role.named_in(row), Ok(None))).count()
}

pub(super) fn no_column(role: &Role<'_>, model: &Row<'_>, has_header: bool) -> Unreadable {
    let count = |words| (0..model.width()).filter(|column| model.has_word(*column, words)).count();
    let [xs, ys, zs] = [&["x", "lon", "lng", "longitude"][..], &["y", "lat", "latitude"], &["z"]].map(count);
    let others = model.cells().filter(|name| !is_index(name)).count().saturating_sub(xs + ys + zs);
    if has_header && xs > 1 && xs == ys && others <= 1 && role.chosen.is_none() {
        let reason = "it has a pair of columns for each player; reshape it to a row for each player and time, with time, id, x and y";
        return model.refuse(0, reason);
    }
    let wanted = match role.chosen {
        Some(Column::Named(name)) => format!("{} for {}", quoted(name), role.key),
        Some(Column::Numbered(number)) => format!("{number} for {} alone", role.key),
        None => format!("for {}", role.key),
    };
    let there = if has_header {
        format!("the header has {}", choices(model.cells()))
    } else {
        format!("there is no header, and this row has {} cells", model.width())
    };
    model.refuse(0, format!("found no column {wanted}: {there}; {REMEDY}"))
}
