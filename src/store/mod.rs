//! The result folder. Stored runs are the truth: every table, figure and verdict is computed from them.

mod contents;
mod files;
mod journal;
mod lock;
mod manifest;
mod mark;
mod membership;
mod migration;
mod output_file;
mod record;
mod sequel;
mod settings;
mod unfinished;
mod writer;

pub(crate) use contents::{
    Contents, LEFT_OUT, RUNS_TABLE, damaged_companion, keep_fuller_report, read_deliveries, read_details,
    read_program_log, read_scene,
};
pub(crate) use files::{EXPERIMENT, file_stem_for, stream_atomically, vacant_path, write_atomically};
pub(crate) use journal::{Attempt, Journal, StoredJournal, append};
pub(crate) use lock::Lock;
pub(crate) use manifest::{MANIFEST, Manifest, program_name};
pub(crate) use output_file::OutputFile;
pub(crate) use record::{PROBES_PER_SEARCH, PointInfo, Record};
pub(crate) use sequel::{Sequel, stored_plan};
pub(crate) use unfinished::{Unfinished, exit_cleanly};
pub(crate) use writer::Writer;
