//! The result folder. Stored runs are the truth: every table, figure and verdict is computed from them.

mod contents;
mod files;
mod manifest;
mod membership;
mod migration;
mod record;
mod sequel;
mod settings;
mod writer;

pub(crate) use contents::{
    Contents, LEFT_OUT, RUNS_TABLE, is_kept, keep_fuller_report, read_deliveries, read_scene,
};
pub(crate) use files::{EXPERIMENT, file_stem_for, stream_atomically, write_atomically};
pub(crate) use manifest::{MANIFEST, Manifest, program_name};
pub(crate) use record::{PROBES_PER_SEARCH, PointInfo, Record};
pub(crate) use sequel::{Sequel, stored_plan};
pub(crate) use writer::Writer;
