//! Events at the owner: basic updates, the first steps of a trade, and the NPCs' own moves.

use super::Ledger;
use super::input::Input;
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
        let must_wait = match request.operation {
            Operation::Event(Event::Trade(trade)) => self.is_buying(cx, trade.buyer),
            Operation::Lock { trade, .. } => self.is_selling(trade.seller),
            Operation::Event(_) => false,
        };
        match request.operation.target() {
            Some(target) if !self.holds(target) => {
                return cx.send(cx.id(), StateMessage::Request(request));
            }
            Some(_) if must_wait => return self.inbox.push(Input::Request(request)),
            _ => {}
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

    fn can_afford(&self, side: NodeId, trade: Trade) -> bool {
        self.contents.objects[&ObjectId::Avatar(side)].can_afford(trade)
    }

    fn lock_buyer(&mut self, cx: &StateContext<'_>, trade: Trade) {
        if self.can_afford(trade.buyer, trade) {
            let expires = cx.now() + cx.parameters.trade_timeout;
            self.proposals.insert((trade, expires));
            let lock = Request { operation: Operation::Lock { trade, coordinator: self.ownership }, expires };
            self.pending.messages.push((cx.id(), StateMessage::Request(lock)));
        }
    }

    fn lock_seller(&mut self, cx: &mut StateContext<'_>, trade: Trade, coordinator: Ownership) {
        if self.can_afford(trade.seller, trade) {
            self.promise(cx, coordinator, Terms::Trade(trade), Vec::new());
        }
    }

    /// A purchase locks money, and a sale goods. With one lock for both, buyers would wait for each other in rings.
    pub(super) fn is_buying(&self, cx: &StateContext<'_>, player: NodeId) -> bool {
        // A decision is final, unless it may yet be undone.
        let mut undoable = self.trades_as(Role::Coordinator).filter(|_| cx.parameters.undo_on_timeout);
        self.proposals.iter().any(|(trade, _)| trade.buyer == player) || undoable.any(|it| it.buyer == player)
    }

    pub(super) fn is_selling(&self, player: NodeId) -> bool {
        self.trades_as(Role::Participant).any(|trade| trade.seller == player)
    }

    fn trades_as(&self, role: Role) -> impl Iterator<Item = Trade> {
        self.contents.transactions.iter().filter_map(move |(key, transaction)| match transaction.terms {
            Terms::Trade(trade) if key.1 == role => Some(trade),
            _ => None,
        })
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
                self.pending.messages.push((cx.id(), StateMessage::Request(Request::of(now, event))));
            }
        }
    }
}
