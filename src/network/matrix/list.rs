//! A matrix as a list of `from,to,value` rows.

use super::cells::{Cells, Pairs, Table};
use super::square;
use crate::input::{Reading, Row, Sheet, Unit, Unreadable, is_number, plain_id, quoted};

const FROM_NAMES: &[&str] =
    &["from", "source", "src", "origin", "from_region", "source_region", "src_ip", "src_addr"];
const TO_NAMES: &[&str] =
    &["to", "destination", "dst", "dest", "target", "to_region", "destination_region", "dst_ip", "dst_addr"];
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
];

pub(super) struct Layout<'s> {
    from: usize,
    to: usize,
    value: usize,
    first_line: usize,
    /// The header, or else the first row.
    model: Row<'s>,
    has_header: bool,
    skipped: Option<String>,
}

impl<'s> Layout<'s> {
    /// `None` where the file with these first rows is no list.
    pub fn find(head: &[Row<'s>], chosen: Option<&str>) -> Result<Option<Self>, Unreadable> {
        let layout = |start: usize, has_header: bool, [from, to, value]: [usize; 3]| {
            let (model, skipped) = (head[start].as_header(), Row::titles_skipped(&head[..start]));
            let with_units = head
                .get(start + 1)
                .filter(|_| has_header)
                .and_then(|it| Some((model.with_units(it)?, it.line + 1)));
            let first_line = model.line + usize::from(has_header);
            let (model, first_line) = with_units.unwrap_or((model, first_line));
            Some(Self { from, to, value, first_line, model, has_header, skipped })
        };
        for (index, row) in head.iter().enumerate() {
            let header = row.as_header();
            let (Some(from), Some(to)) = (header.column_named(FROM_NAMES)?, header.column_named(TO_NAMES)?)
            else {
                continue;
            };
            let third = (0..3).find(|column| header.width() == 3 && ![from, to].contains(column));
            // A title can say "from" and "to" as well.
            let heads_rows = head.get(index + 1).is_none_or(|next| {
                next.match_width(&header).is_ok() && (next.has_number() || !row.is_comment())
            });
            let value = match chosen {
                Some(name) => header.column_named(&[name])?,
                None => header.column_named(VALUE_NAMES)?.or(third),
            };
            match value {
                Some(value) if heads_rows => return Ok(layout(index, true, [from, to, value])),
                None if heads_rows && !row.is_comment() => {
                    let names = header.cells().take(20).map(quoted).collect::<Vec<_>>().join(", ");
                    let reason = format!(
                        "found no column of delays among {names}; name one as network.latency_matrix.column"
                    );
                    return Err(header.refuse(0, reason));
                }
                _ => {}
            }
        }
        let is_data = |row: &Row<'_>| !row.is_comment() && row.width() == 3 && row.has_number();
        let Some(first) = head.iter().position(is_data).filter(|_| chosen.is_none()) else { return Ok(None) };
        let body: Vec<Row<'_>> = head[first..].iter().filter(|row| !row.is_comment()).cloned().collect();
        let wider = body.iter().filter(|row| row.width() > 3).count();
        let is_fraction = |cell: &str| is_number(cell) && plain_id(cell).contains(['.', ',']);
        let lacks_sites = body.iter().any(|row| is_fraction(row.cell(0)) || is_fraction(row.cell(1)));
        if wider * 2 >= body.len() || lacks_sites || is_small_table(head, &body) {
            return Ok(None);
        }
        let header =
            first.checked_sub(1).filter(|above| head[*above].width() == 3 && !head[*above].is_comment());
        Ok(layout(header.unwrap_or(first), header.is_some(), [0, 1, 2]))
    }

    /// A warning where the header names another unit than the one that is applied.
    pub fn other_unit(&self, seconds_per_unit: f64) -> Option<String> {
        self.model
            .unit_of(self.value)
            .filter(|stated| matches!(stated, Unit::Sized(size) if *size != seconds_per_unit))?;
        let name = quoted(self.model.cell(self.value));
        Some(format!("the unit in {name} is not applied; set network.latency_matrix.unit"))
    }

    pub fn read(
        self,
        sheet: &Sheet<'_>,
        cells: &mut Cells,
        reading: &mut Reading,
    ) -> Result<Table, Unreadable> {
        let (mut rows, mut pairs) = (sheet.rows(), Pairs::default());
        while let Some(row) = rows.next_from(self.first_line)? {
            row.match_width(&self.model)?;
            let [from, to] = [self.from, self.to]
                .map(|it| pairs.site(plain_id(row.cell(it))).map_err(|why| row.refuse(it, why)));
            pairs.add(from?, to?, cells.delay(row, self.value)?);
        }
        let value = if self.has_header { quoted(self.model.cell(self.value)) } else { "value".into() };
        reading.facts.push(("form", format!("a list of from, to and {value}")));
        reading.warnings.extend(self.skipped);
        Ok(pairs.into_table(reading))
    }
}

/// Three columns also make a table of three sites, or of two with labels.
fn is_small_table(head: &[Row<'_>], body: &[Row<'_>]) -> bool {
    let is_delay = |cell: &str| is_number(cell) || square::is_blank(cell);
    if body.len() > 4 || !body.iter().all(|row| is_delay(row.cell(1))) {
        return false;
    }
    let mut sites: Vec<&str> = body.iter().flat_map(|row| [row.cell(0), row.cell(1)]).collect();
    sites.sort_unstable();
    sites.dedup();
    let is_zero = |cell: &str| square::is_blank(cell) || cell.trim_matches(['0', '.', ',']).is_empty();
    let last_three = &head[head.len().saturating_sub(3)..];
    let zero_diagonal = last_three.iter().enumerate().skip(1).all(|(site, row)| is_zero(row.cell(site)));
    // Three rows of a list could only cover three sites.
    (last_three.len() == 3 && zero_diagonal)
        || body.iter().any(|row| !is_delay(row.cell(0)))
        || (body.len() == 3 && sites.len() > 3)
}
