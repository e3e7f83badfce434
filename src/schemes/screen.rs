//! What a peer shows its player. All built-in schemes show by these rules, so that they give the same service.

use crate::{Constants, Context, Length, NodeId, Point, PositionReport, Scheme, Setup, Span, Time};

/// What a position is taken to spend on its way at most.
const TRANSIT: Span = Span::from_millis(500);
/// A peer is hidden once it has not been heard of for this long, or for this many reports if that is longer.
const SILENCE: Span = Span::from_secs(1);
const SILENT_REPORTS: u64 = 4;

/// How far outside an AoI a peer must be passed on, to be shown when it comes in. Both may move, one report may be
/// lost, and the position is `held` on its way.
pub(super) fn view_margin(constants: &Constants, held: Span) -> Length {
    constants.top_speed * (constants.position_period * 2 + TRANSIT + held) * 2
}

pub(super) fn patience(constants: &Constants) -> Span {
    SILENCE.max(constants.position_period * SILENT_REPORTS)
}

struct Shown {
    peer: NodeId,
    /// Of the report, which as a whole would make this a third larger.
    position: Point,
    reported_ms: u32,
    heard: Time,
}

pub(super) struct Screen {
    here: Point,
    sight: Length,
    /// `None` where it is told of all who go.
    patience: Option<Span>,
    /// Sorted.
    shown: Vec<Shown>,
}

impl Screen {
    /// One that hides a peer only when it is told to, or has it out of sight.
    pub fn new(setup: &Setup, held: Span) -> Self {
        let margin = view_margin(&setup.constants, held).min(Length::from_cm(setup.aoi_radius.as_cm() / 3));
        Self { here: Point::default(), sight: setup.aoi_radius + margin, patience: None, shown: Vec::new() }
    }

    /// One that also hides those who fall silent.
    pub fn hiding_the_silent(setup: &Setup, held: Span) -> Box<Self> {
        Box::new(Self { patience: Some(patience(&setup.constants) + held), ..Self::new(setup, held) })
    }

    /// Its own peer is now there.
    pub fn move_to(&mut self, cx: &mut Context<'_, impl Scheme>, here: Point) {
        self.here = here;
        let (now, sight, patience) = (cx.now(), self.sight.squared(), self.patience);
        let is_over = |shown: &mut Shown| {
            here.distance_squared(shown.position) > sight
                || patience.is_some_and(|patience| now - shown.heard > patience)
        };
        for over in self.shown.extract_if(.., is_over) {
            cx.hide(over.peer);
        }
    }

    fn find(&self, peer: NodeId) -> Result<usize, usize> {
        self.shown.binary_search_by_key(&peer, |shown| shown.peer)
    }

    #[inline]
    pub fn hear(&mut self, cx: &mut Context<'_, impl Scheme>, peer: NodeId, report: PositionReport) {
        self.hear_at(cx, self.find(peer), peer, report);
    }

    /// `place` is where the peer is in the list, or would be.
    #[inline]
    fn hear_at(
        &mut self,
        cx: &mut Context<'_, impl Scheme>,
        place: Result<usize, usize>,
        peer: NodeId,
        report: PositionReport,
    ) {
        let is_in_sight = self.here.distance_squared(report.position()) <= self.sight.squared();
        let reported_ms = (report.time().since_start().as_nanos() / 1_000_000) as u32;
        let news = Shown { peer, position: report.position(), reported_ms, heard: cx.now() };
        match place {
            Ok(place) if self.shown[place].reported_ms >= reported_ms => self.shown[place].heard = news.heard,
            Ok(_) if !is_in_sight => self.forget(cx, peer),
            Ok(place) => {
                self.shown[place] = news;
                cx.show(peer, report);
            }
            Err(place) if is_in_sight && peer != cx.id() => {
                self.shown.insert(place, news);
                cx.show(peer, report);
            }
            Err(_) => {}
        }
    }

    pub fn forget(&mut self, cx: &mut Context<'_, impl Scheme>, peer: NodeId) {
        if let Ok(place) = self.find(peer) {
            self.shown.remove(place);
            cx.hide(peer);
        }
    }

    pub fn clear(&mut self, cx: &mut Context<'_, impl Scheme>) {
        self.shown.drain(..).for_each(|shown| cx.hide(shown.peer));
    }

    /// Takes in the positions of a server's batch, and then its departures.
    pub fn update(
        &mut self,
        cx: &mut Context<'_, impl Scheme>,
        positions: &[(NodeId, PositionReport)],
        gone: &[NodeId],
    ) {
        // A snapshot is mostly in the list's own order, so the next place is tried before a search.
        let mut next = 0;
        for &(peer, report) in positions {
            let is_next = self.shown.get(next).is_some_and(|shown| shown.peer == peer);
            let place = if is_next { Ok(next) } else { self.find(peer) };
            next = place.map_or_else(|gap| gap, |found| found + 1);
            self.hear_at(cx, place, peer, report);
        }
        for &peer in gone {
            self.forget(cx, peer);
        }
    }
}
