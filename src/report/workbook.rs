//! The results as an .xlsx workbook.

use anyhow::Result;
use rust_xlsxwriter::{
    Chart, ChartEmptyCells, ChartLegendPosition, ChartLine, ChartMarker, ChartMarkerType, ChartSolidFill,
    ChartType, Color, Format, Workbook, Worksheet,
};

use super::charts::{Layout, caption};
use super::columns::Field;
use super::draw::Colour;
use super::naming::title_of;
use super::results::Results;
use super::tables::{self, Table};
use super::wording::Voice;
use super::{capacity_table, claims, groups, phases};
use crate::measure::Status;

const CHART_SHEET: &str = "Chart";
const CHARTED: &str = "mean_ms";
/// A field holds 32,767 characters.
const LONGEST_TEXT: usize = 32_000;

pub(crate) fn workbook(results: &Results, timeline: Option<Table>) -> Result<Vec<u8>> {
    let mut book = Workbook::new();
    if let Some(table) = capacity_table::table(results) {
        book.push_worksheet(sheet("Capacity", &table)?);
    }
    book.push_worksheet(sheet("Summary", &tables::summary(results))?);
    book.push_worksheet(chart_sheet(&Layout::of(results))?);
    book.push_worksheet(sheet("Runs", &tables::runs(results))?);
    if let Some(table) = phases::table(results) {
        book.push_worksheet(sheet("Phases", &table)?);
    }
    if let Some(table) = groups::table(results) {
        book.push_worksheet(sheet("Groups", &table)?);
    }
    if let Some(table) = claims::table(&claims::verdicts(results)) {
        book.push_worksheet(sheet("Claims", &table)?);
    }
    if let Some(table) = timeline {
        book.push_worksheet(sheet("Timeline", &table)?);
    }
    book.push_worksheet(sheet("About", &about(results))?);
    Ok(book.save_to_buffer()?)
}

/// Text is written as text, so nothing in it is ever run as a formula.
fn sheet(name: &str, table: &Table) -> Result<Worksheet> {
    let mut sheet = Worksheet::new();
    let heading = Format::new().set_bold().set_background_color(Color::RGB(0xEC_EF_F2));
    sheet.set_name(name)?.set_freeze_panes(1, 0)?.write_row_with_format(0, 0, &table.header, &heading)?;
    for (row, fields) in (1..).zip(&table.rows) {
        for (column, field) in (0..).zip(fields) {
            match field {
                Field::Empty => continue,
                Field::Text(text) => {
                    sheet.write_string(row, column, text.chars().take(LONGEST_TEXT).collect::<String>())?
                }
                Field::Number(number) => sheet.write_number(row, column, *number)?,
            };
        }
    }
    sheet.autofit();
    Ok(sheet)
}

fn about(results: &Results) -> Table {
    let manifest = &results.manifest;
    let facts = [
        ("experiment", manifest.name.clone()),
        ("method", caption::method(results)),
        ("peerbench", manifest.program_version.clone()),
        ("started", manifest.started.clone()),
    ];
    let assumptions = caption::assumptions(results).into_iter().map(|sentence| ("assumptions", sentence));
    let warnings = Voice::Console.warnings(results).into_iter().map(|warning| ("warning", warning));
    let facts = facts.into_iter().chain(assumptions).chain(warnings);
    Table::new(&["about", "value"], facts.map(|(name, fact)| vec![Field::text(name), Field::Text(fact)]))
}

/// The mean delay, with a row for each place and a column for each series, and a chart of that.
fn chart_sheet(Layout { axis, sweep, .. }: &Layout) -> Result<Worksheet> {
    let places = sweep.places();
    let row = |&place: &f64| {
        let swept = sweep.series.iter().map(|series| series.at(place));
        let points: Vec<_> = swept.chain(sweep.references.iter().map(|it| Some(it.points[0].1))).collect();
        let x = match points.iter().flatten().next() {
            Some(point) if axis.scale.is_named => Field::text(axis.value(point)),
            _ => Field::Number(place),
        };
        // A chart cannot mark a lower bound, so it would pass for a mean.
        let sound = points.iter().map(|point| point.filter(|it| it.status() == Status::Ok));
        [x].into_iter().chain(sound.map(|point| point.map_or(Field::Empty, |it| it.field(CHARTED)))).collect()
    };
    let header = [axis.scale.title.clone()].into_iter().chain(sweep.all().map(|series| series.label.clone()));
    let table = Table { header: header.collect(), rows: places.iter().map(row).collect() };
    let mut sheet = sheet(CHART_SHEET, &table)?;
    if places.is_empty() {
        return Ok(sheet);
    }

    let kind = if axis.scale.is_named { ChartType::Column } else { ChartType::ScatterStraightWithMarkers };
    let mut chart = Chart::new(kind);
    let fields = |column: u16| (CHART_SHEET, 1, column, places.len() as u32, column);
    for (column, series) in (1..).zip(sweep.all()) {
        let Colour(red, green, blue, _) = series.style.colour;
        let colour = Color::RGB(u32::from_be_bytes([0, red, green, blue]));
        // Names go by reference, since the library would read a text such as "=A1" as a formula.
        let drawn = chart.add_series().set_name((CHART_SHEET, 0, column));
        drawn.set_categories(fields(0)).set_values(fields(column));
        let mut fill = ChartSolidFill::new();
        fill.set_color(colour);
        if axis.scale.is_named {
            drawn.set_format(&mut fill);
        } else {
            drawn.set_format(ChartLine::new().set_color(colour));
            drawn.set_marker(ChartMarker::new().set_type(ChartMarkerType::Circle).set_format(&mut fill));
        }
    }
    chart.title().set_name("Mean delay at the points whose status is ok");
    if !axis.scale.title.is_empty() {
        chart.x_axis().set_name(axis.scale.title.as_str());
    }
    if axis.scale.is_log {
        chart.x_axis().set_log_base(10);
    }
    chart.y_axis().set_name(&title_of(CHARTED));
    chart.legend().set_position(ChartLegendPosition::Bottom);
    chart.show_empty_cells_as(ChartEmptyCells::Connected).set_width(760).set_height(460);
    sheet.insert_chart(1, table.header.len() as u16 + 1, &chart)?;
    Ok(sheet)
}
