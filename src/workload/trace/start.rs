//! Where a table begins, beneath its titles and comments.

use super::roles::{Role, count_named};
use super::settings::FORMS;
use crate::input::{Row, Unreadable};

/// The row that the table starts with, and whether that is a header.
pub(super) fn find_start(head: &[Row<'_>], roles: &[Role<'_>]) -> Result<(usize, bool), Unreadable> {
    let mut best = (0, 0);
    for (index, row) in head.iter().enumerate() {
        let header = row.as_header();
        let known = count_named(roles, &header);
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
    // pandas numbers the columns that have no names.
    if head[0].cell(0).is_empty() && head[0].counts_from(0, 1) {
        return Ok((0, true));
    }
    let last = &head[head.len() - 1];
    let is_tcl = |row: &&Row<'_>| row.cell(0).starts_with("$n");
    if let Some(first) = head.iter().find(is_tcl).filter(|_| is_tcl(&last)) {
        return Err(first.refuse(0, "this looks like ns-2; set movement.trace.format = \"ns2\""));
    }
    // The ONE simulator begins with the bounds of the time and of two or three axes.
    let is_bounds = |row: &Row<'_>| {
        row.line == head[0].line
            && [6, 8].contains(&row.width())
            && head.len() > 2
            && head[1..].iter().all(|it| it.width() == 4)
    };
    // GeoLife ends its preamble with a row of eight cells and a row of one.
    let is_preamble = |index: usize| {
        head[index].width() != last.width()
            && head.get(index + 1).is_some_and(|next| next.width() == 1 && next.has_number())
    };
    let is_data = |row: &Row<'_>| {
        !row.is_comment() && row.has_number() && row.width() >= last.width().min(3) && !is_bounds(row)
    };
    let Some(first) = (0..head.len()).find(|index| is_data(&head[*index]) && !is_preamble(*index)) else {
        return Err(last.refuse(0, format!("found no row with numbers; give {FORMS}")));
    };
    let is_as_wide =
        |index: &usize| (head[first].width()..=head[first].len()).contains(&head[*index].width());
    let above = |below: usize| head[..below].iter().rposition(|row| !row.is_comment()).filter(is_as_wide);
    let header = above(first)
        .map(|row| above(row).filter(|names| head[*names].with_units(&head[row]).is_some()).unwrap_or(row));
    Ok((header.unwrap_or(first), header.is_some()))
}
