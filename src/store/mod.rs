//! The result folder. Stored runs are the truth: every table, figure and verdict is computed from them.

mod files;
mod folder;
mod manifest;
mod record;

pub(crate) use files::{file_stem_for, write_atomically};
pub(crate) use folder::{Contents, EXPERIMENT, MANIFEST, Writer, read_scene};
pub(crate) use manifest::{Manifest, program_name};
pub(crate) use record::{PointInfo, Record};
