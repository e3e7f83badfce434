//! What the picture of the world is drawn from: true positions, the scheme's shapes, and the routes that
//! some of one typical peer's events took.

use serde::{Deserialize, Serialize};

use crate::geometry::{Circle, Cone, Point};
use crate::ids::{EventId, NodeId};
use crate::network::Network;
use crate::protocol::{Delivery, Shape, ShapeKind};
use crate::units::{Length, Span, Time, TurnRate};
use crate::workload::{Peer, Workload};

/// A larger world is shown only around the focus.
const MOST_PEERS: usize = 500;
const MOST_FRAMES: u64 = 20;
const MOST_EVENTS: usize = 40;
/// For the focus. Each takes a pass over all peers.
const MOST_CANDIDATES: usize = 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scene {
    pub world_size: Length,
    /// The peer whose AoI, own shapes and events are shown.
    pub focus: NodeId,
    pub focus_aoi_radius: Length,
    /// Where the network has classes, and sites.
    #[serde(default)]
    pub focus_class: Option<String>,
    #[serde(default)]
    pub focus_site: Option<String>,
    /// One frame for a world where nothing moves or turns.
    pub frames: Vec<Frame>,
    pub events: Vec<SampleEvent>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub time: Time,
    pub peers: Vec<(NodeId, Point)>,
    pub shapes: Vec<Shape>,
    /// The focus's AoI, where that is no whole disc.
    #[serde(default)]
    pub cone: Option<Cone>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SampleEvent {
    id: EventId,
    pub time: Time,
    pub effect: Circle,
    /// The peers that got it, with where they were when it happened.
    pub direct: Vec<Point>,
    pub via_server: Vec<Point>,
}

impl Scene {
    /// Where a world has more peers than the scene, the part whose peers it has.
    pub fn known_part(&self) -> Option<Circle> {
        let peers = self.frames.first().map(|frame| &frame.peers).filter(|peers| peers.len() > MOST_PEERS)?;
        let (_, centre) = peers.iter().find(|(peer, _)| *peer == self.focus)?;
        Some(Circle::new(*centre, peers.iter().map(|(_, place)| place.distance(*centre)).max()?))
    }
}

/// When the frames are taken.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FrameTimes {
    first: Time,
    step: Span,
    frames: u64,
}

impl FrameTimes {
    pub fn of(workload: &Workload) -> Self {
        let window = workload.window;
        if workload.is_frozen() && workload.constants.turn_rate == TurnRate::ZERO {
            return Self { first: window.opens() + window.duration / 2, step: window.duration, frames: 1 };
        }
        let frames = (window.duration.as_nanos() / workload.constants.position_period.as_nanos())
            .clamp(1, MOST_FRAMES);
        Self { first: window.opens(), step: window.duration / frames, frames }
    }

    /// The time of the first frame after `time`.
    pub fn next_after(self, time: Time) -> Time {
        let next = if time < self.first { 0 } else { self.frame_at(time) + 1 };
        if next < self.frames { self.first + self.step * next } else { Time::NEVER }
    }

    fn frame_at(self, time: Time) -> u64 {
        (time - self.first).as_nanos() / self.step.as_nanos()
    }
}

/// A peer of the largest class that stays for the whole window, with about as many in its AoI as such peers have.
fn typical_peer(workload: &Workload, network: &Network) -> NodeId {
    let (opens, closes) = (workload.window.opens(), workload.window.closes());
    let present = Vec::from_iter(workload.peers().filter(|(_, peer)| peer.session.covers(opens, opens)));
    let places: Vec<Point> = present.iter().map(|(_, peer)| peer.track.position(opens)).collect();
    let class_size =
        |class: &usize| present.iter().filter(|(_, peer)| usize::from(peer.class) == *class).count();
    let largest = (0..network.classes.len()).max_by_key(class_size).unwrap_or(0);
    let is_fit = |peer: &Peer| usize::from(peer.class) == largest && peer.session.covers(opens, closes);
    let company = |peer: &Peer| {
        let interest = Circle::new(peer.track.position(opens), peer.aoi_radius);
        places.iter().filter(|place| interest.covers(**place)).count()
    };
    let candidates = present.iter().filter(|(_, peer)| is_fit(peer)).take(MOST_CANDIDATES);
    let candidates: Vec<(NodeId, usize)> = candidates.map(|(id, peer)| (*id, company(peer))).collect();
    let mean = candidates.iter().map(|it| it.1).sum::<usize>().div_ceil(candidates.len().max(1));
    candidates.iter().min_by_key(|it| it.1.abs_diff(mean)).map_or(NodeId::MEASURING, |it| it.0)
}

pub(super) struct SceneBuilder<'w> {
    workload: &'w Workload,
    frame_times: FrameTimes,
    /// Whether each node is in the picture.
    shown: Vec<bool>,
    /// Every so many of the focus's events is a sample.
    event_stride: u32,
    scene: Scene,
}

impl<'w> SceneBuilder<'w> {
    pub fn new(workload: &'w Workload, network: &Network) -> Self {
        let (frame_times, focus) = (FrameTimes::of(workload), typical_peer(workload, network));
        let centre = workload.peer(focus).track.position(frame_times.first);
        let distance = |node| workload.peer(node).track.position(frame_times.first).distance_squared(centre);
        let mut distances: Vec<u64> = workload
            .peers()
            .filter(|(_, peer)| peer.session.covers(frame_times.first, frame_times.first))
            .map(|(id, _)| distance(id))
            .collect();
        let limit = if distances.len() > MOST_PEERS {
            *distances.select_nth_unstable(MOST_PEERS).1
        } else {
            u64::MAX
        };
        let shown: Vec<bool> =
            [true].into_iter().chain(workload.peers().map(|(id, _)| distance(id) <= limit)).collect();
        let frame = |index| Frame {
            time: frame_times.first + frame_times.step * index,
            peers: Vec::new(),
            shapes: Vec::new(),
            cone: None,
        };
        let scene = Scene {
            world_size: workload.constants.world_size,
            focus,
            focus_aoi_radius: workload.peer(focus).aoi_radius,
            focus_class: network.classes.get(network.topology.class_of(focus)).cloned(),
            focus_site: network.sites.get(network.topology.site_of(focus)).cloned(),
            frames: (0..frame_times.frames).map(frame).collect(),
            events: Vec::new(),
        };
        let events = workload.window.duration.as_nanos() / workload.constants.event_period.as_nanos();
        Self {
            workload,
            frame_times,
            shown,
            event_stride: events.div_ceil(MOST_EVENTS as u64).max(1) as u32,
            scene,
        }
    }

    pub fn shows(&self, node: NodeId) -> bool {
        self.shown[node.index()]
    }

    #[inline]
    pub fn on_event(&mut self, time: Time, id: EventId, effect: Circle) {
        if id.source == self.scene.focus
            && self.workload.window.contains(time)
            && id.round.is_multiple_of(self.event_stride)
        {
            self.scene.events.push(SampleEvent {
                id,
                time,
                effect,
                direct: Vec::new(),
                via_server: Vec::new(),
            });
        }
    }

    #[inline]
    pub fn on_delivered(&mut self, receiver: NodeId, delivery: &Delivery) {
        if delivery.event.source == self.scene.focus
            && let Some(event) = self.scene.events.iter_mut().rev().find(|event| event.id == delivery.event)
        {
            let position = self.workload.peer(receiver).track.position(event.time);
            if delivery.via_server { &mut event.via_server } else { &mut event.direct }.push(position);
        }
    }

    pub fn on_shapes(&mut self, now: Time, node: NodeId, shapes: Vec<Shape>) {
        let focus = self.scene.focus;
        if let Some(frame) = self.scene.frames.get_mut(self.frame_times.frame_at(now) as usize) {
            frame
                .shapes
                .extend(shapes.into_iter().filter(|shape| shape.kind != ShapeKind::Own || node == focus));
        }
    }

    /// Only now is it known where a server that owns the movement has put the peers.
    pub fn finish(mut self) -> Scene {
        let (workload, watched) = (self.workload, self.workload.peer(self.scene.focus));
        for Frame { time, peers, cone, .. } in &mut self.scene.frames {
            let present = workload
                .peers()
                .filter(|(id, peer)| self.shown[id.index()] && peer.session.covers(*time, *time));
            *peers = present.map(|(id, peer)| (id, peer.track.position(*time))).collect();
            let bound = Circle::new(watched.track.position(*time), watched.aoi_radius);
            *cone =
                workload.heading(watched, *time).map(|it| Cone::new(bound, it, workload.constants.aoi_angle));
        }
        self.scene
    }
}
