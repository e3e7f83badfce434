//! A peer. It sends its inputs, and shows what the snapshots hold.

use super::message::{EVERYONE, Message, TickNumber};
use super::rules::Tick;
use crate::schemes::batch::send_updates;
use crate::schemes::screen::Screen;
use crate::{Action, Context, Length, Node, NodeId, Scheme, Setup};

pub(super) struct Peer {
    aoi_radius: Length,
    newest_tick: TickNumber,
    /// Whether the last snapshot said that everyone is gone, as each does until one is acknowledged.
    is_starting_afresh: bool,
    screen: Screen,
}

impl Peer {
    pub fn new(scheme: &Tick, setup: &Setup) -> Self {
        Self {
            aoi_radius: setup.aoi_radius,
            newest_tick: 0,
            is_starting_afresh: false,
            screen: Screen::new(setup, scheme.period()),
        }
    }
}

impl<S: Scheme<Message = Message>> Node<S> for Peer {
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action) {
        match action {
            Action::Join(report) | Action::Move(report) => {
                self.screen.move_to(cx, report.position());
                let Self { aoi_radius, newest_tick: acknowledged, .. } = *self;
                cx.send(NodeId::SERVER, &Message::Input { report, aoi_radius, acknowledged });
            }
            Action::Publish(update) => send_updates(cx, [NodeId::SERVER], &[update], &Message::Event(update)),
            Action::Leave => cx.send(NodeId::SERVER, &Message::Leave),
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, S>, _: NodeId, message: Message) {
        let Message::Snapshot { tick, batch, .. } = message else { return };
        batch.updates.iter().for_each(|update| cx.deliver(*update));
        // One that was overtaken would bring back those who have gone. Reliable events come without the rest.
        if tick >= self.newest_tick && !batch.has_reliable() {
            self.newest_tick = tick;
            let was_starting_afresh =
                std::mem::replace(&mut self.is_starting_afresh, batch.gone.contains(&EVERYONE));
            if self.is_starting_afresh && !was_starting_afresh {
                self.screen.clear(cx);
            }
            self.screen.update(cx, &batch.positions, &batch.gone);
        }
    }
}
