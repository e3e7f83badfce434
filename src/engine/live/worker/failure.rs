//! Why a worker cannot go on.

use crate::engine::live::control::WorkerMessage;
use crate::engine::station::NodeFailure;

#[derive(Debug, thiserror::Error)]
pub(in crate::engine::live) enum Failure {
    #[error(transparent)]
    Node(#[from] NodeFailure),
    /// Of a real server or a bot program.
    #[error("{0}")]
    Target(String),
    #[error(transparent)]
    System(#[from] std::io::Error),
}

impl From<Failure> for WorkerMessage {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Node(failure) => Self::NodeFailed(failure),
            Failure::Target(what) => Self::TargetFailed(what),
            Failure::System(error) => Self::Trouble(error.to_string()),
        }
    }
}
