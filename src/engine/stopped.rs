//! How a run ends without a result.

/// Why a run did not finish.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stopped {
    /// The run is stored as `failed`, with this reason, and the sweep goes on.
    #[error("{0}")]
    Failed(String),
    /// The same, but no further run can start either.
    #[error("{0}")]
    GaveUp(String),
    #[error("interrupted")]
    Interrupted,
}
