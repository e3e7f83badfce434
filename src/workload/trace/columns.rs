//! Which of a table's columns is which.

use itertools::Itertools;

use super::roles::{
    ID_NAMES, LATITUDE_NAMES, LONGITUDE_NAMES, OTHER_NAMES, PERSON_NAMES, REMEDY, Role, UNIT_NAMES, Z_NAMES,
    count_named, is_index, no_column,
};
use super::settings::{Columns, Coordinates, TraceSettings};
use super::start::find_start;
use crate::input::{Heading, Row, Rules, Unit, Unreadable, quoted};

pub(super) struct Layout<'s> {
    pub time: usize,
    /// A folder's files need none.
    pub id: Option<usize>,
    pub x: usize,
    pub y: usize,
    /// The id, x and y that SUMO gives its pedestrians, beside the vehicles'.
    pub person: Option<[usize; 3]>,
    pub date: Option<usize>,
    /// What is taken to be the height, where the experiment has not chosen y.
    pub height: Option<usize>,
    /// Those whose cells are the units of their rows.
    pub units: Vec<usize>,
    /// Those that neither the header nor the experiment names.
    pub by_order: Vec<usize>,
    pub coordinates: Coordinates,
    pub says_degrees: bool,
    pub heading: Heading<'s>,
    pub description: String,
}

impl<'s> Layout<'s> {
    /// `head` is the file's first rows.
    pub fn find(
        head: &[Row<'s>],
        settings: &TraceSettings,
        in_folder: bool,
        doubts: &mut Vec<String>,
    ) -> Result<Self, Unreadable> {
        let chosen = settings.columns.clone().unwrap_or_default();
        let coordinates = settings.coordinates.unwrap_or(Coordinates::Planar);
        let roles = Role::all_of(&chosen, coordinates, in_folder);
        let (start, has_header) = find_start(head, &roles)?;
        let heading = Heading::at(head, start, has_header);
        let (model, header) = (&heading.model, has_header.then_some(&heading.model));

        let named: Vec<Option<usize>> =
            roles.iter().map(|role| role.find(header)).collect::<Result<_, _>>()?;
        let index = usize::from(has_header && is_index(model.cell(0)) && model.width() == roles.len() + 1);
        let has_no_names = !has_header || head[start].is_comment();
        let can_go_by_order = model.width() - index == roles.len() || has_no_names && !in_folder;
        let mut others =
            (index..model.len()).filter(|column| can_go_by_order && !named.contains(&Some(*column)));
        let mut found = Vec::new();
        for (role, column) in roles.iter().zip(&named) {
            match column.or_else(|| others.next().filter(|_| role.chosen.is_none())) {
                Some(column) if column < model.len() && !found.contains(&column) => found.push(column),
                _ => return Err(no_column(role, model, has_header)),
            }
        }
        let described = roles.iter().zip(&found).map(|(role, column)| match header {
            Some(header) => format!("{} = {}", role.key, quoted(header.cell(*column))),
            None => format!("{} = {}", role.key, column + 1),
        });
        let by_order: Vec<usize> = found.iter().copied().filter(|it| !named.contains(&Some(*it))).collect();
        let y = found[found.len() - 1];
        let spare = |names: &[&str]| header?.column_named(names).ok()?.filter(|it| !found.contains(it));
        let after_y =
            Some(y + 1).filter(|it| by_order.contains(&y) && *it < model.width() && !found.contains(it));
        let rows: Vec<&Row<'_>> =
            head.iter().filter(|row| row.line >= heading.first_line && row.has_number()).collect();
        // In a game, a `unit` may be a piece on the board.
        let has_units = |column: &usize| rows.iter().any(|row| Unit::named(row.cell(*column)).is_some());
        let person = PERSON_NAMES.map(|name| spare(&[name]));
        let mut layout = Self {
            time: found[0],
            id: (found.len() == 4).then(|| found[1]),
            x: found[found.len() - 2],
            y,
            person: match (person, &chosen.id, settings.rules) {
                ([Some(id), Some(x), Some(y)], None, Rules::Current) => Some([id, x, y]),
                _ => None,
            },
            date: match &chosen.date {
                Some(column) => Some(Role::of_date(column).required_in(model, has_header)?),
                None => spare(&["date", "day"]),
            },
            height: spare(Z_NAMES).or(after_y).filter(|_| chosen.y.is_none()),
            units: UNIT_NAMES.iter().filter_map(|name| spare(&[name])).filter(has_units).collect(),
            coordinates,
            says_degrees: false,
            description: described.collect::<Vec<_>>().join(", "),
            by_order,
            heading,
        };
        let is_like_a_header = |row: &&Row<'_>| !row.is_comment() && count_named(&roles, row) > 1;
        let is_guessed = !has_header && named.contains(&None);
        if is_guessed && let Some(title) = head[..start].iter().find(is_like_a_header) {
            let evidence = format!("line {} looks like a header of another width", title.line);
            doubts.push(layout.contradicted(&evidence));
        }
        if let Some(names) = layout.heading.names.clone() {
            layout.heed(&names, settings, doubts)?;
            doubts.extend(ignored_ids(&names, &rows, &chosen).filter(|_| layout.id.is_none()));
        }
        Ok(layout)
    }

    /// Takes in what the names of the columns say.
    fn heed(
        &mut self,
        header: &Row<'_>,
        settings: &TraceSettings,
        doubts: &mut Vec<String>,
    ) -> Result<(), Unreadable> {
        let is_in_degrees =
            |column, names| header.has_word(column, names) || header.unit_of(column) == Some(Unit::Degrees);
        self.says_degrees = is_in_degrees(self.x, LONGITUDE_NAMES) && is_in_degrees(self.y, LATITUDE_NAMES);
        if header.has_word(self.x, LATITUDE_NAMES) && settings.coordinates != Some(Coordinates::Planar) {
            let reason = "x must be the longitude, and y the latitude; swap them in movement.trace.columns";
            return Err(header.refuse(self.x, reason));
        }
        if self.says_degrees && settings.coordinates.is_none() && !settings.is_resized() {
            self.coordinates = Coordinates::Degrees;
        }
        let length =
            [self.x, self.y].into_iter().find(|it| header.unit_of(*it).and_then(Unit::metres).is_some());
        if let Some(column) = length.filter(|_| self.coordinates == Coordinates::Degrees) {
            let name = quoted(header.cell(column));
            doubts.push(format!("{name} is not in degrees; set movement.trace.coordinates = \"planar\""));
        }
        let is_other =
            |column: &&usize| header.has_word(**column, OTHER_NAMES) || is_index(header.cell(**column));
        if let Some(column) = self.by_order.iter().filter(|it| **it != self.time).find(is_other) {
            doubts.push(self.contradicted(&format!("{} names something else", quoted(header.cell(*column)))));
        }
        Ok(())
    }

    /// The doubt where the file speaks against the order of its columns.
    pub fn contradicted(&self, evidence: &str) -> String {
        format!("in their order, the columns would be {}, but {evidence}; {REMEDY}", self.description)
    }

    /// In the first row, a column that nothing names is more likely at fault than its cell.
    pub fn refuse(&self, row: &Row<'_>, column: usize, reason: String) -> Unreadable {
        let is_guessed = row.line == self.heading.first_line && self.by_order.contains(&column);
        let error = row.refuse(column, reason);
        if is_guessed {
            error.adding(format!("unless the columns are {}, {REMEDY}", self.description))
        } else {
            error
        }
    }

    /// As `columns` would give it.
    pub fn name_of(&self, column: usize) -> String {
        let header = self.heading.names.as_ref().map(|_| self.heading.model.cell(column));
        header.map_or((column + 1).to_string(), quoted)
    }
}

/// A folder's file is one peer. An id that never comes twice only numbers the rows.
fn ignored_ids(header: &Row<'_>, rows: &[&Row<'_>], chosen: &Columns) -> Option<String> {
    let is_all_chosen = chosen.time.is_some() && chosen.x.is_some() && chosen.y.is_some();
    let column = header.column_named(ID_NAMES).ok()?.filter(|_| !is_all_chosen)?;
    let ids = rows.iter().map(|row| row.cell(column)).unique().count();
    let name = quoted(header.cell(column));
    (2..rows.len()).contains(&ids).then(|| {
        format!(
            "{name} has several values; set movement.trace.columns.id = {name}, or if the file is one peer, give its time, x and y there"
        )
    })
}
