//! Events at the owner: basic updates, the first steps of a trade, and the NPCs' own moves.

use super::Ledger;
use crate::NodeId;
use crate::objects::{Event, NPC_PERIOD, ObjectId, Trade};
use crate::schemes::vsm::state::contents::{Edit, Role, Terms};
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::{Operation, Request, StateMessage};
use crate::schemes::vsm::state::ownership::Ownership;

impl Ledger {
    pub(super) fn on_request(&mut self, cx: &mut StateContext<'_>, request: Request) {
        if cx.now() >= request.expires {
            return;
        }
        if request.operation.target().is_some_and(|target| !self.holds(target)) {
            return cx.send(cx.id(), StateMessage::Request(request));
        }
        match request.operation {
            Operation::Lock { trade, coordinator } => self.lock_seller(cx, trade, coordinator),
            Operation::Event(Event::Trade(trade)) => self.lock_buyer(cx, trade),
            Operation::Event(Event::Create(object)) => self.put(object, true),
            Operation::Event(Event::Change { target, change, .. }) => {
                self.change(target, |it| it.apply(change))
            }
        }
    }

    /// Besides all that it has open.
    fn can_afford(&self, cx: &StateContext<'_>, side: NodeId, trade: Trade) -> bool {
        self.contents.objects[&ObjectId::Avatar(side)]
            .can_afford_all(self.open_trades_of(cx, side).chain([trade]))
    }

    fn lock_buyer(&mut self, cx: &StateContext<'_>, trade: Trade) {
        if self.can_afford(cx, trade.buyer, trade) {
            let expires = cx.now() + cx.timeouts.trade();
            self.proposals.insert((trade, expires));
            let lock = Request { operation: Operation::Lock { trade, coordinator: self.ownership }, expires };
            self.pending.messages.push((cx.id(), StateMessage::Request(lock)));
        }
    }

    fn lock_seller(&mut self, cx: &mut StateContext<'_>, trade: Trade, coordinator: Ownership) {
        if self.can_afford(cx, trade.seller, trade) {
            self.promise(cx, coordinator, Terms::Trade(trade), Vec::new());
        }
    }

    /// Each locks only the money or the good that it takes, so no trade waits for another, not even for one in doubt.
    pub(super) fn open_trades_of(
        &self,
        cx: &StateContext<'_>,
        player: NodeId,
    ) -> impl Iterator<Item = Trade> {
        // A decision is final, unless it may yet be undone.
        let may_undo = cx.timeouts.parameters.undo_on_timeout;
        let undoable = self.contents.trades_as(Role::Coordinator).filter(move |_| may_undo);
        let purchases = self
            .proposals
            .iter()
            .map(|(trade, _)| *trade)
            .chain(undoable)
            .filter(move |it| it.buyer == player);
        purchases.chain(self.contents.trades_as(Role::Participant).filter(move |it| it.seller == player))
    }

    /// Moves the NPCs, and clears away what an earlier batch has destroyed.
    pub(super) fn roam(&mut self, cx: &StateContext<'_>) {
        let now = cx.now();
        if now < self.next_roaming {
            return;
        }
        self.next_roaming = now + NPC_PERIOD;
        let active = self.contents.objects.values().filter(|it| it.is_destroyed || it.is_roaming(now));
        for (id, is_destroyed) in active.map(|it| (it.id, it.is_destroyed)).collect::<Vec<_>>() {
            let mut effect = None;
            if is_destroyed && self.is_free(cx, id) {
                self.write(Edit::Remove(id));
            }
            self.change(id, |npc| effect = npc.roam());
            if let Some(event) = effect {
                self.pending.messages.push((cx.id(), StateMessage::Request(cx.request(event))));
            }
        }
    }
}
