//! When things happened, in sentences.

use itertools::Itertools;

use super::voice::Voice;
use crate::measure::Trust;
use crate::report::moments::{Comeback, Crossing, Limit, Moments, Race};
use crate::report::naming::{in_words, is_design, name_and_unit, name_by};
use crate::report::phase_info::PhaseInfo;
use crate::report::phases;
use crate::report::results::{Results, Summary};
use crate::words::{counted, listed, plain_number, rounded, several};

/// Of each kind in the opening, and of all others.
const MOST_LEADING: usize = 3;
const MOST_FURTHER: usize = 24;

#[derive(Default)]
pub(in crate::report) struct Story {
    /// What a report opens with.
    pub leading: Vec<String>,
    pub further: Vec<String>,
}

impl Voice {
    pub(in crate::report) fn story(self, results: &Results) -> Story {
        let Moments { crossings, recoveries, races } = Moments::of(results);
        let sentence = |point: &Summary, clause: String| {
            let doubt = lateness([point]);
            match results.summaries.len() {
                1 if clause.starts_with("all ") || clause.starts_with("the ") => {
                    format!("{}{}{doubt}.", clause[..1].to_uppercase(), &clause[1..])
                }
                1 => format!("{clause}{doubt}."),
                _ => format!("{}: {clause}{doubt}.", self.point(point)),
            }
        };
        let kinds = [
            (MOST_LEADING, crossings.iter().map(|it| sentence(it.point, self.crossing(it))).collect_vec()),
            (MOST_LEADING, races.iter().map(race).collect()),
            (
                if races.is_empty() { MOST_LEADING } else { 0 },
                recoveries.iter().map(|it| sentence(it.point, recovery(it))).collect(),
            ),
        ];
        let mut story = Story::default();
        for (leading, mut sentences) in kinds {
            story.further.extend(sentences.split_off(leading.min(sentences.len())));
            story.leading.extend(sentences);
        }
        if story.further.len() > MOST_FURTHER {
            let more = story.further.split_off(MOST_FURTHER).len();
            let more = counted(more as f64, "more such finding is", "more such findings are");
            story.further.push(format!("{more} left out; see {} and timeline.csv.", phases::FILE));
        }
        story
    }

    fn crossing(self, Crossing { limit, at_s, online, was_within, back_at_s, .. }: &Crossing) -> String {
        let column = if let Limit::Required(it) = limit { &it.column } else { "p99_ms" };
        let (name, unit) = name_and_unit(column);
        let subject = match (self, column.strip_suffix("_ms")) {
            (_, Some(short @ ("p50" | "p99"))) => short.into(),
            (Self::Console, _) => column.into(),
            (Self::Page, _) if column == "unseen_pct" => "the share of unseen peers".into(),
            (Self::Page, _) if unit == "%" && !column.starts_with("server") => format!("the share of {name}"),
            (Self::Page, _) => format!("the {name}"),
        };
        let (bound, is_upper, phase) = match limit {
            Limit::Required(it) => (
                format!("{}{unit}", plain_number(it.limit)),
                it.is_upper_limit() == Some(true),
                it.phase.as_ref().map(|name| format!(" in “{name}”,")),
            ),
            Limit::TwiceEarly { early_ms } => {
                (format!("twice its early {} ms", rounded(*early_ms)), true, None)
            }
        };
        let verb = match (was_within, is_upper) {
            (true, true) => "passed",
            (true, false) => "fell below",
            (false, true) => "was already over",
            (false, false) => "was already under",
        };
        let online = online.map(|peers| format!(", with {} online", plain_number(peers.round())));
        let back =
            back_at_s.map(|time| format!(", and was within that again from {} s on", plain_number(time)));
        let [phase, online, back] = [phase, online, back].map(Option::unwrap_or_default);
        format!("{subject} {verb} {bound}{phase} at {} s{online}{back}", plain_number(*at_s))
    }
}

/// What must stand beside a time that the harness may have moved.
fn lateness<'r>(points: impl IntoIterator<Item = &'r Summary>) -> &'static str {
    let is_limited = points.into_iter().any(|point| point.assessment.harness == Some(Trust::Limited));
    if is_limited { " (measured by a harness that was late itself)" } else { "" }
}

/// Such as `the restart and “deploy”`.
fn faults<'r>(faults: impl IntoIterator<Item = &'r PhaseInfo>) -> String {
    let name = |it: &PhaseInfo| match it.kind_name() {
        kind if kind != it.name => format!("“{}”", it.name),
        kind if kind == "degrade" => "the degradation".into(),
        kind => format!("the {kind}"),
    };
    listed(faults.into_iter().map(name))
}

/// A recovery is known to 20 ms.
fn seconds(time: f64) -> String {
    format!("{} s", rounded((time * 100.0).round() / 100.0))
}

fn recovery(found: &Comeback) -> String {
    let (runs, own) = (found.point.runs.len(), faults(found.faults()));
    let overlap = if found.faults().count() > 1 { ", which overlap" } else { "" };
    let has_lost = found.cost.as_ref().is_none_or(|cost| cost.lost > 0.0);
    let when = |time: f64| match seconds(time) {
        time if time == "0 s" => format!("right after {own}"),
        time => format!("{}{time} after {own}", if runs > 1 { "at most " } else { "" }),
    };
    let outcome = match (found.back_after_s(), found.peers_never_back() > 0.0) {
        (Some(time), false) if has_lost => format!("all saw the world again {}", when(time)),
        (Some(time), false) => format!("all was back to normal {}", when(time)),
        (Some(time), true) => format!("the world as a whole was back to normal {}", when(time)),
        (None, _) if !found.had_time() => format!(
            "the run ended {} after {own}, too soon to see the world back to normal",
            seconds(found.time_left_s)
        ),
        (None, _) => format!(
            "the world was not back to normal when {} ended, {} after {own}",
            if runs > 1 { "a run" } else { "the run" },
            seconds(found.time_left_s)
        ),
    };
    let peers = Some(found.peers_never_back()).filter(|peers| *peers > 0.0);
    let peers = peers.map(|peers| format!(", and {} never came back", counted(peers, "peer", "peers")));
    let cost = found.cost.as_ref().map(|cost| {
        let lost = match cost.lost {
            0.0 => "no update was".into(),
            lost => counted(lost, "update was", "updates were"),
        };
        let shared = match &cost.shared_with[..] {
            [] => String::new(),
            earlier => format!("together with {} just before, ", faults(earlier.iter().copied())),
        };
        let in_runs = if runs > 1 { format!(" in {}", several(runs, "run")) } else { String::new() };
        format!("; {shared}{lost} lost{in_runs}")
    });
    format!("{outcome}{overlap}{}{}", peers.unwrap_or_default(), cost.unwrap_or_default())
}

fn race(race: &Race) -> String {
    let Some(first) = race.all().next() else { return String::new() };
    let name = |it: &Comeback| name_by(it.point, it.point.assigned().filter(|column| is_design(column)));
    let rank = |rank: &Vec<Comeback>| {
        let times =
            rank.iter().filter_map(Comeback::whole_after_s).minmax().into_option().unwrap_or_default();
        let times = [times.0, times.1].map(seconds).into_iter().dedup().join(" to ");
        (listed(rank.iter().map(name)), if rank.len() > 1 { format!("a tie, at {times}") } else { times })
    };
    let back = match &race.ranks[..] {
        [] => None,
        [only] if only.len() == 1 => Some(format!("only {} recovers ({})", rank(only).0, rank(only).1)),
        [all] => Some(format!("{} recover alike ({})", rank(all).0, rank(all).1)),
        [winners, later @ ..] => {
            let later =
                later.iter().map(rank).map(|(names, time)| format!(", then {names} ({time})")).join("");
            let ((names, time), verb) =
                (rank(winners), if winners.len() > 1 { "recover" } else { "recovers" });
            Some(format!("{names} {verb} first ({time}){later}"))
        }
    };
    let never = (!race.never.is_empty()).then(|| {
        let verb = if race.never.len() > 1 { "have" } else { "has" };
        format!("{} {verb} not fully recovered by the end of the run", listed(race.never.iter().map(name)))
    });
    let world = first.point.assigned().filter(|column| !is_design(column));
    let world = match listed(world.map(|column| in_words(column, &first.point.field(column)))) {
        world if world.is_empty() => world,
        world => format!(", at {world}"),
    };
    format!(
        "After {}{world}, {}{}.",
        faults(first.faults()),
        back.into_iter().chain(never).chain(losses(race, name)).join("; "),
        lateness(race.all().map(|it| it.point))
    )
}

/// The first to recover may have lost the most. `None` where no one lost any, or they cannot be told from another fault's.
fn losses(race: &Race, name: impl Fn(&Comeback) -> String) -> Option<String> {
    let own = |it: &Comeback| {
        let cost = it.cost.as_ref().filter(|cost| cost.shared_with.is_empty())?;
        Some(((cost.lost / it.point.runs.len() as f64).round(), name(it)))
    };
    let all: Vec<(f64, String)> = race.all().map(own).collect::<Option<_>>()?;
    let (least, most) = all.iter().minmax_by_key(|it| it.0).into_option().filter(|it| it.1.0 > 0.0)?;
    let a_run = if race.all().any(|it| it.point.runs.len() > 1) { " a run" } else { "" };
    let lost = counted(most.0, "update", "updates");
    Some(match least.0 == most.0 {
        true => format!("each lost {lost}{a_run}"),
        false => format!(
            "{} lost the most, {lost}{a_run}, and {} the fewest, {}",
            most.1,
            least.1,
            plain_number(least.0)
        ),
    })
}
