//! The traces and matrices that an experiment names. Each is read once, whatever the number of points.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::{Table, Value};

use crate::input::Reading;
use crate::invalid::Invalid;
use crate::keys;
use crate::network::{Matrix, MatrixSettings};
use crate::workload::{MAX_WAYPOINTS, Trace, TraceSettings};

const TRACE_FILE: &str = "movement.trace.file";
const MATRIX_FILE: &str = "network.latency_matrix.file";
/// Where a result folder keeps its copies.
const COPIES: &str = "inputs";
/// What all of an experiment's files may take in memory together.
const MAX_BYTES_HELD: usize = 3 * MAX_WAYPOINTS * 16;

/// Changes every file name in an experiment's table, in its sweep and its extra points too.
pub(super) fn rename_files(table: &mut Table, rename: &impl Fn(&str) -> String) {
    table.iter_mut().for_each(|(key, value)| rename_files_at(key, value, rename));
}

pub(super) fn rename_files_at(key: &str, value: &mut Value, rename: &impl Fn(&str) -> String) {
    match value {
        Value::Table(table) => {
            table
                .iter_mut()
                .for_each(|(inner, value)| rename_files_at(&keys::join(key, inner), value, rename));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| rename_files_at(key, item, rename)),
        Value::String(file)
            if !file.is_empty() && (key.ends_with(TRACE_FILE) || key.ends_with(MATRIX_FILE)) =>
        {
            *file = rename(file);
        }
        _ => {}
    }
}

#[derive(Default)]
pub(crate) struct Inputs {
    traces: Vec<(TraceSettings, Arc<Trace>)>,
    matrices: Vec<(MatrixSettings, Arc<Matrix>)>,
    /// Each file as it was named, with its true path.
    files: Vec<(String, PathBuf)>,
    bytes_held: usize,
}

impl Inputs {
    pub(super) fn trace(&mut self, settings: &TraceSettings) -> Result<Arc<Trace>, Invalid> {
        settings.validate()?;
        let mut settings = settings.clone();
        settings.top_speed = None;
        if let Some((_, trace)) = self.traces.iter().find(|(known, _)| *known == settings) {
            return Ok(trace.clone());
        }
        self.admit(TRACE_FILE, &settings.file)?;
        let trace = Trace::read(&settings).map_err(|error| Invalid::new(TRACE_FILE, error.to_string()))?;
        self.bytes_held += trace.waypoints() * 16;
        self.traces.push((settings, trace.into()));
        Ok(self.traces[self.traces.len() - 1].1.clone())
    }

    pub(super) fn matrix(&mut self, settings: &MatrixSettings) -> Result<Arc<Matrix>, Invalid> {
        if let Some((_, matrix)) = self.matrices.iter().find(|(known, _)| known == settings) {
            return Ok(matrix.clone());
        }
        self.admit(MATRIX_FILE, &settings.file)?;
        let matrix = Matrix::read(settings).map_err(|error| Invalid::new(MATRIX_FILE, error.to_string()))?;
        self.bytes_held += matrix.sites().pow(2) * 8;
        self.matrices.push((settings.clone(), matrix.into()));
        Ok(self.matrices[self.matrices.len() - 1].1.clone())
    }

    fn admit(&mut self, key: &str, file: &str) -> Result<(), Invalid> {
        if file.is_empty() {
            return Err(Invalid::new(key, "no file is named; give its path, relative to the experiment"));
        }
        if self.bytes_held > MAX_BYTES_HELD {
            let reason = format!("the files before {file} already fill 1 GB of memory; split the experiment");
            return Err(Invalid::new(key, reason));
        }
        let path = Path::new(file).canonicalize();
        let path = path.map_err(|error| Invalid::new(key, format!("cannot read {file}: {error}")))?;
        self.files.push((file.into(), path));
        Ok(())
    }

    /// Each file's kind and name, with what was understood of it.
    pub fn readings(&self) -> impl Iterator<Item = (&'static str, &str, &Reading)> {
        let traces = self.traces.iter().map(|(settings, trace)| ("trace", &*settings.file, &trace.reading));
        let matrices =
            self.matrices.iter().map(|(it, matrix)| ("latency matrix", &*it.file, &matrix.reading));
        traces.chain(matrices)
    }

    /// What tables call a file: its name, with as many of its folders as tell all the files apart. It is the
    /// same wherever the experiment is run from, and for the result folder's copy. `None` if no point uses it.
    pub(super) fn label(&self, file: &str) -> Option<String> {
        let (_, path) = self.files.iter().find(|(named, _)| named == file)?;
        let shared_ending =
            |a: &Path, b: &Path| a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
        let others = self.files.iter().filter(|(_, other)| other != path);
        let depth = others.map(|(_, other)| shared_ending(path, other)).max().unwrap_or(0) + 1;
        let parts: Vec<_> = path.iter().skip(1).map(|part| part.to_string_lossy()).collect();
        Some(parts[parts.len().saturating_sub(depth)..].join("/"))
    }

    /// Where a result folder keeps its copy of this file.
    pub(super) fn copy_of(&self, file: &str) -> Option<String> {
        self.label(file).map(|label| format!("{COPIES}/{label}"))
    }

    /// Each file or folder that was read, with the place of its copy in a result folder.
    pub fn copies(&self) -> Vec<(PathBuf, PathBuf)> {
        let copy = |(file, path): &(String, PathBuf)| Some((path.clone(), self.copy_of(file)?.into()));
        let mut copies: Vec<_> = self.files.iter().filter_map(copy).collect();
        copies.sort();
        copies.dedup();
        copies
    }
}
