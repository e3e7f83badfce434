//! A matrix as a list of `from,to,value` rows.

use itertools::Itertools;

use super::cells::{Cells, says_round_trip, unit_in};
use super::settings::{KEYS, MatrixSettings};
use super::square;
use super::table::{Pairs, Table};
use crate::input::{Heading, Row, Sheet, Unit, Unreadable, choices, is_number, plain_id, quoted};

const FROM_NAMES: &[&str] = &[
    "from",
    "source",
    "src",
    "origin",
    "from_region",
    "source_region",
    "src_ip",
    "src_addr",
    "source_id",
    "src_id",
    "from_id",
];
const TO_NAMES: &[&str] = &[
    "to",
    "destination",
    "dst",
    "dest",
    "target",
    "to_region",
    "destination_region",
    "dst_ip",
    "dst_addr",
    "destination_id",
    "dst_id",
    "to_id",
];
const VALUE_NAMES: &[&str] = &[
    "value",
    "rtt",
    "latency",
    "delay",
    "ping",
    "ms",
    "median",
    "avg",
    "average",
    "mean",
    "rtt_avg",
    "avg_rtt",
    "avg_latency",
    "one_way",
    "one_way_delay",
    "one_way_latency",
    "owd",
    "round_trip",
    "round_trip_time",
];
const UNIT_NAMES: &[&str] = &["unit", "units", "time_unit", "rtt_unit", "latency_unit", "delay_unit"];
/// Words of columns that hold no delays.
const OTHER_NAMES: &[&str] = &[
    "bandwidth",
    "bw",
    "throughput",
    "capacity",
    "mbps",
    "distance",
    "loss",
    "hops",
    "count",
    "jitter",
    "std",
    "stddev",
    "mdev",
    "timestamp",
    "cost",
    "price",
];

pub(super) struct Layout<'s> {
    from: usize,
    to: usize,
    value: usize,
    heading: Heading<'s>,
}

/// The columns that a header names.
struct Named {
    from: usize,
    to: usize,
    value: Option<usize>,
}

/// `None` where the row is not a list's header.
fn named_columns(header: &Row<'_>, settings: &MatrixSettings) -> Result<Option<Named>, Unreadable> {
    let value = match &settings.column {
        Some(name) => header.column_named(&[name])?,
        None => header.column_named(VALUE_NAMES)?,
    };
    let [from, to] = match &settings.site_columns {
        Some([from, to]) => [header.column_named(&[from])?, header.column_named(&[to])?],
        None => [header.column_named(FROM_NAMES)?, header.column_named(TO_NAMES)?],
    };
    // Of three columns, those that are not named follow from those that are.
    let mut others = (0..3).filter(|it| header.width() == 3 && ![from, to, value].contains(&Some(*it)));
    let may_infer = value.is_some() && settings.site_columns.is_none();
    let [from, to] = [from, to].map(|site| site.or_else(|| others.next().filter(|_| may_infer)));
    let value = value.or_else(|| others.next().filter(|_| settings.column.is_none()));
    Ok(from.zip(to).map(|(from, to)| Named { from, to, value }))
}

/// A table that is not square may be a list whose sites have names of its own.
pub(super) fn or_a_list(error: Unreadable, head: &[Row<'_>]) -> Unreadable {
    match head.iter().any(|row| !row.has_number() && matches!(row.column_named(VALUE_NAMES), Ok(Some(_)))) {
        true => error.adding("for a list, name the columns from and to, as in network.latency_matrix.site_columns = [\"a\", \"b\"]"),
        false => error,
    }
}

impl<'s> Layout<'s> {
    /// `None` where the file with these first rows is no list.
    pub fn find(head: &[Row<'s>], settings: &MatrixSettings) -> Result<Option<Self>, Unreadable> {
        let layout = |start: usize, has_header: bool, [from, to, value]: [usize; 3]| {
            Some(Self { from, to, value, heading: Heading::at(head, start, has_header) })
        };
        for (index, row) in head.iter().enumerate() {
            let header = row.as_header();
            let Some(Named { from, to, value }) = named_columns(&header, settings)? else { continue };
            // A table of two sites may have `RTT` in its corner.
            if header.cells().skip(1).eq(head[index + 1..].iter().map(|row| row.cell(0))) {
                continue;
            }
            // A title can say "from" and "to" as well.
            let heads_rows = head.get(index + 1).is_none_or(|next| {
                next.match_width(&header).is_ok() && (next.has_number() || !row.is_comment())
            });

            match value {
                Some(value) if heads_rows => return Ok(layout(index, true, [from, to, value])),
                None if heads_rows && !row.is_comment() => {
                    let names = choices(header.cells());
                    let reason =
                        format!("found no column of delays among {names}; name one as {KEYS}.column");
                    return Err(header.refuse(0, reason));
                }
                _ => {}
            }
        }
        // With spaces between the cells, `40 ms` is two.
        let width =
            |row: &Row<'_>| row.width() - usize::from(row.width() == 4 && time_unit(row.cell(3)).is_some());
        let is_data = |row: &Row<'_>| !row.is_comment() && width(row) == 3 && row.has_number();
        let Some(first) = head.iter().position(is_data).filter(|_| !settings.names_columns()) else {
            return Ok(None);
        };
        let body: Vec<Row<'_>> = head[first..].iter().filter(|row| !row.is_comment()).cloned().collect();
        let wider = body.iter().filter(|row| width(row) > 3).count();
        let is_fraction = |cell: &str| is_number(cell) && plain_id(cell).contains(['.', ',']);
        let lacks_sites = body.iter().any(|row| is_fraction(row.cell(0)) || is_fraction(row.cell(1)));
        if wider * 2 >= body.len() || lacks_sites || head[first].width() == 3 && is_small_table(head, &body) {
            return Ok(None);
        }
        let header =
            first.checked_sub(1).filter(|above| head[*above].width() == 3 && !head[*above].is_comment());
        Ok(layout(header.unwrap_or(first), header.is_some(), [0, 1, 2]))
    }

    /// Where the header leaves open which column has the delays.
    fn doubt(&self, header: &Row<'_>) -> Option<String> {
        let unit = |column: usize| unit_in(header.cell(column));
        let is_time = |column: usize| unit(column).and_then(Unit::seconds).is_some_and(|size| size < 1.0);
        let is_other = |column: usize| header.has_word(column, OTHER_NAMES);
        let mut others = (0..header.width()).filter(|it| ![self.from, self.to, self.value].contains(it));
        let has_rival = !is_time(self.value) && others.any(|it| is_time(it) && !is_other(it));
        (has_rival || is_other(self.value) || unit(self.value).and_then(Unit::metres).is_some()).then(|| {
            let (name, names) = (quoted(header.cell(self.value)), choices(header.cells()));
            format!("{name} may not be the delays; name them as {KEYS}.column, among {names}")
        })
    }

    pub fn read(self, sheet: &Sheet<'_>, cells: &mut Cells<'_>) -> Result<Table, Unreadable> {
        let (mut rows, mut pairs) = (sheet.rows(), Pairs::default());
        let Heading { model, names, first_line, titles } = &self.heading;
        let (mut units, mut kinds) = (None, None);
        if let Some(names) = names {
            cells.heed(names.cell(self.value)).map_err(|why| names.refuse(self.value, why))?;
            units = names.column_named(UNIT_NAMES)?;
            kinds = names.column_named(&["metric", "type", "kind", "measure"]).unwrap_or_default();
            cells.reading.doubts.extend(self.doubt(names).filter(|_| cells.settings.column.is_none()));
        }
        let units = units.or((names.is_none() && model.width() == 4).then_some(3));
        while let Some(row) = rows.next_from(*first_line)? {
            row.match_width(model)?;
            if let Some(column) = kinds
                && let Some(round_trip) = says_round_trip(row.cell(column))
            {
                cells.heed_way(round_trip, row.cell(column)).map_err(|why| row.refuse(column, why))?;
            }
            let unit = units.map(|column| row.cell(column)).filter(|unit| !unit.is_empty());
            if let Some(unknown) = unit.filter(|unit| time_unit(unit).is_none()) {
                cells.scale.name(unknown, Some(Unit::Unknown));
            }
            let mut site =
                |column| pairs.site(plain_id(row.cell(column))).map_err(|why| row.refuse(column, why));
            let (from, to) = (site(self.from)?, site(self.to)?);
            pairs.add(from, to, cells.read_at(row, self.value, unit.and_then(time_unit))?);
        }
        let value = names.as_ref().map_or("value".into(), |it| quoted(it.cell(self.value)));
        cells.reading.tell("form", format!("a list of from, to and {value}"));
        cells.finish(titles);
        Ok(pairs.into_table(&mut cells.reading))
    }
}

fn time_unit(cell: &str) -> Option<Unit> {
    Unit::named(cell).filter(Unit::is_time)
}

/// Three columns also make a table of three sites, or of two with labels.
fn is_small_table(head: &[Row<'_>], body: &[Row<'_>]) -> bool {
    let is_delay = |cell: &str| is_number(cell) || square::is_blank(cell);
    if body.len() > 4 || !body.iter().all(|row| is_delay(row.cell(1))) {
        return false;
    }
    let sites = body.iter().flat_map(|row| [row.cell(0), row.cell(1)]).unique().count();
    let is_zero = |cell: &str| square::is_blank(cell) || cell.trim_matches(['0', '.', ',']).is_empty();
    let last_three = &head[head.len().saturating_sub(3)..];
    let zero_diagonal = last_three.iter().enumerate().skip(1).all(|(site, row)| is_zero(row.cell(site)));
    // Three rows of a list could only cover three sites.
    (last_three.len() == 3 && zero_diagonal)
        || body.iter().any(|row| !is_delay(row.cell(0)))
        || (body.len() == 3 && sites > 3)
}
