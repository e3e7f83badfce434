//! The user's own labels, ranges and scales, applied to finished panels.

use crate::experiment::{AxisRange, FigureKind, FigureSettings, KeyValue, Spacing};
use crate::report::columns;
use crate::report::draw::{Panel, Scale};
use crate::words::counted;

/// Returns a warning for each label that names nothing.
pub(super) fn apply(
    settings: &FigureSettings,
    panels: &mut [Panel],
    omissions: &mut Vec<String>,
) -> Vec<String> {
    let mut adjust = |scale: &mut Scale, axis: &str, range: Option<AxisRange>, spacing: Option<Spacing>| {
        let refusal = format!("The {axis} axis has names, and so no range or scale.");
        if !scale.is_named {
            *scale = scale.adjusted(range.map(AxisRange::get), spacing.map(|it| it == Spacing::Log));
        } else if (range.is_some() || spacing.is_some()) && !omissions.contains(&refusal) {
            omissions.push(refusal);
        }
    };
    let first_unit = panels.first().map(|panel| panel.y.unit().to_owned());
    let is_of_lines = settings.kind.unwrap_or_default() == FigureKind::Line;
    for panel in panels.iter_mut() {
        let is_meant = !is_of_lines || Some(panel.y.unit()) == first_unit.as_deref();
        adjust(&mut panel.x, "x", settings.x_range, settings.x_scale);
        let values = panel.heat.as_mut().map_or(&mut panel.y, |heat| &mut heat.colours);
        adjust(values, "y", settings.y_range.filter(|_| is_meant), settings.y_scale);
        let y_label = settings.y_label.as_ref().filter(|_| is_meant);
        for (scale, label) in [(&mut panel.x, settings.x_label.as_ref()), (&mut panel.y, y_label)] {
            scale.title = label.cloned().unwrap_or(std::mem::take(&mut scale.title));
        }
        if settings.lets_saturated_leave() {
            panel.flag_those_off_the_chart();
        }
    }
    if let outside @ 1.. = panels.iter().map(Panel::values_outside).sum() {
        omissions.push(format!(
            "{} outside the chosen ranges.",
            counted(outside as f64, "value lies", "values lie")
        ));
    }
    let mut unused: Vec<&KeyValue> = settings.labels.iter().collect();
    // A column's label is its panel's heading, which the layout has set.
    let is_column =
        |key: &String| columns::find(key).is_some() || settings.y.iter().flatten().any(|it| it == key);
    unused.retain(|label| !is_column(&label.key));
    for name in panels.iter_mut().flat_map(names) {
        let mut found: Vec<_> =
            settings.labels.iter().filter_map(|label| Some((find_word(name, &label.key)?, label))).collect();
        // Of two that overlap, the first counts, or else the longer.
        found.sort_by_key(|(start, label)| (*start, usize::MAX - label.key.len()));
        let (mut relabelled, mut done) = (String::new(), 0);
        for (start, label) in found {
            unused.retain(|it| it.key != label.key);
            if start >= done {
                relabelled.extend([&name[done..start], &label.value]);
                done = start + label.key.len();
            }
        }
        *name = relabelled + &name[done..];
    }
    unused.iter().map(|label| format!("No series is called {}.", label.key)).collect()
}

/// Every text that names a series.
fn names(Panel { title, x, y, lines, rules, heat, .. }: &mut Panel) -> impl Iterator<Item = &mut String> {
    let ticks = [x, y].into_iter().filter(|scale| scale.is_named).flat_map(|scale| &mut scale.ticks);
    let labels =
        lines.iter_mut().map(|line| &mut line.label).chain(rules.iter_mut().map(|rule| &mut rule.label));
    labels.chain(ticks.map(|tick| &mut tick.1)).chain(heat.is_some().then_some(title))
}

/// Where it stands on its own, and not as a part of a longer name.
fn find_word(text: &str, word: &str) -> Option<usize> {
    let is_inner = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let mut starts = text.match_indices(word).map(|(start, _)| start);
    starts.find(|start| {
        !text[..*start].ends_with(is_inner) && !text[start + word.len()..].starts_with(is_inner)
    })
}
