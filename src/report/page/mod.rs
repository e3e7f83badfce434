//! report.html: one file that works offline.

mod findings;
mod groups;
mod health;
mod table;
mod terms;

use std::path::Path;

use anyhow::Result;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};

use self::groups::GroupTable;
use self::health::Health;
use self::table::Listing;
use self::terms::{Glossary, SectionTerms};
use super::capacity::Capacity;
use super::charts::detail::{self, Subject};
use super::charts::over_time::{self, OverTime};
use super::charts::{Layout, Series, caption};
use super::claims::Verdict;
use super::draw::{Figure, Panel, Titles};
use super::naming::name_of;
use super::results::{Results, Summary};
use super::wording::{Account, Voice};
use super::world::{self, World};
use crate::measure::Machine;
use crate::store::{EXPERIMENT, Manifest};

/// These keep the page small and its charts legible, however large the sweep.
const MOST_PLACES: usize = 12;
const MOST_CURVES: usize = 6;
const MOST_WARNINGS: usize = 50;
/// Narrower than on paper, so that the type is 12 px or more on a phone.
const CHART_WIDTH: f64 = 880.0;

/// Its type annotations have braces that a template would take for its own.
const SCRIPT: &str = include_str!("../../../templates/report.js");

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'r> {
    manifest: &'r Manifest,
    method: String,
    tested: String,
    answer: String,
    findings: Vec<String>,
    groups: Option<GroupTable>,
    account: Account<'r>,
    /// That of the worst point: its title, its picture, and its caption.
    map: Option<(String, String, String)>,
    /// Each figure's panels, and its caption.
    figures: Vec<(Vec<Chart>, &'r str)>,
    /// With a remark on any rows that it lacks.
    phases: Option<(Listing, String)>,
    close_ups: Vec<CloseUp>,
    worlds: &'r [World],
    worlds_caption: &'r str,
    worlds_json: String,
    listing: Listing,
    verdicts: &'r [Verdict],
    warnings: Vec<String>,
    health: Health,
    assumptions: Vec<String>,
    machines: Vec<String>,
    command: String,
    experiment: String,
    terms: SectionTerms,
}

/// One panel on its own, so that panels can stack on a narrow screen.
struct Chart {
    title: String,
    svg: String,
    words: String,
}

impl Chart {
    fn of(panel: Panel) -> Self {
        let colours = panel.heat.as_ref().map(|heat| format!("{} ", heat.colours.title));
        let title = colours.unwrap_or_default() + &panel.title;
        let canvas = Figure { titles: Titles::default(), panels: vec![panel] }.draw_at(CHART_WIDTH);
        Self { title, svg: canvas.svg(), words: canvas.words() }
    }
}

/// The points at one place of the sweep, in detail.
struct CloseUp {
    title: String,
    is_shown: bool,
    /// For each point that is not `ok`.
    reasons: Vec<String>,
    charts: Vec<Chart>,
    /// How to read those over time.
    notes: String,
}

impl CloseUp {
    fn of(results: &Results, title: String, is_shown: bool, subjects: &[Subject]) -> Self {
        let reasons = subjects.iter().filter_map(|it| caption::reason(it.point)).collect();
        let course = (!opens_over_time(results)).then(|| OverTime::close_up(subjects, results));
        let mut panels = Vec::from_iter(course.iter().flat_map(OverTime::usual_panels));
        let distributions = [detail::by_percentile(subjects), detail::by_route(subjects)];
        panels.splice(..0, distributions.into_iter().filter(|panel| !panel.is_empty()));
        let notes = course.map(|it| it.notes().join(" ")).unwrap_or_default();
        Self { title, is_shown, reasons, charts: panels.into_iter().map(Chart::of).collect(), notes }
    }
}

/// Whether the first figure has the usual panels over time, of every point.
fn opens_over_time(Results { manifest, summaries, .. }: &Results) -> bool {
    let figure = &manifest.figure;
    over_time::is_wanted(figure, &Vec::from_iter(summaries))
        && figure.y.is_none()
        && figure.x_range.is_none()
        && figure.conditions.is_empty()
        && summaries.len() <= MOST_CURVES
}

pub(super) fn render(
    folder: &Path,
    layout: &Layout,
    figures: &[Figure],
    verdicts: &[Verdict],
    worlds: &[World],
) -> Result<String> {
    let results = layout.results;
    let mut warnings = Voice::Page.warnings(results);
    let health = Health::of(results, warnings.len());
    if warnings.len() > MOST_WARNINGS {
        let more = warnings.split_off(MOST_WARNINGS).len();
        warnings.push(format!("and {more} more: see the column \"note\" of summary.csv"));
    }

    let charts = |figure: &Figure| figure.panels.iter().cloned().map(Chart::of).collect();
    let story = Voice::Page.story(results);
    let account = Voice::Page.account(results);
    let map = account.told.first().filter(|it| it.0.has_a_fault()).and_then(|it| it.0.map(folder, results));
    let mut page = Page {
        map: map
            .map(|Figure { titles, panels }| {
                let picture = Figure { titles: Titles::default(), panels }.draw().png()?;
                anyhow::Ok((titles.title, BASE64_STANDARD.encode(picture), titles.caption))
            })
            .transpose()?,
        account,
        manifest: &results.manifest,
        method: caption::method(results),
        tested: findings::what_was_tested(layout),
        findings: [story.further, findings::of(layout, verdicts)].concat(),
        groups: GroupTable::of(layout),
        answer: findings::answer(layout, story.leading),
        phases: Listing::of_phases(results),
        figures: figures.iter().map(|figure| (charts(figure), figure.titles.caption.as_str())).collect(),
        close_ups: layout
            .capacities
            .as_ref()
            .map_or_else(|| close_ups(layout), |found| deciding_probes(layout, found)),
        worlds,
        worlds_caption: world::CAPTION,
        // Nothing in a label can then end the script element that holds it.
        worlds_json: serde_json::to_string(worlds)?.replace('<', "\\u003c"),
        listing: Listing::of(results),
        verdicts,
        warnings,
        health,
        assumptions: caption::assumptions(results),
        machines: results.manifest.machines.iter().map(describe).collect(),
        command: command_to_repeat(results)?,
        experiment: results.manifest.experiment(folder).unwrap_or_default(),
        terms: SectionTerms::default(),
    };
    page.terms = terms_of(&page);
    Ok(page.render()?)
}

fn terms_of(page: &Page) -> SectionTerms {
    let mut glossary = Glossary::default();
    let mut terms = |texts: Vec<&str>| glossary.terms_in(&texts.join(" "));
    fn all(texts: &[String]) -> impl Iterator<Item = &str> {
        texts.iter().map(String::as_str)
    }
    fn words(charts: &[Chart]) -> impl Iterator<Item = &str> {
        charts.iter().map(|chart| chart.words.as_str())
    }
    let checks = page.health.checks.iter().flat_map(|it| [it.subject, &it.found, it.yardstick]);
    let statuses = page.listing.rows.iter().flat_map(|row| &row.1).filter(|it| it.class.contains("status"));
    let headings = page.listing.headings.iter().map(|it| it.meaning.as_str());
    let findings = all(&page.findings).chain(page.groups.iter().map(|it| it.caption.as_str()));
    SectionTerms {
        findings: terms([&*page.tested, &page.answer].into_iter().chain(findings).collect()),
        figures: terms(
            page.figures.iter().flat_map(|(charts, caption)| words(charts).chain([*caption])).collect(),
        ),
        evidence: terms(
            page.account
                .told
                .iter()
                .flat_map(|(_, it)| all(&it.lines).chain([it.heading.as_str()]))
                .collect(),
        ),
        phases: terms(
            page.phases
                .iter()
                .flat_map(|it| &it.0.headings)
                .map(|it| it.meaning.as_str())
                .chain(page.phases.as_ref().map(|_| "phase"))
                .collect(),
        ),
        detail: terms(
            page.close_ups.iter().flat_map(|it| words(&it.charts).chain(all(&it.reasons))).collect(),
        ),
        world: terms(page.worlds.iter().flat_map(|it| it.labels().chain([page.worlds_caption])).collect()),
        points: terms(headings.chain(statuses.map(|it| it.text.as_str())).collect()),
        claims: terms(page.verdicts.iter().flat_map(|it| [it.statement, it.basis, &it.evidence]).collect()),
        health: terms(checks.chain(all(&page.warnings)).collect()),
        method: terms(all(&page.assumptions).chain([page.method.as_str()]).collect()),
    }
}

/// For a capacity search: every series at the size that it holds, and then at the next that was tried.
fn deciding_probes(Layout { results, sweep, .. }: &Layout, found: &[Capacity]) -> Vec<CloseUp> {
    let subject =
        |point| Some(Subject { label: name_of(point), style: sweep.series_of(point)?.style, point });
    let groups: [(&str, Vec<&Summary>); 2] = [
        ("the largest size that passed", found.iter().filter_map(|it| it.best).collect()),
        ("the smallest size that failed", found.iter().filter_map(|it| it.limit).collect()),
    ];
    let groups = groups.into_iter().filter(|(_, probes)| !probes.is_empty()).enumerate();
    let close_ups = groups.map(|(index, (title, probes))| {
        let subjects: Vec<Subject> = probes.into_iter().filter_map(subject).take(MOST_CURVES).collect();
        CloseUp::of(results, title.into(), index == 0, &subjects)
    });
    close_ups.collect()
}

fn close_ups(layout: &Layout) -> Vec<CloseUp> {
    let Layout { results, axis, sweep, .. } = layout;
    let is_one_group = axis.names_the_scheme() && sweep.series.len() <= MOST_CURVES;
    let mut places = if is_one_group { vec![None] } else { sweep.places().into_iter().map(Some).collect() };
    // Evenly spread, and ending with the last.
    places = places.iter().rev().step_by(places.len().div_ceil(MOST_PLACES).max(1)).rev().copied().collect();
    let subjects_at = |place: Option<f64>| {
        let subject =
            |series: &Series<'_>, point| Subject { label: series.label.clone(), style: series.style, point };
        let swept = sweep.series.iter().filter_map(|series| {
            Some(subject(series, place.map_or(series.summaries().next(), |place| series.at(place))?))
        });
        let references = sweep.references.iter().map(|series| subject(series, series.points[0].1));
        swept.chain(references).take(MOST_CURVES).collect::<Vec<Subject>>()
    };
    let groups: Vec<Vec<Subject>> = places.into_iter().map(subjects_at).filter(|it| !it.is_empty()).collect();
    let sound = |group: &[Subject]| group.iter().filter(|it| it.point.status().kept_up()).count();

    let merit =
        |index: &usize| (sound(&groups[*index]), groups[*index].iter().any(|it| it.point.mixes_routes()));
    let gave_out = groups.iter().position(|group| group.iter().any(|it| it.point.status().gave_out()));
    let shown = gave_out.or((0..groups.len()).max_by_key(merit));
    let close_up = |(index, group): (usize, &Vec<Subject>)| {
        let title = match &group[..] {
            [only] => name_of(only.point),
            _ if is_one_group => "all points".into(),
            _ => axis.describe(group[0].point),
        };
        CloseUp::of(results, title, Some(index) == shown, group)
    };
    groups.iter().enumerate().map(close_up).collect()
}

fn describe(Machine { name, system, cpu, cores, memory_bytes, .. }: &Machine) -> String {
    format!("{name}: {cpu}, {cores} cores, {:.0} GiB, {system}", *memory_bytes as f64 / f64::from(1 << 30))
}

fn command_to_repeat(Results { manifest, .. }: &Results) -> Result<String> {
    let ceiling = manifest.capacity_ceiling.map(|ceiling| ceiling.to_string());
    let verb = if ceiling.is_some() { "capacity" } else { "run" };
    let mut words = vec![manifest.program.as_str(), verb, EXPERIMENT, "--engine", &manifest.engine];
    for (option, value) in [("--cluster", &manifest.cluster), ("--max-peers", &ceiling)] {
        words.extend(value.iter().flat_map(|value| [option, value]));
    }
    words.extend(["--record", "deliveries"].into_iter().filter(|_| manifest.records_deliveries));
    Ok(shlex::try_join(words)?)
}
