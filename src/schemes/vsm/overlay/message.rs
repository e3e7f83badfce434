//! What neighbours in the overlay say to each other.

use serde::{Deserialize, Serialize};

use super::cell::Border;
use super::site::{Contact, Site, SiteId};
use crate::{Length, Point, Scheme};

/// The most contacts that fit into any datagram.
pub(super) const MOST_CONTACTS: usize = 40;

/// A scheme whose messages include the overlay's.
pub(crate) trait OverlayScheme:
    Scheme<Message: From<Moves> + From<Inquiry> + From<Introduction> + From<Leave>>
{
}

/// The sender arbitrates for `sites`, and needs to hear of the receiver's sites in `wants`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Moves {
    pub sites: Vec<Site>,
    pub(super) wants: Vec<SiteId>,
}

/// "Who else matters to this border of mine?"
#[derive(Serialize, Deserialize)]
pub(crate) struct Inquiry {
    pub(super) asker: Point,
    pub(super) border: Border,
    /// Sorted.
    pub(super) known: Vec<SiteId>,
}

impl Inquiry {
    pub(super) fn concerns(&self, site: &Site, margin: Length) -> bool {
        self.border.is_contested(self.asker, site.position())
            || site.id.peer().is_some() && self.border.meets(site.interest().grown_by(margin))
    }
}

/// The answer to a join, or to an inquiry if there is anything to say.
#[derive(Serialize, Deserialize)]
pub(crate) struct Introduction(pub Vec<Contact>);

/// The sender is gone. These were its enclosing neighbours, which now close the gap.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Leave(pub(super) Vec<Contact>);
