//! Events at the owner: basic updates, the first steps of a trade, and the NPCs' own moves.

use super::{Input, Ledger};
use crate::ids::NodeId;
use crate::protocol::{Event, NPC_PERIOD, ObjectId, Trade};
use crate::schemes::vsm::state::book::{Edit, Role, Terms};
use crate::schemes::vsm::state::custody::Custody;
use crate::schemes::vsm::state::message::{Request, StateMessage, Wish};
use crate::schemes::vsm::state::office::Office;

impl Ledger {
    pub(super) fn on_request(&mut self, office: &mut Office<'_, '_>, request: Request) {
        if office.now() >= request.expires {
            return;
        }
        let must_wait = match request.wish {
            Wish::Event(Event::Trade(trade)) => self.is_buying(office, trade.buyer),
            Wish::Lock { trade, .. } => self.is_selling(trade.seller),
            Wish::Event(_) => false,
        };
        match request.wish.target() {
            Some(target) if !self.holds(target) => {
                return office.send(office.me(), StateMessage::Request(request));
            }
            Some(_) if must_wait => return self.inbox.push(Input::Request(request)),
            _ => {}
        }
        match request.wish {
            Wish::Lock { trade, coordinator } => self.lock_seller(office, trade, coordinator),
            Wish::Event(Event::Trade(trade)) => self.lock_buyer(office, trade),
            Wish::Event(Event::Create(object)) => self.put(object, true),
            Wish::Event(Event::Change { target, change, .. }) => self.change(target, |it| it.apply(change)),
        }
    }

    fn can_afford(&self, side: NodeId, trade: Trade) -> bool {
        self.book.objects[&ObjectId::Avatar(side)].can_afford(trade)
    }

    fn lock_buyer(&mut self, office: &Office<'_, '_>, trade: Trade) {
        if self.can_afford(trade.buyer, trade) {
            let expires = office.now() + office.policy.trade_timeout;
            self.proposals.insert((trade, expires));
            let lock = Request { wish: Wish::Lock { trade, coordinator: self.custody }, expires };
            self.draft.messages.push((office.me(), StateMessage::Request(lock)));
        }
    }

    fn lock_seller(&mut self, office: &mut Office<'_, '_>, trade: Trade, coordinator: Custody) {
        if self.can_afford(trade.seller, trade) {
            self.promise(office, coordinator, Terms::Trade(trade), Vec::new());
        }
    }

    /// A purchase locks money, and a sale goods. With one lock for both, buyers would wait for each other in rings.
    pub(super) fn is_buying(&self, office: &Office<'_, '_>, player: NodeId) -> bool {
        // A decision is final, unless it may yet be undone.
        let mut undoable = self.trades_as(Role::Coordinator).filter(|_| office.policy.undo_on_timeout);
        self.proposals.iter().any(|(trade, _)| trade.buyer == player) || undoable.any(|it| it.buyer == player)
    }

    pub(super) fn is_selling(&self, player: NodeId) -> bool {
        self.trades_as(Role::Participant).any(|trade| trade.seller == player)
    }

    fn trades_as(&self, role: Role) -> impl Iterator<Item = Trade> {
        self.book.deals.iter().filter_map(move |(key, deal)| match deal.terms {
            Terms::Trade(trade) if key.1 == role => Some(trade),
            _ => None,
        })
    }

    /// Moves the NPCs, and clears away what an earlier batch has destroyed.
    pub(super) fn roam(&mut self, office: &Office<'_, '_>) {
        let now = office.now();
        if now < self.next_roaming {
            return;
        }
        self.next_roaming = now + NPC_PERIOD;
        let active = self.book.objects.values().filter(|it| it.is_destroyed || it.is_roaming(now));
        for (id, is_destroyed) in active.map(|it| (it.id, it.is_destroyed)).collect::<Vec<_>>() {
            let mut effect = None;
            if is_destroyed && self.is_free(office, id) {
                self.write(Edit::Remove(id));
            }
            self.change(id, |npc| effect = npc.roam());
            let request = effect.map(|event| StateMessage::Request(Request::of(now, event)));
            self.draft.messages.extend(request.map(|request| (office.me(), request)));
        }
    }
}
