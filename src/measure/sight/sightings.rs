//! What each peer shows at present, sampled at instants that no scheme can foresee.

use std::cmp::Reverse;

use super::ages::Ages;
use super::awareness::{Awareness, for_each_neighbour, true_position};
use super::dating::{Date, Dater};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::measure::column::Tally;
use crate::measure::excuses::Excuses;
use crate::measure::gaze::Gaze;
use crate::protocol::Sighting;
use crate::random::{Purpose, Rng};
use crate::units::{Length, Span, Time};
use crate::workload::{Peer, SpatialIndex, Workload};

/// Each peer is sampled once in a round, which lasts this long for each peer, within these limits.
const ROUND_PER_PEER: Span = Span::from_nanos(500_000);
const SHORTEST_ROUND: Span = Span::from_millis(10);
const LONGEST_ROUND: Span = Span::from_millis(250);
/// How exactly a peer's coming into an AoI is timed.
const RESOLUTION: Span = Span::from_nanos(100_000);

struct Shown {
    sighting: Sighting,
    shown_at: Time,
    /// It has not been hidden since.
    since: Time,
    /// Once a sample has needed it.
    date: Option<Date>,
}

#[derive(Default)]
struct Viewer {
    /// Sorted, and apart from the rest so that a search reads little.
    peers: Vec<NodeId>,
    shown: Vec<Shown>,
    last_sample: Option<Time>,
    /// Who was in the AoI then, sorted. Those that have yet to appear have the time when they came in.
    neighbours: Vec<(NodeId, Option<Time>)>,
}

struct Age {
    age: Span,
    /// Which third of the AoI's radius the peer is in, from 0.
    third: u32,
    was_postdated: bool,
}

/// What one look at what one peer shows found.
#[derive(Default)]
pub(in crate::measure) struct Sample {
    pub awareness: Awareness,
    pub unexplained_unseen: u64,
    /// How many of its neighbours single lost datagrams are likely to have blanked.
    pub chance_of_blanks: f64,
    ages: Vec<Age>,
    pop_ins: Vec<Span>,
    /// How old each of those positions was when it was shown.
    pub transits: Vec<Span>,
    /// The neighbours that it showed.
    pub seen: Vec<NodeId>,
    /// The others, unless the world explains that even with no grace for newcomers. Each has when it came in, if known.
    pub lacking: Vec<(NodeId, Option<Time>)>,
    /// Those that the world does not explain.
    pub ghosts: Vec<NodeId>,
}

impl Sample {
    pub fn add_to(&self, awareness: &mut Awareness, ages: &mut Ages) {
        awareness.merge(&self.awareness);
        for &Age { age, third, was_postdated } in &self.ages {
            ages.all.record(age);
            ages.postdated += u64::from(was_postdated);
            match third {
                0 => ages.near.record(age),
                1 => {}
                _ => ages.far.record(age),
            }
        }
        for pop_in in &self.pop_ins {
            ages.pop_ins.record(*pop_in);
        }
    }

    pub fn ages(&self) -> impl Iterator<Item = Span> {
        self.ages.iter().map(|it| it.age)
    }

    fn clear(&mut self) {
        self.awareness = Awareness::default();
        (self.unexplained_unseen, self.chance_of_blanks) = (0, 0.0);
        self.ages.clear();
        self.pop_ins.clear();
        self.transits.clear();
        self.seen.clear();
        self.lacking.clear();
        self.ghosts.clear();
    }
}

pub(in crate::measure) struct Sightings<'w> {
    workload: &'w Workload,
    peer_index: SpatialIndex<'w>,
    dater: Dater<'w>,
    pub excuses: Excuses<'w>,
    /// By node.
    viewers: Vec<Viewer>,
    rng: Rng,
    pub round: Span,
    next_round: Time,
    /// This round's samples, with the next one last.
    agenda: Vec<(Time, NodeId)>,
    sample: Sample,
}

impl<'w> Sightings<'w> {
    pub fn new(workload: &'w Workload, shortest_delay: Span, excuses: Excuses<'w>) -> Self {
        Self {
            dater: Dater::new(workload, shortest_delay, !excuses.is_scheme),
            excuses,
            workload,
            peer_index: SpatialIndex::new(workload),
            viewers: (0..workload.nodes()).map(|_| Viewer::default()).collect(),
            rng: workload.seed.stream(Purpose::Sampling, 0),
            round: (ROUND_PER_PEER * workload.constants.peers.into()).clamp(SHORTEST_ROUND, LONGEST_ROUND),
            next_round: workload.window.opens(),
            agenda: Vec::new(),
            sample: Sample::default(),
        }
    }

    /// The samples up to `now` must have been taken.
    #[inline]
    pub fn show(&mut self, now: Time, viewer: NodeId, sighting: Sighting) {
        let Viewer { peers, shown, .. } = &mut self.viewers[viewer.index()];
        let fresh = |since| Shown { sighting, shown_at: now, since, date: None };
        match peers.binary_search(&sighting.peer) {
            Ok(place) => shown[place] = fresh(shown[place].since),
            Err(_) if sighting.peer == viewer => {}
            Err(place) => {
                peers.insert(place, sighting.peer);
                shown.insert(place, fresh(now));
            }
        }
    }

    /// The same, and it hides all others.
    pub fn show_only(&mut self, now: Time, viewer: NodeId, sightings: &[Sighting]) {
        self.viewers[viewer.index()].shown.iter_mut().for_each(|shown| shown.shown_at = Time::NEVER);
        sightings.iter().for_each(|sighting| self.show(now, viewer, *sighting));
        let Viewer { peers, shown, .. } = &mut self.viewers[viewer.index()];
        shown.retain(|shown| shown.shown_at != Time::NEVER);
        peers.clear();
        peers.extend(shown.iter().map(|shown| shown.sighting.peer));
    }

    pub fn hide(&mut self, viewer: NodeId, peer: NodeId) {
        let Viewer { peers, shown, .. } = &mut self.viewers[viewer.index()];
        if let Ok(place) = peers.binary_search(&peer) {
            peers.remove(place);
            shown.remove(place);
        }
    }

    /// Takes the samples that are due before `until`, and hands each over with its time and its peer.
    #[inline]
    pub fn sample_until(&mut self, until: Time, mut take: impl FnMut(Time, NodeId, &Sample)) {
        loop {
            if let Some((time, viewer)) = self.agenda.pop_if(|next| next.0 < until) {
                self.look(time, viewer);
                take(time, viewer, &self.sample);
            } else if self.agenda.is_empty() && self.next_round < until.min(self.workload.window.closes()) {
                self.plan_round();
            } else {
                return;
            }
        }
    }

    /// Each peer has its own instant, or a whole round would meet one phase of a server's tick.
    fn plan_round(&mut self) {
        let (workload, start) = (self.workload, self.next_round);
        for (id, peer) in workload.peers() {
            let time = start + self.rng.span_below(self.round);
            if workload.window.contains(time)
                && (workload.join_time(peer)..peer.session.departure).contains(&time)
            {
                self.agenda.push((time, id));
            } else if peer.session.departure <= start {
                self.viewers[id.index()].depart();
            }
        }
        self.agenda.sort_unstable_by_key(|sample| Reverse(*sample));
        self.next_round += self.round;
    }

    fn look(&mut self, now: Time, viewer_id: NodeId) {
        let Self { workload, sample, dater, excuses, .. } = self;
        let (viewer, state) = (workload.peer(viewer_id), &mut self.viewers[viewer_id.index()]);
        let (here, mut neighbours) = (viewer.track.position(now), Vec::new());
        sample.clear();
        for_each_neighbour(workload, &mut self.peer_index, now, viewer_id, |id, position| {
            let peer = workload.peer(id);
            if now < workload.join_time(peer) {
                return;
            }
            let entered = state.awaited_since(workload, viewer, id, now);
            let entry = state.peers.binary_search(&id).ok().map(|place| &mut state.shown[place]);
            let is_listed = entry.is_some();
            let shown = entry.and_then(|entry| entry.dated(dater, position, viewer.aoi_radius));
            sample.awareness.misplaced += u64::from(is_listed && shown.is_none());
            sample.awareness.count_neighbour(position, shown.map(|(entry, _)| entry.sighting.position));
            neighbours.push((id, entered.filter(|_| shown.is_none())));
            sample.chance_of_blanks += excuses.chance_of_blank([viewer_id, id]);
            let is_excused = |grace| excuses.explain_unseen(now, [viewer_id, id], entered, grace);
            if shown.is_none() && !is_excused(Span::ZERO) {
                sample.unexplained_unseen += u64::from(!is_excused(workload.grace));
                if !excuses.may_be_late_by_loss(now, [viewer_id, id], entered) {
                    sample.lacking.push((id, entered));
                }
            }
            if let Some((entry, date)) = shown {
                sample.seen.push(id);
                sample.awareness.misdated += u64::from(date.is_in_other_units);
                sample.pop_ins.extend(entered.map(|entered| entry.since - entered));
                let third = here.distance(position).as_cm() * 3 / viewer.aoi_radius.as_cm().max(1);
                // Nothing dates the position of a peer that still stands there. A server may move it in steps.
                let steps_on = || {
                    peer.track.fixes.is_some()
                        && peer.track.position(now + workload.constants.position_period) != position
                };
                if entry.sighting.time.is_some() || entry.sighting.position != position || steps_on() {
                    sample.ages.push(Age { age: now - date.time, third, was_postdated: date.was_postdated });
                    sample.transits.push(entry.shown_at - date.time);
                }
            }
        });
        let (aoi, gaze) = (Circle::new(here, viewer.aoi_radius), Gaze::of(workload, viewer, now));
        // What is shown behind the player's back is not on its screen, and so is neither right nor wrong.
        let is_on_screen = |shown: &Shown| gaze.is_none_or(|gaze| gaze.faces(shown.sighting.position));
        for (id, _) in state.peers.iter().zip(&state.shown).filter(|(_, shown)| is_on_screen(shown)) {
            let is_ghost = sample.awareness.count_shown(aoi, gaze, true_position(workload, *id, now));
            sample.awareness.strangers += u64::from(!workload.has_peer(*id));
            if is_ghost && !excuses.explain_ghost(now, viewer_id, *id) {
                sample.ghosts.push(*id);
            }
        }
        neighbours.sort_unstable();
        let has_left = |id: NodeId| neighbours.binary_search_by_key(&id, |it| it.0).is_err();
        sample.pop_ins.extend(state.waits(has_left));
        (state.neighbours, state.last_sample) = (neighbours, Some(now));
    }

    /// After the last sample: hands over the waits of those who never appeared.
    pub fn close(&mut self, mut take: impl FnMut(Time, NodeId, &Sample)) {
        self.sample_until(Time::NEVER, &mut take);
        for (index, state) in self.viewers.iter().enumerate().skip(1) {
            self.sample.clear();
            self.sample.pop_ins.extend(state.waits(|_| true));
            take(self.workload.window.closes(), NodeId::from_index(index), &self.sample);
        }
    }
}

impl Shown {
    /// `None` where its peer neither is nor was within half an AoI's radius of the shown position.
    fn dated(&mut self, dater: &mut Dater<'_>, truly: Point, aoi_radius: Length) -> Option<(&Self, Date)> {
        let far = Length::from_cm(aoi_radius.as_cm() / 2);
        let date = *self.date.get_or_insert_with(|| dater.date(&self.sighting, self.shown_at, far));
        (!date.is_invented || truly.distance(self.sighting.position) <= far).then_some((self, date))
    }
}

impl Viewer {
    /// Frees all but those that it was still waiting for, which count at the end.
    fn depart(&mut self) {
        if self.peers.capacity() > 0 {
            (self.peers, self.shown) = Default::default();
            self.neighbours.retain(|(_, entered)| entered.is_some());
            self.neighbours.shrink_to_fit();
        }
    }

    /// When a peer that is in the AoI now came in, unless its pop-in is counted already or began before the window.
    fn awaited_since(&self, workload: &Workload, viewer: &Peer, id: NodeId, now: Time) -> Option<Time> {
        if let Ok(place) = self.neighbours.binary_search_by_key(&id, |it| it.0) {
            return self.neighbours[place].1;
        }
        let (peer, opens) = (workload.peer(id), workload.window.opens());
        let both_joined = workload.join_time(viewer).max(workload.join_time(peer));
        let is_inside = |time| {
            let there = peer.track.position(time);
            viewer.track.position(time).distance_squared(there) <= viewer.aoi_radius.squared()
                && Gaze::of(workload, viewer, time).is_none_or(|gaze| gaze.faces(there))
        };
        let (mut outside, mut inside) = (both_joined.max(self.last_sample.unwrap_or(opens)), now);
        if is_inside(outside) {
            return Some(both_joined).filter(|joined| *joined >= opens);
        }
        while inside - outside > RESOLUTION {
            let middle = outside + (inside - outside) / 2;
            *if is_inside(middle) { &mut inside } else { &mut outside } = middle;
        }
        Some(inside)
    }

    /// How long those of the last sample's unseen neighbours that are `chosen` had been waited for, at least.
    fn waits(&self, chosen: impl Fn(NodeId) -> bool) -> impl Iterator<Item = Span> {
        let chosen = self.neighbours.iter().filter(move |(id, _)| chosen(*id));
        chosen.filter_map(|(_, entered)| Some(self.last_sample? - (*entered)?))
    }
}
