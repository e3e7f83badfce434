//! Recorded movement. Each format's reader gives raw tracks, which become one [`Trace`].

mod bonnmotion;
mod clock;
mod columns;
mod degrees;
mod fcd;
mod formats;
mod ns2;
mod part;
mod raw;
mod recorded;
mod replay;
mod roles;
mod settings;
mod speeds;
mod start;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use recorded::Trace;
pub(crate) use replay::Replay;
pub(crate) use settings::TraceSettings;
