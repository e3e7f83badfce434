//! Recorded movement. Each format's reader gives raw tracks, which become one [`Trace`].

mod bonnmotion;
mod clock;
mod columns;
mod degrees;
mod doubts;
mod fcd;
mod formats;
mod gaps;
mod ns2;
mod part;
mod raw;
mod recorded;
mod replay;
mod roles;
mod rows;
mod settings;
mod speeds;
mod start;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use recorded::Trace;
pub(crate) use replay::Replay;
pub(crate) use settings::TraceSettings;
