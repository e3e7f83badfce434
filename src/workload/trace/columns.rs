//! Where a table's rows begin, and which column is which.

use super::settings::{Column, Coordinates, FORMS, TraceSettings};
use crate::input::{Row, Unit, Unreadable, quoted};

const TIME_NAMES: &[&str] = &["time", "t", "timestamp", "ts", "seconds"];
const COUNTER_NAMES: &[&str] =
    &["frame", "tick", "frames", "frame_id", "frameid", "frame_no", "frame_number", "step", "timestep"];
const RARER_TIME_NAMES: &[&str] = &["timestep_time", "datetime"];
const ID_NAMES: &[&str] = &[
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
    "trackid",
    "agent_id",
    "user_id",
    "node_id",
    "ped_id",
    "pedestrian_id",
];
const X_NAMES: &[&str] = &["x", "pos_x", "position_x", "vehicle_x"];
const Y_NAMES: &[&str] = &["y", "pos_y", "position_y", "vehicle_y"];
const Z_NAMES: &[&str] = &["z", "pos_z", "position_z"];
const LONGITUDE_NAMES: &[&str] = &["longitude", "lon", "lng", "long"];
const LATITUDE_NAMES: &[&str] = &["latitude", "lat"];
const REMEDY: &str =
    "set movement.trace.columns, as in { time = \"t\", id = 2, x = \"east\", y = \"north\" }";

/// One of the things that a row must give.
struct Role<'c> {
    key: &'static str,
    chosen: Option<&'c Column>,
    usual_names: Vec<&'static str>,
}

impl<'c> Role<'c> {
    fn all_of(settings: &'c TraceSettings, in_folder: bool) -> Vec<Self> {
        let columns = settings.columns.as_ref();
        let names = |planar, angular| {
            if settings.coordinates == Some(Coordinates::Degrees) {
                [angular, planar]
            } else {
                [planar, angular]
            }
        };
        let roles = [
            (
                "time",
                columns.and_then(|it| it.time.as_ref()),
                [TIME_NAMES, COUNTER_NAMES, RARER_TIME_NAMES].concat(),
            ),
            ("id", columns.and_then(|it| it.id.as_ref()), ID_NAMES.into()),
            ("x", columns.and_then(|it| it.x.as_ref()), names(X_NAMES, LONGITUDE_NAMES).concat()),
            ("y", columns.and_then(|it| it.y.as_ref()), names(Y_NAMES, LATITUDE_NAMES).concat()),
        ];
        let needed =
            roles.into_iter().filter(|(key, chosen, _)| *key != "id" || !in_folder || chosen.is_some());
        needed.map(|(key, chosen, usual_names)| Self { key, chosen, usual_names }).collect()
    }

    fn named_in(&self, header: &Row<'_>) -> Result<Option<usize>, Unreadable> {
        match self.chosen {
            Some(Column::Named(name)) => header.column_named(&[name]),
            _ => header.column_named(&self.usual_names),
        }
    }

    fn find(&self, header: Option<&Row<'_>>) -> Result<Option<usize>, Unreadable> {
        match self.chosen {
            Some(Column::Numbered(number)) => Ok(Some(usize::from(*number) - 1)),
            _ => header.map_or(Ok(None), |header| self.named_in(header)),
        }
    }
}

pub(super) struct Layout<'s> {
    pub time: usize,
    /// A folder's files need none.
    pub id: Option<usize>,
    pub x: usize,
    pub y: usize,
    pub coordinates: Coordinates,
    pub first_line: usize,
    /// The header, or else the first row. All rows must be as wide.
    pub model: Row<'s>,
    pub description: String,
    pub warnings: Vec<String>,
}

impl<'s> Layout<'s> {
    /// `head` is the file's first rows.
    pub fn find(head: &[Row<'s>], settings: &TraceSettings, in_folder: bool) -> Result<Self, Unreadable> {
        let roles = Role::all_of(settings, in_folder);
        let (start, has_header) = find_start(head, &roles)?;
        let model = if has_header { head[start].as_header() } else { head[start].clone() };
        let header = has_header.then_some(&model);
        let mut warnings = Vec::from_iter(Row::titles_skipped(&head[..start]));

        let named: Vec<Option<usize>> =
            roles.iter().map(|role| role.find(header)).collect::<Result<_, _>>()?;
        let has_no_names = !has_header || head[start].is_comment();
        let can_go_by_order = model.width() == roles.len() || has_no_names && !in_folder;
        let mut others = (0..model.len()).filter(|column| can_go_by_order && !named.contains(&Some(*column)));
        let mut found = Vec::new();
        for (role, column) in roles.iter().zip(&named) {
            match column.or_else(|| others.next().filter(|_| role.chosen.is_none())) {
                Some(column) if column < model.len() && !found.contains(&column) => found.push(column),
                _ => return Err(no_column(role, &model, has_header)),
            }
        }
        let described = roles.iter().zip(&found).map(|(role, column)| match header {
            Some(header) => format!("{} = {}", role.key, quoted(header.cell(*column))),
            None => format!("{} = {}", role.key, column + 1),
        });
        let description = described.collect::<Vec<_>>().join(", ");
        if named.contains(&None) {
            warnings.push(format!("the columns were taken in order, as {description}; to be sure, {REMEDY}"));
        }
        let mut layout = Self {
            time: found[0],
            id: (found.len() == 4).then(|| found[1]),
            x: found[found.len() - 2],
            y: found[found.len() - 1],
            coordinates: settings.coordinates.unwrap_or(Coordinates::Planar),
            first_line: model.line + usize::from(has_header),
            model: model.clone(),
            description,
            warnings,
        };
        if has_header {
            let with_units =
                head.get(start + 1).and_then(|next| Some((model.with_units(next)?, next.line + 1)));
            let header = with_units.inspect(|it| layout.first_line = it.1).map_or(model, |it| it.0);
            layout.heed(&header, settings)?;
        }
        Ok(layout)
    }

    /// Takes in what the names and units of the columns say.
    fn heed(&mut self, header: &Row<'_>, settings: &TraceSettings) -> Result<(), Unreadable> {
        let is_in_degrees =
            |column, names| header.is_named(column, names) || header.unit_of(column) == Some(Unit::Degrees);
        let says_degrees = is_in_degrees(self.x, LONGITUDE_NAMES) && is_in_degrees(self.y, LATITUDE_NAMES);
        if header.is_named(self.x, LATITUDE_NAMES) && settings.coordinates != Some(Coordinates::Planar) {
            return Err(header.refuse(
                self.x,
                "x must be the longitude, and y the latitude; swap them in movement.trace.columns",
            ));
        }
        match (settings.coordinates, says_degrees) {
            (None, true) if settings.metres_per_unit == 1.0 => self.coordinates = Coordinates::Degrees,
            (None, true) => self.warnings.push(
                "no one metres_per_unit is right for both longitude and latitude; leave it out, or set movement.trace.coordinates = \"planar\"".into(),
            ),
            _ => {}
        }
        let time_unit =
            header.unit_of(self.time).or(header.is_named(self.time, COUNTER_NAMES).then_some(Unit::Unknown));
        let mut units = vec![(self.time, time_unit, "seconds_per_unit", settings.seconds_per_unit)];
        if self.coordinates == Coordinates::Planar {
            units.push((self.x, header.unit_of(self.x), "metres_per_unit", settings.metres_per_unit));
            let chose_y = settings.columns.as_ref().is_some_and(|columns| columns.y.is_some());
            self.warnings.extend(self.ignored_z(header).filter(|_| !chose_y));
        }
        for (column, unit, key, _) in units.into_iter().filter(|it| it.3 == 1.0) {
            let (name, taken) = (quoted(header.cell(column)), key.trim_end_matches("_per_unit"));
            self.warnings.extend(match unit {
                Some(Unit::Sized(size)) if size != 1.0 => {
                    Some(format!("the unit in {name} is not applied; set movement.trace.{key} = {size}"))
                }
                Some(Unit::Unknown) => {
                    Some(format!("{name} was read as {taken}; unless it is, set movement.trace.{key}"))
                }
                _ => None,
            });
        }
        Ok(())
    }

    /// In Unity and Godot the ground is x and z, and y is the height.
    fn ignored_z(&self, header: &Row<'_>) -> Option<String> {
        let z = header.column_named(Z_NAMES).ok()?.filter(|z| ![self.time, self.x, self.y].contains(z))?;
        let (y, z) = (quoted(header.cell(self.y)), quoted(header.cell(z)));
        Some(format!(
            "{z} was taken to be the height, and is ignored; set movement.trace.columns.y to {z} if {y} is the height, and to {y} if not"
        ))
    }
}

/// The row that the table starts with, and whether that is a header.
fn find_start(head: &[Row<'_>], roles: &[Role<'_>]) -> Result<(usize, bool), Unreadable> {
    let mut best = (0, 0);
    for (index, row) in head.iter().enumerate() {
        let header = row.as_header();
        let is_known = |role: &&Role<'_>| !matches!(role.named_in(&header), Ok(None));
        let known = roles.iter().filter(is_known).count();
        // A title or a comment can mention some of the names in passing.
        let heads_rows = || {
            let mut rest =
                head[index + 1..].iter().filter(|row| !row.is_comment() && header.with_units(row).is_none());
            rest.next().is_some_and(|next| next.has_number() && next.match_width(&header).is_ok())
        };
        let is_whole = known == roles.len() && !row.is_comment();
        if known > best.1 && (is_whole || known >= 2 && !row.has_number() && heads_rows()) {
            best = (index, known);
        }
    }
    if best.1 > 0 {
        return Ok((best.0, true));
    }
    let last = &head[head.len() - 1];
    if last.cell(0).starts_with("$n") {
        return Err(last.refuse(0, "this looks like ns-2; set movement.trace.format = \"ns2\""));
    }
    // The ONE simulator begins with the bounds of the time and of two or three axes.
    let is_bounds = |row: &Row<'_>| {
        row.line == head[0].line
            && [6, 8].contains(&row.width())
            && head.len() > 2
            && head[1..].iter().all(|it| it.width() == 4)
    };
    let is_data = |row: &Row<'_>| {
        !row.is_comment() && row.has_number() && row.width() >= last.width().min(3) && !is_bounds(row)
    };
    let Some(first) = head.iter().position(is_data) else {
        return Err(last.refuse(0, format!("found no row with numbers; give {FORMS}")));
    };
    let is_as_wide =
        |index: &usize| (head[first].width()..=head[first].len()).contains(&head[*index].width());
    let above = |below: usize| head[..below].iter().rposition(|row| !row.is_comment()).filter(is_as_wide);
    let header = above(first)
        .map(|row| above(row).filter(|names| head[*names].with_units(&head[row]).is_some()).unwrap_or(row));
    Ok((header.unwrap_or(first), header.is_some()))
}

fn no_column(role: &Role<'_>, model: &Row<'_>, has_header: bool) -> Unreadable {
    let wanted = match role.chosen {
        Some(Column::Named(name)) => format!("{} for {}", quoted(name), role.key),
        Some(Column::Numbered(number)) => format!("{number} for {} alone", role.key),
        None => format!("for {}", role.key),
    };
    let there = if has_header {
        format!("the header has {}", model.cells().take(20).map(quoted).collect::<Vec<_>>().join(", "))
    } else {
        format!("there is no header, and this row has {} cells", model.width())
    };
    model.refuse(0, format!("found no column {wanted}: {there}; {REMEDY}"))
}
