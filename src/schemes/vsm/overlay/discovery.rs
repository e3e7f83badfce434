//! Finding neighbours. Whoever can see into a cell from outside can see one of its borders, and so the cell
//! across it too. It is therefore enough to ask each enclosing neighbour about the shared border.

use smallvec::SmallVec;

use super::Overlay;
use super::cell::Border;
use super::entries::{InquiryTimer, OwnSite};
use super::message::{Inquiry, Introduction, MOST_CONTACTS, OverlayScheme};
use super::site::{Contact, SiteId};
use crate::{Context, NodeId, Point, Span};

/// An uplink with a longer queue is not given inquiries or answers, which would be stale when they left.
const CONGESTED: Span = Span::from_millis(500);
/// A longer list may not fit into one datagram.
const MOST_IDS: usize = 250;
const WELCOME_CONTACTS: usize = 12;

impl Overlay {
    pub(super) fn inquire(&mut self, cx: &mut Context<'_, impl OverlayScheme>) {
        if cx.backlog() > CONGESTED {
            return;
        }
        for at in 0..self.own.len() {
            let timers = self.inquire_for(cx, &self.own[at]);
            self.own[at].inquiries.clear();
            self.own[at].inquiries.extend(timers);
        }
    }

    /// Asks about those borders of a cell that are new or due, and returns the timers of all.
    fn inquire_for(
        &self,
        cx: &mut Context<'_, impl OverlayScheme>,
        own: &OwnSite,
    ) -> SmallVec<[InquiryTimer; 12]> {
        let (now, borders) = (cx.now(), self.borders_of(own));
        let mut timers = SmallVec::new();
        for (at, &(across, border)) in borders.iter().enumerate() {
            let Ok(neighbour) = self.remote_index(across) else { continue };
            let (before, after) = ((at + borders.len() - 1) % borders.len(), (at + 1) % borders.len());
            let sites = [borders[before].0, across, borders[after].0];
            let running = own.inquiries.iter().find(|timer| timer.sites == sites);
            let mut timer = running.copied().unwrap_or(InquiryTimer::new(now, sites));
            if timer.due <= now {
                let inquiry = Inquiry { asker: own.site.position(), border, known: Vec::new() };
                self.ask(cx, self.remote[neighbour].arbitrator, inquiry);
                timer.back_off(now);
            }
            timers.push(timer);
        }
        timers
    }

    fn borders_of(&self, own: &OwnSite) -> SmallVec<[(SiteId, Border); 12]> {
        let here = own.site.position();
        let mut borders: SmallVec<_> = own.cell.borders().collect();
        // Coincident sites have no border, and find each other through the first of them.
        if let Some(coincident) = self.remote.iter().find(|remote| remote.site.position() == here) {
            borders.push((coincident.site.id, Border(here, here)));
        }
        borders
    }

    fn ask(&self, cx: &mut Context<'_, impl OverlayScheme>, arbitrator: NodeId, mut inquiry: Inquiry) {
        // One that has gone quiet is left out, since it may have another arbitrator by now.
        let current = self.remote.iter().filter(|it| !it.first_hand || it.is_responsive(cx.now()));
        let sites = self.own.iter().map(|own| &own.site).chain(current.map(|remote| &remote.site));
        inquiry.known =
            sites.filter(|it| inquiry.concerns(it, self.rules.margin())).map(|it| it.id).collect();
        inquiry.known.sort_unstable();
        if inquiry.known.len() <= MOST_IDS {
            cx.send(arbitrator, &inquiry.into());
        } else {
            cx.send_reliable(arbitrator, &inquiry.into());
        }
    }

    pub fn on_inquiry(&self, cx: &mut Context<'_, impl OverlayScheme>, from: NodeId, inquiry: &Inquiry) {
        // A coincident site has the same cell, and no border across which to find it.
        let coincident = self.own.iter().find(|own| own.site.position() == inquiry.asker);
        let is_news = |contact: &Contact| {
            contact.arbitrator != from
                && inquiry.known.binary_search(&contact.id).is_err()
                && (inquiry.concerns(&contact.site(), self.rules.margin())
                    || coincident.is_some_and(|coincident| coincident.cell.is_enclosed_by(contact.id)))
        };
        let news = nearest(self.contacts(cx.now()).filter(is_news), inquiry.asker, MOST_CONTACTS);
        if !news.is_empty() && cx.backlog() <= CONGESTED {
            cx.send(from, &Introduction(news).into());
        }
    }

    /// Accepts a newcomer whose position is in one of this node's cells.
    pub fn welcome(&mut self, cx: &mut Context<'_, impl OverlayScheme>, newcomer: Contact) {
        let others = self.contacts(cx.now()).filter(|contact| contact.id != newcomer.id);
        let neighbours = nearest(others, newcomer.position(), WELCOME_CONTACTS);
        cx.send(newcomer.arbitrator, &Introduction(neighbours).into());
        self.learn(cx.now(), &[newcomer]);
    }
}

fn nearest(contacts: impl Iterator<Item = Contact>, position: Point, most: usize) -> Vec<Contact> {
    let mut contacts: Vec<_> = contacts.collect();
    contacts.sort_unstable_by_key(|contact| contact.site().rank(position));
    contacts.truncate(most);
    contacts
}
