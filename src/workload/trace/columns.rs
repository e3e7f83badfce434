//! Where a table's rows begin, and which column is which.

use super::settings::{Column, TraceSettings};
use crate::input::{Row, Unreadable, quoted};

const TIME_NAMES: &[&str] = &["time", "t", "timestamp", "ts", "seconds", "frame", "tick"];
const ID_NAMES: &[&str] = &["id", "player", "player_id", "peer", "node", "avatar", "agent", "user", "name"];
const X_NAMES: &[&str] = &["x", "pos_x", "position_x"];
const Y_NAMES: &[&str] = &["y", "pos_y", "position_y"];
const Z_NAMES: &[&str] = &["z", "pos_z", "position_z"];
const REMEDY: &str =
    "set movement.trace.columns, as in { time = \"t\", id = 2, x = \"east\", y = \"north\" }";

/// One of the things that a row must give.
struct Role<'c> {
    key: &'static str,
    chosen: Option<&'c Column>,
    usual_names: &'static [&'static str],
}

impl Role<'_> {
    fn find(&self, header: Option<&Row<'_>>) -> Result<Option<usize>, Unreadable> {
        match (self.chosen, header) {
            (Some(Column::Numbered(number)), _) => Ok(Some(usize::from(*number) - 1)),
            (Some(Column::Named(name)), Some(header)) => header.column_named(&[name]),
            (None, Some(header)) => header.column_named(self.usual_names),
            (_, None) => Ok(None),
        }
    }
}

pub(super) struct Layout<'s> {
    pub time: usize,
    /// A folder's files need none.
    pub id: Option<usize>,
    pub x: usize,
    pub y: usize,
    pub first_line: usize,
    /// The header, or else the first row. All rows must be as wide.
    pub model: Row<'s>,
    pub description: String,
    pub warnings: Vec<String>,
}

impl<'s> Layout<'s> {
    /// `head` is the file's first rows.
    pub fn find(head: &[Row<'s>], settings: &TraceSettings, in_folder: bool) -> Result<Self, Unreadable> {
        let columns = settings.columns.clone().unwrap_or_default();
        let roles = [
            ("time", &columns.time, TIME_NAMES),
            ("id", &columns.id, ID_NAMES),
            ("x", &columns.x, X_NAMES),
            ("y", &columns.y, Y_NAMES),
        ];
        let roles: Vec<Role<'_>> = roles
            .into_iter()
            .filter(|(key, chosen, _)| *key != "id" || !in_folder || chosen.is_some())
            .map(|(key, chosen, usual_names)| Role { key, chosen: chosen.as_ref(), usual_names })
            .collect();
        let (start, has_header) = find_start(head, &roles)?;
        let model = if has_header { head[start].as_header() } else { head[start].clone() };
        let header = has_header.then_some(&model);
        let mut warnings = Vec::from_iter(Row::titles_skipped(&head[..start]));

        let (mut found, mut by_order) = (Vec::new(), false);
        for (place, role) in roles.iter().enumerate() {
            let can_go_by_order = role.chosen.is_none()
                && (model.width() == roles.len() || !has_header && !in_folder && model.len() > place);
            let column = role.find(header)?;
            by_order |= column.is_none();
            match column.or(can_go_by_order.then_some(place)) {
                Some(column) if column < model.len() && !found.contains(&column) => found.push(column),
                _ => return Err(no_column(role, &model, has_header)),
            }
        }
        let described = roles.iter().zip(&found).map(|(role, column)| match header {
            Some(header) => format!("{} = {}", role.key, quoted(header.cell(*column))),
            None => format!("{} = {}", role.key, column + 1),
        });
        let description = described.collect::<Vec<_>>().join(", ");
        if by_order && (has_header || model.width() > roles.len()) {
            warnings.push(format!("the columns were taken in order, as {description}; to be sure, {REMEDY}"));
        }
        let (y, x) = (found[found.len() - 1], found[found.len() - 2]);
        if let Some(header) = header {
            warnings.extend(unapplied_unit(header, found[0], "seconds_per_unit", settings.seconds_per_unit));
            warnings.extend(unapplied_unit(header, x, "metres_per_unit", settings.metres_per_unit));
            warnings.extend(ignored_z(header, &found).filter(|_| columns.y.is_none()));
        }
        let (id, first_line) = ((found.len() == 4).then(|| found[1]), model.line + usize::from(has_header));
        Ok(Self { time: found[0], id, x, y, first_line, model, description, warnings })
    }
}

/// A warning where a column's name has a unit, and `key` was left at 1.
fn unapplied_unit(header: &Row<'_>, column: usize, key: &str, applied: f64) -> Option<String> {
    let stated = header.unit_of(column).filter(|stated| applied == 1.0 && *stated != 1.0)?;
    Some(format!(
        "the unit in {} is not applied; set movement.trace.{key} = {stated}",
        quoted(header.cell(column))
    ))
}

/// In Unity and Godot the ground is x and z, and y is the height.
fn ignored_z(header: &Row<'_>, used: &[usize]) -> Option<String> {
    let z = header.column_named(Z_NAMES).ok()?.filter(|z| !used.contains(z))?;
    let (y, z) = (quoted(header.cell(*used.last()?)), quoted(header.cell(z)));
    Some(format!(
        "{z} was taken to be the height, and is ignored; set movement.trace.columns.y to {z} if {y} is the height, and to {y} if not"
    ))
}

/// The row that the table starts with, and whether that is a header.
fn find_start(head: &[Row<'_>], roles: &[Role<'_>]) -> Result<(usize, bool), Unreadable> {
    if roles.iter().any(|role| !matches!(role.chosen, Some(Column::Numbered(_)))) {
        for (index, row) in head.iter().enumerate() {
            let header = row.as_header();
            let found = roles.iter().map(|role| role.find(Some(&header)));
            // A comment can mention every name in passing.
            let fits = !row.is_comment()
                || head[index..]
                    .iter()
                    .find(|row| !row.is_comment())
                    .is_some_and(|next| next.has_number() && next.width() == header.width());
            if fits && found.collect::<Result<Vec<_>, _>>()?.iter().all(Option::is_some) {
                return Ok((index, true));
            }
        }
    }
    let last = &head[head.len() - 1];
    if last.cell(0).starts_with("$n") {
        return Err(last.refuse(0, "this looks like ns-2; set movement.trace.format = \"ns2\""));
    }
    let is_data = |row: &Row<'_>| !row.is_comment() && row.has_number() && row.width() >= last.width().min(3);
    let Some(first) = head.iter().position(is_data) else {
        return Err(last.refuse(
            0,
            "found no row with numbers; a trace has a row of time, id, x and y for each position",
        ));
    };
    let above = head[..first].iter().rposition(|row| !row.is_comment());
    let header =
        above.filter(|index| (head[first].width()..=head[first].len()).contains(&head[*index].width()));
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
