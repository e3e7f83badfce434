//! Random tags.

use serde::{Deserialize, Serialize};

use crate::Rng;

/// Tells one offer, transaction or change of backup from the others, without a counter that must survive a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Nonce(u32);

impl Nonce {
    pub fn draw(rng: &mut Rng) -> Self {
        Self(rng.below(1 << u32::BITS) as u32)
    }
}
