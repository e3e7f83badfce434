//! A peer that sends its own positions to its members, with `member_updates = "direct"`.

use super::message::{AopScheme, Message, Timer};
use super::rules::Rules;
use crate::schemes::directory::Member;
use crate::{Circle, Context, Length, PositionReport, Time};

/// The members that cannot see it are told in groups of this many, or an event would queue behind them all.
const GROUP: usize = 8;

#[derive(Default)]
pub(super) struct DirectPositions {
    latest: Option<PositionReport>,
    reports: u64,
    /// The first member of the next group.
    cursor: usize,
}

fn may_see(rules: &Rules, now: Time, member: &Member, report: PositionReport) -> bool {
    let margin = rules.view_margin.unwrap_or(rules.drift_in(rules.stalest_at_server()));
    let age = now - member.seen();
    let area = Circle::new(report.position(), margin + rules.drift_in(age));
    member.may_want(area, Length::ZERO)
        && rules.cones.may_come_to_face(member.interest, member.stamp, age, area)
}

impl DirectPositions {
    /// Sends the report to each member that may see it. Returns whether the server needs it too.
    pub fn report<S: AopScheme>(
        &mut self,
        cx: &mut Context<'_, S>,
        rules: &Rules,
        members: &[Member],
        report: PositionReport,
    ) -> bool {
        if self.latest.replace(report).is_none() && rules.only_introduces() && rules.peers_move() {
            let phase = cx.rng().span_below(rules.refresh);
            cx.set_timer(phase, Timer::Round);
        }
        if rules.sends_positions() {
            let now = cx.now();
            send(cx, members.iter().filter(|member| may_see(rules, now, member, report)), report);
        }
        self.reports += 1;
        // One that only introduces must hear no more than that the peer is still there.
        let between = (rules.longest_silence() / 8).as_nanos() / rules.report_period.as_nanos();
        !rules.only_introduces() || (self.reports - 1).is_multiple_of(between)
    }

    /// Where no list brings them, each other member gets a position once a refresh.
    pub fn on_round<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, rules: &Rules, members: &[Member]) {
        cx.set_timer(rules.refresh / members.len().div_ceil(GROUP).max(1) as u64, Timer::Round);
        let first = if self.cursor < members.len() { self.cursor } else { 0 };
        self.cursor = first + GROUP;
        let (Some(report), now) = (self.latest, cx.now()) else { return };
        send(cx, members[first..].iter().take(GROUP).filter(|it| !may_see(rules, now, it, report)), report);
    }
}

fn send<'m, S: AopScheme>(
    cx: &mut Context<'_, S>,
    to: impl Iterator<Item = &'m Member>,
    report: PositionReport,
) {
    cx.send_to_each(to.map(|it| it.id), &Message::Moved { member: cx.id(), report });
}
