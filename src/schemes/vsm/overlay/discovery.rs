//! Finding neighbours. Whoever can see into a cell from outside can see one of its borders, and so the cell
//! across it too. It is therefore enough to ask each enclosing neighbour about the shared border.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::cell::Border;
use super::{Contact, MOST_CONTACTS, Overlay, Site, SiteId};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::rules::TICK;
use crate::units::{Length, Span, Time};

/// An inquiry about an unchanged border is repeated ever less often, down to this.
const LONGEST_PAUSE: Span = Span::from_secs(1);
/// An uplink with a longer queue is not given inquiries or answers, which would be stale when they left.
const CONGESTED: Span = Span::from_millis(500);
/// A longer list may not fit into one datagram.
const MOST_IDS: usize = 250;
const WELCOME_CONTACTS: usize = 12;
const ROLL_CALL: Span = Span::from_millis(500);

/// "Who else matters to this border of mine?"
#[derive(Serialize, Deserialize)]
pub(crate) struct Inquiry {
    asker: Point,
    border: Border,
    /// Sorted.
    known: Vec<SiteId>,
}

impl Inquiry {
    fn concerns(&self, site: &Site, margin: Length) -> bool {
        self.border.is_contested(self.asker, site.position())
            || site.id.peer().is_some() && self.border.meets(site.interest().grown_by(margin))
    }
}

/// When to ask about a border next.
#[derive(Clone, Copy)]
pub(super) struct Pending {
    /// The site across it, between those across the two borders that it joins.
    sites: [SiteId; 3],
    due: Time,
    pause: Span,
}

impl Overlay {
    pub(super) fn inquire(&mut self, cx: &mut Cx<'_>) {
        let now = cx.now();
        if cx.backlog() > CONGESTED {
            return;
        }
        for at in 0..self.own.len() {
            let mut earlier = std::mem::take(&mut self.own[at].inquiries);
            let (own, mut inquiries) = (&self.own[at], SmallVec::<[Pending; 12]>::new());
            let here = own.site.position();
            let mut borders: SmallVec<[_; 12]> = own.cell.borders().collect();
            // Coincident sites have no border, and find each other through the first of them.
            let twin = self.known.iter().find(|known| known.site.position() == here);
            borders.extend(twin.map(|twin| (twin.site.id, Border(here, here))));
            for (place, &(across, border)) in borders.iter().enumerate() {
                let Ok(index) = self.known_index(across) else { continue };
                let sites = [borders.len() - 1, 0, 1].map(|step| borders[(place + step) % borders.len()].0);
                let new = Pending { sites, due: now, pause: TICK };
                let mut pending = earlier.iter().copied().find(|it| it.sites == sites).unwrap_or(new);
                if pending.due <= now {
                    self.ask(cx, self.known[index].host, Inquiry { asker: here, border, known: Vec::new() });
                    (pending.due, pending.pause) =
                        (now + pending.pause, LONGEST_PAUSE.min(pending.pause * 2));
                }
                inquiries.push(pending);
            }
            earlier.clear();
            earlier.extend(inquiries);
            self.own[at].inquiries = earlier;
        }
    }

    fn ask(&self, cx: &mut Cx<'_>, host: NodeId, mut inquiry: Inquiry) {
        // One that has gone quiet is left out, since it may have another arbitrator by now.
        let current = self.known.iter().filter(|it| !it.first_hand || it.is_responsive(cx.now()));
        let sites = self.own.iter().map(|own| &own.site).chain(current.map(|known| &known.site));
        inquiry.known =
            sites.filter(|it| inquiry.concerns(it, self.rules.margin())).map(|it| it.id).collect();
        inquiry.known.sort_unstable();
        if inquiry.known.len() <= MOST_IDS {
            cx.send(host, &Message::Inquire(inquiry));
        } else {
            cx.send_reliable(host, &Message::Inquire(inquiry));
        }
    }

    pub fn on_inquiry(&self, cx: &mut Cx<'_>, from: NodeId, inquiry: &Inquiry) {
        // A coincident site has the same cell, and no border across which to find it.
        let twin = self.own.iter().find(|own| own.site.position() == inquiry.asker);
        let is_news = |contact: &Contact| {
            contact.host != from
                && inquiry.known.binary_search(&contact.id).is_err()
                && (inquiry.concerns(&contact.site(), self.rules.margin())
                    || twin.is_some_and(|twin| twin.cell.is_enclosed_by(contact.id)))
        };
        let news = nearest(self.contacts(cx.now()).filter(is_news), inquiry.asker, MOST_CONTACTS);
        if !news.is_empty() && cx.backlog() <= CONGESTED {
            cx.send(from, &Message::Introduce(news));
        }
    }

    pub fn join(&mut self, cx: &mut Cx<'_>, site: Site, capable: bool) {
        self.place(cx.now(), site);
        self.ask_gateway(cx, site, capable, true);
    }

    /// Every piece of an overlay has a site nearest to the world's corner, and that one keeps joining. This
    /// repeats a lost join, and mends a split of any cause, at a cost that does not grow with the peers.
    pub fn stay_joined(&mut self, cx: &mut Cx<'_>, capable: bool) {
        if cx.now() >= self.next_roll_call
            && let Some((&site, host)) = self.nearest(cx.now(), Point::default(), |_, _| true)
            && host == self.me
        {
            self.ask_gateway(cx, site, capable, false);
        }
    }

    fn ask_gateway(&mut self, cx: &mut Cx<'_>, site: Site, capable: bool, first_try: bool) {
        cx.send(
            NodeId::SERVER,
            &Message::Join { newcomer: Contact::new(&site, self.me), capable, first_try },
        );
        self.next_roll_call = cx.now() + cx.backlog() + ROLL_CALL;
    }

    /// Accepts a newcomer whose spot is in one of this node's cells.
    pub fn welcome(&mut self, cx: &mut Cx<'_>, newcomer: Contact) {
        let others = self.contacts(cx.now()).filter(|contact| contact.id != newcomer.id);
        let neighbours = nearest(others, newcomer.position(), WELCOME_CONTACTS);
        cx.send(newcomer.host, &Message::Introduce(neighbours));
        self.learn(cx.now(), &[newcomer]);
    }
}

fn nearest(contacts: impl Iterator<Item = Contact>, spot: Point, most: usize) -> Vec<Contact> {
    let mut contacts: Vec<_> = contacts.collect();
    contacts.sort_unstable_by_key(|contact| contact.site().rank(spot));
    contacts.truncate(most);
    contacts
}
