//! A matrix as a square table, with or without labels. A row holds the delays from one site.

use itertools::{iproduct, izip};
use rustc_hash::FxHashMap;

use super::cells::{Cells, FORMS, unit_in};
use super::settings::KEYS;
use super::table::{MAX_SITES, Pairs, Table, too_many_sites};
use crate::input::{Row, Rules, Sheet, Titles, Unit, Unreadable, choices, is_number, quoted};
use crate::units::Span;
use crate::words::several;

/// `all` is what pandas calls its margins.
const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "all",
    "sum",
    "average",
    "avg",
    "mean",
    "median",
    "min",
    "max",
    "notes",
];

/// What people put on the diagonal.
pub(super) fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "–" | "—")
}

fn is_label(cell: &str) -> bool {
    !is_blank(cell) && !is_number(cell)
}

pub(super) fn read(sheet: &Sheet<'_>, cells: &mut Cells<'_>) -> Result<Table, Unreadable> {
    let mut rows = all_rows(sheet)?;
    take_units(&mut rows, cells);
    let shape = Shape::of(sheet, &rows, cells.settings.numbered)?;
    let body = &rows[shape.first_row..];
    let header = shape.has_header.then(|| &rows[shape.first_row - 1]);
    let labels = if shape.has_header || shape.has_labels { "with" } else { "without" };
    cells.reading.tell("form", format!("a square table {labels} labels"));
    let mut above = sheet.head()?;
    above.retain(|row| row.line < header.unwrap_or(&body[0]).line);
    let titles = Titles::of(&above);
    if let Some(header) = header.filter(|_| shape.has_labels) {
        if header.width() > shape.columns {
            cells.heed(header.cell(0)).map_err(|why| header.refuse(0, why))?;
        }
        let table = read_labelled(header, body, shape.columns, cells)?;
        cells.finish(&titles);
        return Ok(table);
    }
    let mut delays = vec![vec![Span::ZERO; body.len()]; body.len()];
    for (from, to) in iproduct!(0..body.len(), 0..body.len()) {
        let column = to + usize::from(shape.has_labels);
        if to != from || !is_blank(body[from].cell(column)) {
            delays[from][to] = cells.read_at(&body[from], column, None)?;
        }
    }
    cells.finish(&titles);
    let may_be_numbered =
        header.is_none() && body.len() > 3 && counts_up(&body[0], 1) && starts_alike(body, 1);
    if may_be_numbered && cells.settings.numbered.is_none() {
        cells.reading.doubts.push(format!(
            "the first row and column count up; set {KEYS}.numbered to true if they number the sites, and to false if they are delays"
        ));
    }
    let labels = match header {
        _ if shape.has_labels => body.iter().map(|row| row.cell(0).into()).collect(),
        Some(header) => header.cells().skip(header.width() - body.len()).map(String::from).collect(),
        None => Vec::new(),
    };
    Ok(Table { rows: delays, labels })
}

/// Removes a row that gives every column one unit.
fn take_units(rows: &mut Vec<Row<'_>>, cells: &mut Cells<'_>) {
    // It stands between the header and the first row of numbers.
    let Some(first @ 2..) = rows.iter().position(Row::has_number) else { return };
    let row = &rows[first - 1];
    let last = row.width() - 1;
    let unit = Unit::named(row.cell(last)).filter(Unit::is_time);
    if last > 1 && unit.is_some() && row.cells().skip(1).all(|cell| Unit::named(cell) == unit) {
        cells.scale.name(row.cell(last), unit);
        rows.remove(first - 1);
    }
}

/// Whether the first row, after `skip` cells, has what the first column has beneath it.
fn starts_alike(rows: &[Row<'_>], skip: usize) -> bool {
    rows[0].cells().skip(skip).eq(rows[1..].iter().map(|row| row.cell(0)))
}

/// Whether the cells after the first `skip` are 0, 1, 2 and so on, or 1, 2, 3.
fn counts_up(row: &Row<'_>, skip: usize) -> bool {
    row.counts_from(0, skip) || row.counts_from(1, skip)
}

fn all_rows<'s>(sheet: &'s Sheet<'_>) -> Result<Vec<Row<'s>>, Unreadable> {
    let (mut reader, mut rows) = (sheet.rows(), Vec::new());
    while let Some(row) = reader.next_from(0)? {
        if row.len() > MAX_SITES + 2 {
            return Err(row.refuse(0, too_many_sites()));
        }
        rows.push(row.clone());
        if rows.len() > MAX_SITES + 100 {
            break;
        }
    }
    let widest = rows.iter().filter(|row| row.has_number()).map(Row::width).max();
    if let Some(first) = rows.iter().find(|row| row.has_number()).filter(|_| widest == Some(1)) {
        return Err(first.refuse(0, format!("each row has one number, so it is no matrix; give {FORMS}")));
    }
    if let Some(cells) = widest.filter(|_| rows.len() > MAX_SITES + 100) {
        let reason =
            format!("it has thousands of rows of {cells} cells, so it is no square table; give {FORMS}");
        return Err(Unreadable::new(sheet.path, reason));
    }
    Ok(rows)
}

struct Shape {
    first_row: usize,
    /// Of delays.
    columns: usize,
    has_header: bool,
    /// Whether each row starts with its site's name.
    has_labels: bool,
}

impl Shape {
    fn of(sheet: &Sheet<'_>, rows: &[Row<'_>], is_numbered: Option<bool>) -> Result<Self, Unreadable> {
        let usual = &rows.get(rows.len() / 2).ok_or_else(|| Unreadable::new(sheet.path, "it has no rows"))?;
        let is_data = |row: &Row<'_>| row.has_number() && row.len() * 2 > usual.len().min(rows.len());
        let Some(mut first_row) = rows.iter().position(is_data) else {
            return Err(rows[0].refuse(0, format!("found no row of delays; give {FORMS}")));
        };
        let numbered = match is_numbered {
            Some(true) if rows.len() > first_row + 2 => Some(true),
            Some(false) => None,
            _ => has_numbers_for_labels(&rows[first_row..]),
        };
        first_row += usize::from(numbered.is_some());
        let named = rows[first_row..].iter().filter(|row| is_label(row.cell(0))).count();
        let has_labels = numbered.unwrap_or(named * 2 > rows.len() - first_row);
        // A triangle's first row may hold nothing but its label.
        if has_labels && first_row > 1 && rows[first_row - 1].width() == 1 && rows[first_row - 2].width() > 1
        {
            first_row -= 1;
        }
        let body = &rows[first_row..];
        // Only labels on both sides can tell which sites a table has that is not square.
        let widest = body.iter().map(Row::width).max().unwrap_or(0);
        let is_header =
            |row: &&Row<'_>| has_labels && widest > 3 && (widest - 1..=widest).contains(&row.width());
        let is_oblong = widest != body.len() + 1 && body.iter().all(|row| row.len() >= widest);
        let header = first_row.checked_sub(1).map(|above| &rows[above]).filter(is_header);
        let is_square = |header: &Row<'_>| header.width() == body.len() + 1 && widest <= header.width();
        let columns =
            if is_oblong && header.is_some_and(|it| !is_square(it)) { widest - 1 } else { body.len() };
        let width = columns + usize::from(has_labels);
        if let Some(odd) = body.iter().find(|row| row.len() < width || row.width() > width) {
            let found = if odd.len() < width { odd.len() } else { odd.width() };
            let reason = format!(
                "this row has {} and the table has {}; it must be square, with no totals or notes. Give {FORMS}",
                several(found - usize::from(has_labels), "delay"),
                several(body.len(), "row")
            );
            return Err(odd.refuse(found.min(width), reason));
        }
        if body.len() > MAX_SITES {
            return Err(body[MAX_SITES].refuse(0, too_many_sites()));
        }
        let has_header = first_row > 0 && (columns..=width).contains(&rows[first_row - 1].width());
        Ok(Self { first_row, columns, has_header, has_labels })
    }
}

/// Whether the first row numbers the sites, and if so, whether the first column does too. A symmetric table
/// also starts alike in both directions, but its corner is like the rest of its diagonal.
fn has_numbers_for_labels(rows: &[Row<'_>]) -> Option<bool> {
    let (top, body) = rows.split_first()?;
    let blank_diagonal = body.iter().zip(1..).all(|(row, column)| is_blank(row.cell(column)));
    let odd_corner =
        is_label(top.cell(0)) || (is_blank(top.cell(0)) && (!blank_diagonal || counts_up(top, 1)));
    if body.len() < 2 {
        None
    } else if starts_alike(rows, 0) || (starts_alike(rows, 1) && odd_corner) {
        Some(true)
    } else {
        (top.width() == body.len() && counts_up(top, 0)).then_some(false)
    }
}

/// A label that only the rows or only the columns have.
struct Lone<'r> {
    row: &'r Row<'r>,
    column: usize,
}

impl Lone<'_> {
    fn name(&self) -> &str {
        self.row.cell(self.column)
    }
}

fn is_total(label: &str) -> bool {
    TOTALS.contains(&label.to_lowercase().as_str())
}

/// With labels on both sides, which may be in another order, and of which some may be on one side only.
fn read_labelled(
    header: &Row<'_>,
    body: &[Row<'_>],
    sites: usize,
    cells: &mut Cells<'_>,
) -> Result<Table, Unreadable> {
    let (mut pairs, mut row_sites) = (Pairs::default(), FxHashMap::default());
    for row in body {
        let site = pairs.site(row.cell(0)).map_err(|why| row.refuse(0, why))?;
        if row_sites.insert(row.cell(0).to_lowercase(), site).is_some() {
            return Err(row.refuse(0, format!("{} has two rows; give each site one", quoted(row.cell(0)))));
        }
    }
    let site_of = |label: &str| row_sites.get(&label.to_lowercase()).copied();
    let (mut columns, mut lone_columns, mut units) = (Vec::new(), Vec::new(), Vec::new());
    for column in header.width() - sites..header.width() {
        let label = header.cell(column);
        // As in `Oslo (ms)`.
        let (name, unit) = match (label.split_once(['(', '[']), unit_in(label).filter(Unit::is_time)) {
            (Some((name, _)), Some(unit)) if site_of(label).is_none() => (name.trim(), Some(unit)),
            _ => (label, None),
        };
        let site =
            site_of(name).map_or_else(|| pairs.site(name), Ok).map_err(|why| header.refuse(column, why))?;
        if columns.contains(&site) {
            return Err(
                header.refuse(column, format!("{} has two columns; give each site one", quoted(name)))
            );
        }
        if site_of(name).is_none() {
            lone_columns.push(Lone { row: header, column });
        }
        columns.push(site);
        units.push(unit);
    }
    // The rows' sites were numbered first.
    let rows = || body.iter().zip(0..);
    let lone_rows =
        rows().filter(|(_, site)| !columns.contains(site)).map(|(row, _)| Lone { row, column: 0 });
    let lone: Vec<Lone<'_>> = lone_rows.chain(lone_columns).collect();
    let are_most_lone = lone.len() * 2 >= body.len() + sites;
    if let Some(odd) = lone.iter().find(|it| is_total(it.name())).or(lone.first().filter(|_| are_most_lone)) {
        let name = quoted(odd.name());
        let reason =
            format!("{name} is on one side only; give rows and columns the same labels, and no totals");
        return Err(odd.row.refuse(odd.column, reason));
    }
    if let Some(last) =
        body.last().filter(|it| is_total(it.cell(0)) && cells.settings.rules == Rules::Current)
    {
        let name = quoted(last.cell(0));
        return Err(last.refuse(0, format!("{name} is no site; save the table without its totals")));
    }
    if !lone.is_empty() {
        cells.reading.tell("on one side", choices(lone.iter().map(Lone::name)));
    }
    for (row, from) in rows() {
        for (column, &to, &unit) in izip!(1.., &columns, &units) {
            if to != from || !is_blank(row.cell(column)) {
                pairs.add(from, to, cells.read_at(row, column, unit)?);
            }
        }
    }
    Ok(pairs.into_table(&mut cells.reading))
}
