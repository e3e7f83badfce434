//! Filtering by view cones. Each scheme first finds who is near enough, and then asks here who may look that way.

use crate::{Angle, Circle, Cone, Constants, ReportStamp, Span, TurnRate};

/// What a position has ahead of it at most once it is passed on, and an event behind it when it is filtered.
const ONE_WAY: Span = Span::from_millis(250);

#[derive(Clone, Copy)]
pub(crate) struct Cones {
    angle: Angle,
    turn_rate: TurnRate,
    /// From passing a position on until the next has arrived.
    ahead: Span,
}

impl Cones {
    /// For a scheme by which a position is `held` on its way.
    pub fn new(constants: &Constants, held: Span) -> Self {
        let ahead = constants.position_period + ONE_WAY + held;
        Self { angle: constants.aoi_angle, turn_rate: constants.turn_rate, ahead }
    }

    pub fn turn(&self) -> bool {
        self.turn_rate > TurnRate::ZERO
    }

    /// Whether a peer whose report is `age` old can have faced an event when it happened. That may have been before the
    /// report. The `area` is the AoE, grown by how far the peer can have moved.
    #[inline]
    pub fn may_have_faced(&self, interest: Circle, stamp: ReportStamp, age: Span, area: Circle) -> bool {
        self.may_face_within(interest, stamp, age.max(ONE_WAY), area)
    }

    /// Whether such a peer can come to face another before it has that one's next position. The `area` is around the
    /// other, and as wide as the two can move.
    #[inline]
    pub fn may_come_to_face(&self, interest: Circle, stamp: ReportStamp, age: Span, area: Circle) -> bool {
        self.may_face_within(interest, stamp, age + self.ahead, area)
    }

    #[inline]
    fn may_face_within(&self, interest: Circle, stamp: ReportStamp, span: Span, area: Circle) -> bool {
        stamp.heading().is_none_or(|heading| {
            Cone::new(interest, heading, self.angle).widened_by(self.turn_rate * span).intersects(area)
        })
    }
}
