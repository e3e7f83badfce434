//! Which of a table's columns is which, and what their names and units say.

use super::roles::{
    COUNTER_NAMES, ID_NAMES, LATITUDE_NAMES, LONGITUDE_NAMES, REMEDY, Role, TIME_NAMES, Z_NAMES, no_column,
};
use super::settings::{Coordinates, Factor, TraceSettings};
use super::start::find_start;
use crate::input::{Heading, Row, Unit, Unreadable, quoted};

pub(super) struct Layout<'s> {
    pub time: usize,
    /// A folder's files need none.
    pub id: Option<usize>,
    pub x: usize,
    pub y: usize,
    /// Beside the times, and not read with them.
    pub date: Option<usize>,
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
        let Heading { model, names, first_line, mut warnings } = Heading::at(head, start, has_header);
        let header = has_header.then_some(&model);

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
            date: header
                .and_then(|it| it.column_named(&["date", "day"]).ok()?)
                .filter(|it| !found.contains(it)),
            first_line,
            model,
            description,
            warnings,
        };
        if let Some(names) = names {
            layout.heed(&names, settings)?;
            layout.warnings.extend(ignored_ids(&names, &head[start + 1..]).filter(|_| layout.id.is_none()));
        }
        Ok(layout)
    }

    /// Takes in what the names and units of the columns say.
    fn heed(&mut self, header: &Row<'_>, settings: &TraceSettings) -> Result<(), Unreadable> {
        let is_in_degrees =
            |column, names| header.has_word(column, names) || header.unit_of(column) == Some(Unit::Degrees);
        let says_degrees = is_in_degrees(self.x, LONGITUDE_NAMES) && is_in_degrees(self.y, LATITUDE_NAMES);
        if header.has_word(self.x, LATITUDE_NAMES) && settings.coordinates != Some(Coordinates::Planar) {
            return Err(header.refuse(
                self.x,
                "x must be the longitude, and y the latitude; swap them in movement.trace.columns",
            ));
        }
        match (settings.coordinates, says_degrees) {
            (None, true) if settings.metres_per_unit.get() == 1.0 => self.coordinates = Coordinates::Degrees,
            (None, true) => self.warnings.push(
                "no one metres_per_unit is right for both longitude and latitude; leave it out, or set movement.trace.coordinates = \"planar\"".into(),
            ),
            _ => {}
        }
        let is_counter = header.has_word(self.time, COUNTER_NAMES) && !header.has_word(self.time, TIME_NAMES);
        let unit = header.unit_of(self.time).or(is_counter.then_some(Unit::Unknown));
        let size = unit.map(Unit::seconds);
        self.warnings.extend(unit_doubt(header.cell(self.time), size, "seconds", settings.seconds_per_unit));
        if self.coordinates == Coordinates::Planar {
            let chose_y = settings.columns.as_ref().is_some_and(|columns| columns.y.is_some());
            self.warnings.extend(self.ignored_z(header).filter(|_| !chose_y));
            let [x, y] =
                [self.x, self.y].map(|column| header.unit_of(column).filter(|it| *it != Unit::Degrees));
            if x.zip(y).is_some_and(|(x, y)| x != y) {
                let [x, y] = [self.x, self.y].map(|column| quoted(header.cell(column)));
                self.warnings
                    .push(format!("{x} and {y} have different units, and were read alike; convert one"));
            } else {
                let (name, size) =
                    (header.cell(if x.is_some() { self.x } else { self.y }), x.or(y).map(Unit::metres));
                self.warnings.extend(unit_doubt(name, size, "metres", settings.metres_per_unit));
            }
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

/// `stated` is there if the column names a unit, and holds its size if that is known.
fn unit_doubt(name: &str, stated: Option<Option<f64>>, base: &str, factor: Factor) -> Option<String> {
    let (name, key) = (quoted(name), format!("movement.trace.{base}_per_unit"));
    match stated? {
        Some(size) => {
            (size != factor.get()).then(|| format!("the unit in {name} is not applied; set {key} = {size}"))
        }
        None => (!factor.is_stated()).then(|| format!("{name} was read as {base}; unless it is, set {key}")),
    }
}

/// A folder's file is one peer. An id that never comes twice only numbers the rows.
fn ignored_ids(header: &Row<'_>, rows: &[Row<'_>]) -> Option<String> {
    let column = header.column_named(ID_NAMES).ok()??;
    let mut ids: Vec<&str> = rows.iter().filter(|row| row.has_number()).map(|row| row.cell(column)).collect();
    let (count, name) = (ids.len(), quoted(header.cell(column)));
    ids.sort_unstable();
    ids.dedup();
    (2..count).contains(&ids.len()).then(|| {
        format!("{name} has several values, and the file was read as one peer; set movement.trace.columns.id = {name}")
    })
}
