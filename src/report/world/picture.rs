//! The picture of the world, as layers of plain marks. The PNG and the report's player draw the same ones.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use plotters::style::Color;
use serde::Serialize;

use crate::geometry::{Circle, Point};
use crate::measure::{Frame, SampleEvent, Scene};
use crate::protocol::{Outline, Shape, ShapeKind};
use crate::report::draw::Style;
use crate::units::Time;
use crate::words::rounded;

/// Marks are in whole units, so many to the overview's side, which keeps the page small.
pub(super) const SIDE: f64 = 10_000.0;
/// More would hide each other.
const EVENTS_PER_ROUTE: usize = 4;

/// Stands for any in a legend.
const POLYGON: [Xy; 6] = [[-17, -7], [2, -17], [17, -5], [12, 16], [-12, 13], [-17, -7]];
const CONE: [Xy; 7] = [[-15, 0], [8, -17], [14, -9], [16, 0], [14, 9], [8, 17], [-15, 0]];

pub(super) type Xy = [i32; 2];

#[derive(Serialize)]
pub(super) struct Picture {
    side: f64,
    /// From the bottom up.
    pub layers: Vec<Layer>,
    pub frames: Vec<Moment>,
    pub overview_title: String,
    pub close_up_title: String,
    pub close_up_side: f64,
}

/// Sizes are in thousandths of a view's side.
#[derive(Serialize)]
pub(super) struct Layer {
    pub label: String,
    pub colour: [u8; 3],
    pub fill_opacity: f64,
    pub line_width: f64,
    pub dot_radius: f64,
    /// For the legend, in a square of 40 units around the origin.
    pub sample: Marks,
}

#[derive(Serialize)]
pub(super) struct Moment {
    /// Since the start of the run.
    seconds: f64,
    /// The middle of the close-up.
    pub centre: Xy,
    /// For each layer.
    pub marks: Vec<Marks>,
}

#[derive(Default, Serialize)]
pub(super) struct Marks {
    pub dots: Vec<Xy>,
    pub circles: Vec<(Xy, i32)>,
    pub paths: Vec<Vec<Xy>>,
}

/// The square that the overview shows, in metres.
struct Window {
    corner: (f64, f64),
    side: f64,
}

impl Window {
    /// The whole world, unless the peers keep to a small part of it, or only some are known.
    fn of(scene: &Scene) -> Self {
        let world = scene.world_size.as_metres();
        if let Some(known) = scene.known_part() {
            return Self::within(known, world);
        }
        let places =
            || scene.frames.iter().flat_map(|frame| &frame.peers).map(|(_, place)| place.as_metres());
        let least = places().fold((world, world), |(left, top), (x, y)| (left.min(x), top.min(y)));
        let most = places().fold(least, |(right, bottom), (x, y)| (right.max(x), bottom.max(y)));
        let side = (most.0 - least.0).max(most.1 - least.1) * 1.1 + 2.0 * scene.focus_aoi_radius.as_metres();
        if side > world * 0.6 {
            return Self { corner: (0.0, 0.0), side: world };
        }
        Self { corner: ((least.0 + most.0 - side) / 2.0, (least.1 + most.1 - side) / 2.0), side }
    }

    /// The largest square of the world that the circle covers, as near to its centre as can be.
    fn within(known: Circle, world: f64) -> Self {
        let (x, y) = known.centre.as_metres();
        let square = |side: f64| {
            let start = |centre: f64| (centre - side / 2.0).clamp(0.0, world - side);
            Self { corner: (start(x), start(y)), side }
        };
        let is_covered = |Self { corner: (left, bottom), side }: &Self| {
            let corners =
                [*left, left + side].map(|x| [*bottom, bottom + side].map(|y| Point::from_metres(x, y)));
            corners.as_flattened().iter().all(|corner| known.covers(*corner))
        };
        let sides = std::iter::successors(Some(world), |side| Some(side * 0.98).filter(|side| *side > 1.0));
        sides.map(square).find(is_covered).unwrap_or(square(world))
    }

    /// With north up.
    fn place(&self, point: Point) -> Xy {
        let (x, y) = point.as_metres();
        [x - self.corner.0, self.corner.1 + self.side - y].map(|metres| self.units(metres))
    }

    fn units(&self, metres: f64) -> i32 {
        (metres / self.side * SIDE).round() as i32
    }

    fn polygon(&self, corners: &[Point]) -> Vec<Xy> {
        corners.iter().chain(corners.first()).map(|corner| self.place(*corner)).collect()
    }

    fn circle(&self, circle: Circle) -> (Xy, i32) {
        (self.place(circle.centre), self.units(circle.radius.as_metres()))
    }
}

/// What a layer shows, in the order of drawing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Subject<'s> {
    Field(&'s str),
    Own(&'s str),
    Highlight(&'s str),
    Interest,
    Peers,
    ViaServer,
    Direct,
    Focus,
}

impl<'s> Subject<'s> {
    fn of(shape: &'s Shape) -> Self {
        match shape.kind {
            ShapeKind::Cell => Self::Field(&shape.label),
            ShapeKind::Own => Self::Own(&shape.label),
            ShapeKind::Highlight => Self::Highlight(&shape.label),
        }
    }

    fn layer(&self, scene: &Scene, is_polygon: bool) -> Layer {
        let palette = |index| Style::nth(index).colour.rgb().into();
        let (label, colour, fill_opacity, line_width, dot_radius) = match self {
            Self::Field(label) => (label.to_string(), [0xB4, 0xBB, 0xC4], 0.0, 1.5, 0.0),
            Self::Own(label) => (format!("the watched peer's {label}"), palette(2), 0.07, 4.0, 0.0),
            Self::Highlight(label) => (label.to_string(), palette(3), 0.07, 4.0, 0.0),
            Self::Interest => {
                ("the watched peer's area of interest (AoI)".into(), palette(4), 0.06, 3.0, 0.0)
            }
            Self::Peers => ("peer".into(), [0x7A, 0x83, 0x8F], 0.0, 0.0, 4.5),
            Self::ViaServer => {
                ("an event of that peer, delivered via the server".into(), palette(1), 0.14, 2.5, 7.0)
            }
            Self::Direct => ("an event of that peer, delivered by peers".into(), palette(0), 0.14, 2.5, 7.0),
            Self::Focus => {
                let class = scene.focus_class.iter().map(|name| format!(", of the class {name}"));
                let site = scene.focus_site.iter().map(|name| format!(", at {name}"));
                let details = String::from_iter(class.chain(site));
                (format!("the watched peer{details}"), palette(4), 0.0, 0.0, 10.0)
            }
        };
        let is_cone = *self == Self::Interest && scene.frames.iter().any(|frame| frame.cone.is_some());
        let outline = if is_cone { Some(CONE.into()) } else { is_polygon.then(|| POLYGON.into()) };
        let sample = Marks {
            dots: Vec::from_iter((dot_radius > 0.0).then_some([0, 0])),
            circles: Vec::from_iter((line_width > 0.0 && outline.is_none()).then_some(([0, 0], 17))),
            paths: Vec::from_iter(outline),
        };
        Layer { label, colour, fill_opacity, line_width, dot_radius, sample }
    }
}

impl Picture {
    /// `None` for a scene with no frame.
    pub fn of(scene: &Scene) -> Option<Self> {
        let window = Window::of(scene);
        let shapes = || scene.frames.iter().flat_map(|frame| &frame.shapes);
        let mut subjects = vec![Subject::Interest, Subject::Peers, Subject::Focus];
        subjects.extend(shapes().map(Subject::of));
        subjects
            .extend(scene.events.iter().filter(|event| !event.direct.is_empty()).map(|_| Subject::Direct));
        subjects.extend(scene.events.iter().filter_map(route_of));
        subjects.sort();
        subjects.dedup();

        let own_radii =
            shapes().filter(|shape| shape.kind == ShapeKind::Own).map(|shape| match shape.outline {
                Outline::Circle(circle) => circle.radius.as_metres(),
                Outline::Polygon(_) => 0.0,
            });
        let around_own = own_radii.map(|radius| radius * 2.3).filter(|side| *side < window.side * 0.7);
        let close_up =
            around_own.fold(scene.focus_aoi_radius.as_metres() * 6.0, f64::max).min(window.side * 0.7);

        let starts = [Time::START].into_iter().chain(scene.frames.get(1..)?.iter().map(|frame| frame.time));
        let spans = starts.chain([Time::NEVER]).tuple_windows().map(|(start, end)| start..end);
        let frames = scene
            .frames
            .iter()
            .zip(spans)
            .map(|(frame, span)| moment(scene, frame, span, &window, &subjects));
        let whole =
            if window.side == scene.world_size.as_metres() { "The world" } else { "Part of the world" };
        let is_polygon = |subject: &Subject| {
            shapes()
                .any(|shape| matches!(shape.outline, Outline::Polygon(_)) && Subject::of(shape) == *subject)
        };
        Some(Self {
            side: SIDE,
            frames: frames.collect(),
            layers: subjects.iter().map(|subject| subject.layer(scene, is_polygon(subject))).collect(),
            overview_title: format!("{whole}, {} m across", rounded(window.side)),
            close_up_title: format!("Around the watched peer, {} m across", rounded(close_up)),
            close_up_side: window.units(close_up).max(1).into(),
        })
    }
}

/// An event counts as the server's where any copy went through it. One that reached nobody is not shown.
fn route_of<'s>(event: &SampleEvent) -> Option<Subject<'s>> {
    match (event.via_server.is_empty(), event.direct.is_empty()) {
        (false, _) => Some(Subject::ViaServer),
        (true, false) => Some(Subject::Direct),
        (true, true) => None,
    }
}

/// The frame, with some of the events `during` its time.
fn moment<'s>(
    scene: &Scene,
    frame: &'s Frame,
    during: Range<Time>,
    window: &Window,
    subjects: &[Subject<'s>],
) -> Moment {
    let mut layers: BTreeMap<Subject, Marks> = BTreeMap::new();
    for shape in &frame.shapes {
        let marks = layers.entry(Subject::of(shape)).or_default();
        match &shape.outline {
            Outline::Circle(circle) => marks.circles.push(window.circle(*circle)),
            Outline::Polygon(corners) => marks.paths.push(window.polygon(corners)),
        }
    }
    let mut centre = [SIDE as i32 / 2; 2];
    for &(peer, place) in &frame.peers {
        let subject = if peer == scene.focus { Subject::Focus } else { Subject::Peers };
        layers.entry(subject).or_default().dots.push(window.place(place));
        if peer == scene.focus {
            centre = window.place(place);
            let marks = layers.entry(Subject::Interest).or_default();
            match frame.cone {
                Some(cone) => marks.paths.push(window.polygon(&cone.outline())),
                None => marks.circles.push(window.circle(Circle::new(place, scene.focus_aoi_radius))),
            }
        }
    }
    let mut shown: Vec<&SampleEvent> = Vec::new();
    for event in scene.events.iter().filter(|event| during.contains(&event.time)) {
        let Some(route) = route_of(event) else { continue };
        let alike = shown.iter().filter(|other| route_of(other) == route_of(event)).count();
        if alike == EVENTS_PER_ROUTE || shown.iter().any(|other| other.effect.intersects(event.effect)) {
            continue;
        }
        shown.push(event);
        layers.entry(route).or_default().circles.push(window.circle(event.effect));
        for (route, receivers) in [(Subject::ViaServer, &event.via_server), (Subject::Direct, &event.direct)]
        {
            let marks = layers.entry(route).or_default();
            for receiver in receivers.iter().map(|place| window.place(*place)) {
                marks.dots.push(receiver);
                marks.paths.push(vec![window.place(event.effect.centre), receiver]);
            }
        }
    }
    let marks = subjects.iter().map(|subject| layers.remove(subject).unwrap_or_default()).collect();
    Moment { seconds: frame.time.since_start().as_secs_f64(), centre, marks }
}
