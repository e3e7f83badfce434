//! A run's clues, each as a sentence.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;

use super::finding::slow_instance;
use crate::ids::NodeId;
use crate::measure::{
    Cause, Causes, Clue, Common, Flaw, Grouping, Growth, Holder, Measure, Pattern, Role, Spell, Stalls,
    Symptom,
};
use crate::units::{Length, Span, Time};
use crate::words::{counted, listed, percentage, plain_number, rounded, share};

const MOST_STALLS_NAMED: usize = 3;

/// What the sentences about one run need of it.
#[derive(Clone, Copy)]
pub(super) struct Teller {
    pub is_target: bool,
    /// Of a live run.
    pub started: Option<Timestamp>,
}

pub(super) fn metres(length: Length) -> String {
    format!("{} m", rounded(length.as_metres()))
}

fn tenths(time: Time) -> String {
    format!("{:.1} s", time.since_start().as_secs_f64())
}

fn duration(span: Span) -> String {
    match span.as_millis_f64() {
        millis @ ..1000.0 => format!("{} ms", plain_number(millis.round())),
        millis => format!("{} s", rounded(millis / 1e3)),
    }
}

/// Such as `95 to 100`, or `40` where both round to that.
fn from_to([low, high]: [f64; 2]) -> String {
    let [low, high] = [low, high].map(rounded);
    if low == high { low } else { format!("{low} to {high}") }
}

fn group(by: Grouping, name: &str) -> String {
    match by {
        Grouping::Class => format!("of class “{}”", name.strip_prefix("class ").unwrap_or(name)),
        Grouping::Site => format!("at site “{name}”"),
        Grouping::Instance | Grouping::Service => format!("on {} {name}", by.name()),
    }
}

impl Teller {
    fn noun(self) -> &'static str {
        if self.is_target { "bot" } else { "peer" }
    }

    pub fn name(self, peer: NodeId) -> String {
        if peer == NodeId::SERVER { peer.to_string() } else { format!("{} {}", self.noun(), peer.index()) }
    }

    pub fn clue(self, clue: &Clue) -> String {
        match clue {
            Clue::Pattern(pattern) => self.pattern(pattern),
            Clue::Spells(spells) => {
                let label = if spells[0].flaw == Flaw::Ghosts { "Longest ghosts" } else { "Longest unseen" };
                format!(
                    "{label}: {}.",
                    spells.iter().take(2).map(|it| self.spell(it)).collect::<Vec<_>>().join("; ")
                )
            }
            Clue::Ghosts([gone, far]) => {
                let kinds = [(gone, "had left the world"), (far, "had moved far out of range")];
                let kinds = kinds.into_iter().filter(|it| *it.0 > 0);
                let kinds =
                    listed(kinds.map(|(count, kind)| format!("{} {kind}", share(*count, gone + far))));
                format!(
                    "Ghosts: of the {}s that were shown and should have been hidden, {kinds}.",
                    self.noun()
                )
            }
            Clue::Stalls(stalls) => self.stalls(stalls),
            Clue::Growth(Growth([first, last])) => format!(
                "Slower and slower: even the fastest updates take {} in the first fifth of the window, and {} in the last.",
                duration(*first),
                duration(*last)
            ),
            Clue::Group { by, name, rates_pct: [own, others] } => format!(
                "Missed: the receivers {} miss {} of their deliveries, and the others {}.",
                group(*by, name),
                percentage(*own),
                percentage(*others)
            ),
            Clue::SlowInstance(slow) => format!("Slow: {}.", slow_instance(slow)),
            Clue::Duplicates(count, first) => {
                let first = first.map(|(event, peer)| {
                    format!(", the first of them update {event} at {}", self.name(peer))
                });
                format!(
                    "Doubled: {} twice{}.",
                    counted(*count as f64, "copy came", "copies came"),
                    first.unwrap_or_default()
                )
            }
            Clue::SlowPeers(ranking) => format!(
                "Slow: {} has a p99 of {} ms, and the median {} {} ms.",
                self.name(ranking.worst[0].0),
                rounded(ranking.worst[0].1),
                self.noun(),
                rounded(ranking.median)
            ),
        }
    }

    fn pattern(self, pattern: &Pattern) -> String {
        let conditions = Vec::from_iter(pattern.common.iter().map(|common| self.condition(pattern, common)));
        let (condition, part) = (conditions.join(", and "), percentage(pattern.share_pct));
        let [own, others] = pattern.rates_pct.map(percentage);
        match pattern.symptom {
            Symptom::Missed => format!(
                "Missed where {condition}: {own} of those deliveries, against {others} of the rest. That is {part} of the unexplained misses."
            ),
            Symptom::Unseen => format!(
                "Unseen where {condition}: {own} of the time, against {others} otherwise. That is {part} of the unexplained cases."
            ),
            Symptom::Slow { over, usual } => format!(
                "Slow where {condition}: {own} of those deliveries take over {}, typically {}. The usual delay is {}.",
                duration(over),
                duration(pattern.delay),
                duration(usual)
            ),
        }
    }

    fn condition(self, pattern: &Pattern, common: &Common) -> String {
        let other = format!("the other {}", self.noun());
        let [receiver, sender, subject] = match pattern.symptom {
            Symptom::Unseen => ["the viewer", &other, &other],
            _ => ["the receiver", "the sender", "the event"],
        };
        let who = |role| if role == Role::Receiver { receiver } else { sender };
        match common {
            Common::Peers { role, peers, count: 1 } => format!("{} is {}", who(*role), self.name(peers[0])),
            Common::Peers { role, peers, count } => {
                let more = (*count > peers.len()).then(|| format!("{} more", count - peers.len()));
                let ids = listed(peers.iter().map(|peer| peer.index().to_string()).chain(more));
                format!("{} is one of {}s {ids}", who(*role), self.noun())
            }
            Common::Group { role, by, name } => format!("{} is {}", who(*role), group(*by, name)),
            Common::OtherInstance => format!("{sender} is on another instance than {receiver}"),
            Common::Place { role, corners } => {
                let [(left, low), (right, high)] = corners.map(|corner| corner.as_metres());
                let what = if *role == Role::Receiver { receiver } else { subject };
                format!(
                    "{what} lies in one place, at x {} m and y {} m",
                    from_to([left, right]),
                    from_to([low, high])
                )
            }
            Common::Cell { side, steps: [None, None] } => {
                format!("a border between grid cells of {} parts {subject} from {receiver}", metres(*side))
            }
            Common::Cell { side, steps } => {
                let steps = ["x", "y"].into_iter().zip(steps).filter_map(|(axis, step)| match (*step)? {
                    0 => Some(format!("the same {axis}")),
                    step => Some(format!("{axis} {} {}", if step < 0 { "−" } else { "+" }, step.abs())),
                });
                format!(
                    "{subject} is in the neighbouring cell at {} from {receiver}'s, on a grid of {}",
                    listed(steps),
                    metres(*side)
                )
            }
            Common::Latecomer(Role::Receiver) => format!("{receiver} joined after {sender}"),
            Common::Latecomer(Role::Sender) => format!("{sender} joined after {receiver}"),
            Common::Reliable(is) => format!("the event is {}reliable", if *is { "" } else { "not " }),
            Common::Range { measure, bounds } => {
                let range = |per_unit: f64| from_to(bounds.map(|bound| bound as f64 / per_unit));
                let distance = format!(
                    "{subject} is at a distance of {} m",
                    from_to(pattern.distances.map(Length::as_metres))
                );
                match *measure {
                    Measure::Reach => format!("{distance}, which is {}% of {receiver}'s range", range(100.0)),
                    Measure::Distance => distance,
                    Measure::Separation => format!("{sender} is at a distance of {} m", range(100.0)),
                    Measure::Direction { .. } => {
                        let ways = ["+x", "+x +y", "+y", "−x +y", "−x", "−x −y", "−y", "+x −y"];
                        let way = ways[((bounds[0] + bounds[1] + 45).div_euclid(90)).rem_euclid(8) as usize];
                        format!(
                            "{subject} lies in the direction {way} from {receiver}, {}° from the x axis",
                            range(1.0)
                        )
                    }
                    Measure::Audience if pattern.symptom == Symptom::Unseen => {
                        format!("{receiver} has {} neighbours", range(1.0))
                    }
                    Measure::Audience => format!("the event has {} recipients", range(1.0)),
                    Measure::Time => {
                        let [from, until] =
                            bounds.map(|millis| Time::START + Span::from_millis(millis as u64));
                        format!("the time is {} to {}{}", tenths(from), tenths(until), self.utc(from))
                    }
                    Measure::Beat { period, offset } => {
                        let from = (Span::from_millis(bounds[0] as u64) + period - offset).as_nanos()
                            % period.as_nanos();
                        let length = duration(Span::from_millis((bounds[1] - bounds[0]) as u64));
                        let from = duration(Span::from_nanos(from));
                        format!(
                            "the time is in a spell of {length} that comes every {}, {from} into each period",
                            duration(period)
                        )
                    }
                    Measure::SinceJoin(role) => {
                        format!("{} is a newcomer, {} s after its join", who(role), range(1e3))
                    }
                    Measure::JoinTime(role) => format!("{} joined {} s into the run", who(role), range(1e3)),
                    Measure::Id(role) => format!("{}'s id is {}", who(role), range(1.0)),
                    Measure::FirstReach => {
                        format!(
                            "{subject} is at {}% of {receiver}'s range from where that joined, as if it had never moved",
                            range(100.0)
                        )
                    }
                }
            }
        }
    }

    pub fn spell(self, spell: &Spell) -> String {
        let verb = if spell.flaw == Flaw::Ghosts { "still showed" } else { "did not show" };
        let place =
            spell.distance.map_or("which was not in the world".into(), |it| format!("{} away", metres(it)));
        let until = if spell.lasts_to_the_end { "the end".into() } else { tenths(spell.until) };
        format!(
            "{} {verb} {}, {place}, from {} to {until}",
            self.name(spell.viewer),
            self.name(spell.other),
            tenths(spell.from)
        )
    }

    /// What follows a time of a live run.
    fn utc(self, time: Time) -> String {
        let moment =
            self.started.and_then(|it| it.checked_add(std::time::Duration::from(time.since_start())).ok());
        moment.map(|moment| format!(" ({moment:.3})")).unwrap_or_default()
    }

    fn stalls(self, Stalls { count, in_all, longest, period }: &Stalls) -> String {
        let named = longest
            .iter()
            .take(MOST_STALLS_NAMED)
            .map(|it| format!("{}{}", tenths(it.start), self.utc(it.start)));
        let more = (*count > MOST_STALLS_NAMED).then(|| "others".into());
        let rhythm = match (period, &longest[..]) {
            (Some(period), _) => format!(", one every {:.1} s", period.as_secs_f64()),
            (None, [first, second]) => format!(", {:.1} s apart", (second.end - first.end).as_secs_f64()),
            _ => String::new(),
        };
        let length = Span::from_millis((in_all.as_millis_f64() / *count as f64 / 10.0).round() as u64 * 10);
        let (stalls, times) = (counted(*count as f64, "pause", "pauses"), listed(named.chain(more)));
        format!(
            "Stalls: {stalls} of about {}{rhythm}, in which all updates waited: at {times}.",
            duration(length)
        )
    }

    /// `None` where nothing was missed.
    pub fn causes(self, causes: &Causes) -> Option<String> {
        let mut all = Vec::from_iter(causes.missed.iter().filter(|it| *it.1 > 0));
        all.sort_by_key(|(_, missed)| Reverse(**missed));
        let parts = all.iter().map(|&(cause, missed)| {
            let by = if *cause == Cause::NeverSent { self.holders(causes) } else { String::new() };
            format!("{} {}{by}", plain_number(*missed as f64), fate(*cause, self.is_target))
        });
        (!all.is_empty()).then(|| format!("Causes of the misses: {}.", parts.collect::<Vec<_>>().join("; ")))
    }

    fn holders(self, Causes { holders, worst_holders, .. }: &Causes) -> String {
        let all = holders.values().sum::<u64>();
        let role = |(holder, count): (&Holder, &u64)| {
            let role = match holder {
                Holder::Server => "the server",
                Holder::Sender => "their sender",
                Holder::Receiver => "their receiver, which had a copy and did not deliver it",
                Holder::Relay => "a relaying peer",
            };
            if *count == all { role.into() } else { format!("{role} ({})", share(*count, all)) }
        };
        let roles = listed(holders.iter().sorted_by_key(|it| Reverse(it.1)).map(role));
        // The worst players are those that go short, and no relay is found among them.
        let is_of_relays = holders.get(&Holder::Relay).is_some_and(|count| count * 2 >= all);
        let worst = worst_holders.iter().filter(|(_, count)| is_of_relays || count * 2 >= all);
        match listed(worst.map(|(peer, count)| format!("{} by {}", share(*count, all), self.name(*peer)))) {
            worst if worst.is_empty() => format!(" by {roles}"),
            worst => format!(" by {roles}: {worst}"),
        }
    }
}

pub(super) fn fate(cause: Cause, is_target: bool) -> &'static str {
    match cause {
        Cause::Lost => "lost on a link",
        Cause::QueueFull => "dropped by a full queue",
        Cause::Fault => "cut by a planned fault",
        Cause::NodeGone => "gone with a node",
        Cause::Unfinished => "still under way at the end",
        Cause::NeverSent => "never sent",
        Cause::Unknown if is_target => "lost inside the server or its bots",
        Cause::Unknown => "of no known cause",
    }
}
