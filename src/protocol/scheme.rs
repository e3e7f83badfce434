//! The two traits that a scheme implements.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Action, Context, Setup, Shape, View};
use crate::ids::NodeId;
use crate::invalid::Invalid;

/// A way to spread updates. The implementing type is its `[schemes.NAME]` table of parameters, and keys
/// that an experiment leaves out come from [`Default`].
pub trait Scheme: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What `scheme = "..."` calls it.
    const NAME: &'static str;
    /// What its nodes send each other. It is encoded with postcard, and those bytes are what the network carries.
    type Message: Serialize + DeserializeOwned;
    /// What a node is told when one of its timers fires.
    type Timer: Copy + Ord;

    /// Makes one peer.
    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>>;

    /// Makes the server.
    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>>;

    /// Refuses parameters that make no sense for such a peer, before anything runs.
    fn validate(&self, _setup: &Setup) -> Result<(), Invalid> {
        Ok(())
    }

    /// Values that follow from the parameters for such a peer, as names and texts, for `peerbench check`.
    fn describe(&self, _setup: &Setup) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// One peer or the server. It knows only its [`Setup`], its own actions, and what messages tell it.
pub trait Node<S: Scheme> {
    /// The player, or for the server the start of the run, asks for something.
    fn on_action(&mut self, cx: &mut Context<'_, S>, action: Action);

    /// A message has arrived.
    fn on_message(&mut self, cx: &mut Context<'_, S>, from: NodeId, message: S::Message);

    /// A timer from [`Context::set_timer`] is due.
    fn on_timer(&mut self, _cx: &mut Context<'_, S>, _timer: S::Timer) {}

    /// The host has given up on all reliable messages to `node`. Each may or may not have arrived.
    fn on_unreachable(&mut self, _cx: &mut Context<'_, S>, _node: NodeId) {}

    /// What this node believes, asked about once a second and held against the true world.
    fn observe(&self) -> Option<View> {
        None
    }

    /// What to draw for this node in the picture of the world.
    fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }
}
