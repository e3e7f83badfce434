//! summary.csv and phases.csv, as the page shows and sorts them.

use itertools::Itertools;

use crate::report::columns::{Field, grows_when_saturated};
use crate::report::naming::{name_of, quantity, title_of};
use crate::report::phases;
use crate::report::results::{Results, Summary};
use crate::report::tables::{self, Table};
use crate::words::plain_number;

/// More would make the page large.
const MOST_PHASES: usize = 300;

pub(super) struct Listing {
    pub headings: Vec<Heading>,
    /// Each with the name of its point.
    pub rows: Vec<(String, Vec<TableCell>)>,
}

pub(super) struct Heading {
    pub name: String,
    pub meaning: String,
    /// For the style sheet: `text` goes to the left, and `more` is hidden until all columns are asked for.
    pub class: String,
}

pub(super) struct TableCell {
    pub text: String,
    /// The number to sort by, where that is not the text without its commas.
    pub order: Option<f64>,
    pub class: String,
}

impl Listing {
    pub fn of(results: &Results) -> Self {
        let mut brief = tables::brief(results).header;
        // A row's label has them.
        brief.retain(|name| !results.point_columns().contains(&name.as_str()));
        if let Some(status) =
            brief.iter().position(|name| name == "status").filter(|place| place + 1 < brief.len())
        {
            brief.swap(status, status + 1);
        }
        let rows = Vec::from_iter(results.summaries.iter().map(|point| (name_of(point), point)));
        Self::with(results, &rows, &tables::header(results, "repeats"), &brief)
    }

    /// With what to say of any that it leaves out. `None` where there are none.
    pub fn of_phases(results: &Results) -> Option<(Self, String)> {
        let all = Some(phases::telling(results)).filter(|all| !all.is_empty())?;
        let label = |phase: &Summary| match results.summaries.len() {
            1 => phase.field("phase").to_string(),
            _ => format!("{}: {}", name_of(phase), phase.field("phase")),
        };
        let rows = Vec::from_iter(all.iter().take(MOST_PHASES).map(|phase| (label(phase), *phase)));
        let header = [vec!["kind"], phases::brief_columns(results, &all)].concat();
        let brief = Vec::from_iter(header.iter().map(|name| name.to_string()));
        let remainder = phases::remainder(&all, MOST_PHASES).unwrap_or_default();
        Some((Self::with(results, &rows, &header, &brief), remainder))
    }

    /// Only the columns in `brief` are shown at first.
    fn with(results: &Results, rows: &[(String, &Summary)], header: &[&str], brief: &[String]) -> Self {
        let table = Table::for_reading(rows.iter().map(|row| row.1), header);
        let mut listing =
            Self { headings: Vec::new(), rows: rows.iter().map(|row| (row.0.clone(), Vec::new())).collect() };
        // The main columns come first, so that a phone shows the delay.
        let mut columns: Vec<_> = table.header.iter().enumerate().collect();
        columns.sort_by_key(|(_, name)| brief.iter().position(|main| main == *name).unwrap_or(usize::MAX));
        for (place, name) in columns {
            let fields = || table.rows.iter().map(|row| &row[place]);
            if fields().all(|field| *field == Field::Empty) {
                continue;
            }
            let is_text = fields().any(tables::is_text);
            let column = results.column(name);
            let is_fractional = column.is_some()
                && (tables::is_time(name) || fields().filter_map(Field::number).any(|it| it.fract() != 0.0));
            let class = [(is_text, "text"), (!brief.contains(name), "more"), (name == "note", "note")];
            let class = class.into_iter().filter(|(applies, _)| *applies).map(|(_, class)| class).join(" ");
            for (((_, row), field), (_, point)) in listing.rows.iter_mut().zip(fields()).zip(rows) {
                let text = match field {
                    Field::Number(number) if point.status().gave_out() && grows_when_saturated(name) => {
                        format!("≥ {}", with_two_decimals(*number))
                    }
                    Field::Number(number) if is_fractional => with_two_decimals(*number),
                    Field::Number(number) => plain_number(*number),
                    _ => field.to_string(),
                };
                let order = quantity(field).map(|(number, _)| number);
                let order = order.filter(|number| text.replace(',', "").parse() != Ok(*number));
                let class = if name == "status" { format!("{class} status {text}") } else { class.clone() };
                row.push(TableCell { text, order, class });
            }
            let meaning = column.map_or_else(|| title_of(name), |column| column.label.into());
            listing.headings.push(Heading { name: name.clone(), meaning, class });
        }
        listing
    }
}

/// What is not nought never reads as nought.
fn with_two_decimals(number: f64) -> String {
    if number > 0.0 && number < 0.005 {
        return "<0.01".into();
    }
    let hundredths = (number * 100.0).round();
    format!("{}.{:02}", plain_number((hundredths / 100.0).trunc()), hundredths % 100.0)
}
