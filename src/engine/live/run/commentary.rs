//! Tells of a run's seconds while it goes on.

use jiff::Timestamp;

use crate::measure::{DatedSecond, Referee};
use crate::units::{Span, Time};
use crate::workload::Workload;

/// A second is shown this long after its end, when most of its deliveries and its server's figures are in.
const SHOWN_AFTER: Span = Span::from_millis(600);
/// It is kept no sooner than this, when its scraped metrics are in.
const KEPT_AFTER: Span = Span::from_secs(1);

pub(crate) enum LiveNews {
    /// The time at which the run's clock read 0.
    Started(Timestamp),
    Current(Glance),
    /// A second has all its deliveries or has had its drain, or the run ends before that.
    Past(DatedSecond),
}

/// The latest second, and the deliveries of all up to it.
pub(crate) struct Glance {
    pub moment: DatedSecond,
    pub delivered: u64,
    /// Those that have not come within the drain, and those that still have time.
    pub missed: u64,
    pub awaited: u64,
}

pub(super) struct Commentary<'r> {
    workload: &'r Workload,
    pub tell: &'r mut dyn FnMut(LiveNews),
    /// How many seconds have been told as current, and as past.
    shown: usize,
    kept: usize,
}

impl<'r> Commentary<'r> {
    pub fn new(workload: &'r Workload, tell: &'r mut dyn FnMut(LiveNews)) -> Self {
        Self { workload, tell, shown: 0, kept: 0 }
    }

    /// The referee has `judged` all from before that time.
    pub fn follow(&mut self, referee: &mut Referee<'_>, judged: Time) {
        self.tell_until(referee, judged, [SHOWN_AFTER, self.workload.window.drain.max(KEPT_AFTER)]);
    }

    /// However the run ends, its last seconds are those that tell why.
    pub fn close(&mut self, referee: &mut Referee<'_>, judged: Time) {
        self.tell_until(referee, judged, [Span::ZERO; 2]);
    }

    fn tell_until(&mut self, referee: &mut Referee<'_>, judged: Time, [shown_after, kept_after]: [Span; 2]) {
        let window = self.workload.window;
        let is_over = |index: usize, since: Span| {
            index < window.seconds() && window.second(index).end + since <= judged
        };
        while is_over(self.shown, shown_after) {
            let (mut delivered, mut missed, mut awaited) = (0, 0, 0);
            for (index, second) in referee.seconds()[..=self.shown].iter().enumerate() {
                delivered += second.deliveries;
                *if is_over(index, window.drain) { &mut missed } else { &mut awaited } += second.lacking();
            }
            let moment = self.moment(referee, self.shown, judged);
            (self.tell)(LiveNews::Current(Glance { moment, delivered, missed, awaited }));
            self.shown += 1;
        }
        // One that lacks nothing need not wait out a long drain.
        while is_over(self.kept, kept_after)
            || is_over(self.kept, KEPT_AFTER) && referee.seconds()[self.kept].lacking() == 0
        {
            let moment = self.moment(referee, self.kept, judged);
            (self.tell)(LiveNews::Past(moment));
            self.kept += 1;
        }
    }

    fn moment(&self, referee: &mut Referee<'_>, index: usize, judged: Time) -> DatedSecond {
        let Workload { window, phases, .. } = self.workload;
        let all = phases.all().enumerate().map(|(place, it)| (it.0, it.1, place >= phases.stages.len()));
        DatedSecond::new(window.second(index).start, referee.second_so_far(index, judged), all)
    }
}
