//! summary.md, for a pull request. All that a user or a server wrote stands in code, where no renderer reads it as markup.

use itertools::Itertools;

use super::checks::Check;
use super::gate::Outcome;
use super::tables::Table;
use crate::words::several;

pub(super) const FILE: &str = "summary.md";
/// These keep it within what a comment can hold.
const MOST_ROWS: usize = 50;
const MOST_REASONS: usize = 10;

/// More backticks than any run of them in the text has.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|it| it != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(least))
}

fn code(text: &str) -> String {
    let (text, fence) = (text.replace(char::is_control, " "), fence(text, 1));
    let pad = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

fn block(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end().replace('\r', " "))
}

fn table(table: &Table) -> String {
    let columns = table.columns_for_reading();
    let cell = |text: &str, is_text: bool| {
        let is_word = |word: &str| {
            word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') && word.trim_matches('_') == word
        };
        let is_plain = text.split([' ', '-']).all(is_word);
        // Even in code, a bar ends a cell. A backslash before it would undo its escape.
        let text = if is_plain || !is_text { text.into() } else { code(&text.replace("\\|", "\\ |")) };
        text.replace('|', "\\|")
    };
    let row = |place: usize| {
        columns.iter().map(|(texts, is_text)| cell(&texts[place], *is_text || place == 0)).join(" | ")
    };
    let rule = columns.iter().map(|(_, is_text)| if *is_text { "---" } else { "---:" }).join(" | ");
    let rows = [row(0), rule].into_iter().chain((1..=table.rows.len().min(MOST_ROWS)).map(row));
    let more = table.rows.len().checked_sub(MOST_ROWS).filter(|more| *more > 0);
    let more = more.map(|more| format!("\nThe CSV file has {}.\n", several(more, "more row")));
    rows.map(|row| format!("| {row} |\n")).chain(more).collect()
}

/// Without `is_gate`, the checks only say that it ran.
pub(super) fn summary(
    name: &str,
    checks: &[Check],
    is_gate: bool,
    figures: &Table,
    evidence: &str,
) -> String {
    let unmet = Vec::from_iter(checks.iter().filter(|it| it.outcome != Outcome::Met));
    let (all, some) = (several(checks.len(), "check"), unmet.len());
    let verdict = match unmet.iter().map(|it| it.outcome).max() {
        None if is_gate => format!("**Passed:** {} of {all} met.", checks.len()),
        None => "**Finished.** Nothing was required.".into(),
        Some(Outcome::Undecided) => format!("**Undecided:** the harness left {some} of {all} open."),
        Some(_) => format!("**Failed:** {some} of {all} not met."),
    };
    let more = (some > MOST_REASONS).then(|| format!("and {} more", some - MOST_REASONS));
    let reasons = unmet
        .iter()
        .take(MOST_REASONS)
        .map(|it| it.reason.replace(char::is_control, " "))
        .chain(more)
        .join("\n");
    let parts = [
        Some(format!("## peerbench: {}\n\n{verdict}\n", code(name))),
        (some > 0).then(|| block(&reasons)),
        Some(table(figures)),
        Some(format!("### Evidence\n\n{}", block(evidence))),
    ];
    parts.into_iter().flatten().join("\n")
}
