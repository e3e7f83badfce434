//! summary.csv, as the page shows and sorts it.

use itertools::Itertools;

use crate::report::columns::{Field, grows_when_saturated};
use crate::report::naming::{name_of, quantity, title_of};
use crate::report::results::Results;
use crate::report::tables;
use crate::words::plain_number;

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
        let (table, mut brief) = (tables::summary(results), tables::brief(results).header);
        // A row's label has them.
        brief.retain(|name| !results.point_columns().contains(&name.as_str()));
        if let Some(status) =
            brief.iter().position(|name| name == "status").filter(|place| place + 1 < brief.len())
        {
            brief.swap(status, status + 1);
        }
        let mut listing = Self {
            headings: Vec::new(),
            rows: results.summaries.iter().map(|it| (name_of(it), Vec::new())).collect(),
        };
        // The main columns come first, so that a phone shows the delay.
        let mut columns: Vec<_> = table.header.iter().enumerate().collect();
        columns.sort_by_key(|(_, name)| brief.iter().position(|main| main == *name).unwrap_or(usize::MAX));
        for (place, name) in columns {
            let fields = || table.rows.iter().map(|row| &row[place]);
            if fields().all(|field| *field == Field::Empty) {
                continue;
            }
            let is_text = fields().any(|field| matches!(field, Field::Text(_)));
            let column = results.column(name);
            let is_fractional = column.is_some()
                && (tables::is_time(name) || fields().filter_map(Field::number).any(|it| it.fract() != 0.0));
            let class = [(is_text, "text"), (!brief.contains(name), "more"), (name == "note", "note")];
            let class = class.into_iter().filter(|(applies, _)| *applies).map(|(_, class)| class).join(" ");
            for (((_, row), field), point) in listing.rows.iter_mut().zip(fields()).zip(&results.summaries) {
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
