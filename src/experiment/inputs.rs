//! The traces, matrices and program files that an experiment names. Each is read once, whatever the number of points.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::input::{self, Reading, Rules, Unreadable};
use crate::invalid::Invalid;
use crate::keys;
use crate::network::{Matrix, MatrixSettings};
use crate::programs::ProgramSettings;
use crate::workload::{MAX_WAYPOINTS, Trace, TraceSettings};

const TRACE_FILE: &str = "movement.trace.file";
const MATRIX_FILE: &str = "network.latency_matrix.file";
/// Where a result folder keeps its copies.
pub(crate) const COPIES: &str = "inputs";
/// Each run sends them to every host.
const MAX_PROGRAM_MIB: u64 = 256;
/// What all of an experiment's files may take in memory together.
const MAX_BYTES_HELD: usize = 3 * MAX_WAYPOINTS * 16;

/// Changes every file name in an experiment's table, in its sweep and its extra points too.
pub(super) fn rename_files(table: &mut Table, rename: &impl Fn(&str) -> String) {
    for (key, value) in table.iter_mut() {
        rename_files_at(key, value, rename);
    }
}

pub(super) fn rename_files_at(key: &str, value: &mut Value, rename: &impl Fn(&str) -> String) {
    match value {
        Value::Table(table) => {
            for (inner, value) in table.iter_mut() {
                rename_files_at(&keys::join(key, inner), value, rename);
            }
        }
        Value::Array(items) => {
            for item in items {
                rename_files_at(key, item, rename);
            }
        }
        Value::String(file)
            if !file.is_empty() && (key.ends_with(TRACE_FILE) || key.ends_with(MATRIX_FILE)) =>
        {
            *file = rename(file);
        }
        _ => {}
    }
}

/// Where a result folder keeps a program's files.
pub(super) fn folder_of_copies(program: &str) -> String {
    format!("{COPIES}/programs/{program}")
}

/// The label of a result folder's copy, from its path in that folder.
pub(super) fn label_of_copy(copy: &str) -> String {
    Path::new(copy).strip_prefix(COPIES).map_or(copy.into(), |label| label.to_string_lossy().into())
}

/// A file or folder that was read, as a manifest lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputCopy {
    /// From the result folder.
    pub copy: String,
    pub sha256: String,
    #[serde(skip)]
    pub original: PathBuf,
    /// Those of its files that hold a private key, and so are not kept.
    #[serde(skip)]
    pub private: Vec<PathBuf>,
}

impl InputCopy {
    pub fn is_of_program(&self, name: &str) -> bool {
        Path::new(&self.copy).starts_with(folder_of_copies(name))
    }

    pub fn has_changed(&self) -> bool {
        !input::digest(&self.original).is_ok_and(|now| now == self.sha256)
    }
}

struct File {
    named: String,
    /// Without links or `..`.
    path: PathBuf,
    sha256: String,
}

#[derive(Default)]
pub(crate) struct Inputs {
    pub(super) rules: Rules,
    traces: Vec<(TraceSettings, Arc<Trace>)>,
    matrices: Vec<(MatrixSettings, Arc<Matrix>)>,
    files: Vec<File>,
    bytes_held: usize,
    /// The experiment file's.
    folder: PathBuf,
    program_files: Vec<InputCopy>,
}

impl Inputs {
    pub(super) fn beside(experiment: &Path, rules: Rules) -> Self {
        Self { folder: experiment.parent().unwrap_or(Path::new("")).into(), rules, ..Self::default() }
    }

    /// That of a program or a target.
    pub(super) fn folder_of(
        &self,
        table: &str,
        name: &str,
        settings: &ProgramSettings,
    ) -> Result<PathBuf, Invalid> {
        let named = Path::new(".").join(&self.folder).join(settings.folder.as_deref().unwrap_or(""));
        let refuse = |error| {
            Invalid::new(format!("{table}.{name}.folder"), Unreadable::cannot_read(&named, error).to_string())
        };
        named.canonicalize().map_err(refuse)
    }

    /// Notes its files, and returns its folder.
    pub(super) fn program(
        &mut self,
        table: &str,
        name: &str,
        settings: &ProgramSettings,
    ) -> Result<PathBuf, Invalid> {
        let refuse =
            |key: &str, error: Unreadable| Invalid::new(format!("{table}.{name}.{key}"), error.to_string());
        let folder = self.folder_of(table, name, settings)?;
        let files: Vec<PathBuf> = settings.files.iter().map(|file| folder.join(file)).collect();
        let all =
            files.iter().map(|file| input::files_below(file)).flatten_ok().collect::<Result<Vec<_>, _>>();
        all.and_then(|all| input::limit_size(&folder, &all, MAX_PROGRAM_MIB))
            .map_err(|error| refuse("files", error))?;
        for (file, original) in settings.files.iter().zip(files) {
            // The results would come to lie in what is copied.
            if original.canonicalize().is_ok_and(|it| it == folder) {
                return Err(refuse(
                    "files",
                    Unreadable::new(Path::new(file), "name the files and folders within it"),
                ));
            }
            let copy =
                format!("{}/{}", folder_of_copies(name), file.trim_start_matches("./").trim_end_matches('/'));
            if self.program_files.iter().all(|known| known.copy != copy) {
                let sha256 = input::digest(&original).map_err(|error| refuse("files", error))?;
                let private = input::private_files(&original).map_err(|error| refuse("files", error))?;
                self.program_files.push(InputCopy { copy, sha256, original, private });
            }
        }
        Ok(folder)
    }

    pub(super) fn trace(&mut self, settings: &TraceSettings) -> Result<Arc<Trace>, Invalid> {
        settings.validate()?;
        let settings = settings.to_read(self.rules);
        if let Some((_, trace)) = self.traces.iter().find(|(known, _)| *known == settings) {
            return Ok(trace.clone());
        }
        let trace = self.load(TRACE_FILE, &settings.file, || Trace::read(&settings))?;
        self.bytes_held += trace.waypoints() * 16;
        self.traces.push((settings, trace.clone()));
        Ok(trace)
    }

    pub(super) fn matrix(&mut self, settings: &MatrixSettings) -> Result<Arc<Matrix>, Invalid> {
        let settings = &settings.to_read(self.rules);
        if let Some((_, matrix)) = self.matrices.iter().find(|(known, _)| known == settings) {
            return Ok(matrix.clone());
        }
        let matrix = match Matrix::inline(settings) {
            Some(matrix) => Arc::new(matrix?),
            None => self.load(MATRIX_FILE, &settings.file, || Matrix::read(settings))?,
        };
        self.bytes_held += matrix.sites().pow(2) * 8;
        self.matrices.push((settings.clone(), matrix.clone()));
        Ok(matrix)
    }

    fn load<T>(
        &mut self,
        key: &str,
        file: &str,
        read: impl FnOnce() -> Result<T, Unreadable>,
    ) -> Result<Arc<T>, Invalid> {
        if file.is_empty() {
            return Err(Invalid::new(key, "no file is named; give its path, relative to the experiment"));
        }
        if self.bytes_held > MAX_BYTES_HELD {
            let reason = format!("the files before {file} already fill 1 GB of memory; split the experiment");
            return Err(Invalid::new(key, reason));
        }
        let (named, refuse) = (Path::new(file), |error: Unreadable| Invalid::new(key, error.to_string()));
        let contents = read().map_err(|error| match self.rules {
            Rules::First => refuse(
                error.adding("this experiment has input_rules = 1, and only 2 applies what a file states"),
            ),
            Rules::Current => refuse(error),
        })?;
        let path = named.canonicalize().map_err(|error| refuse(Unreadable::cannot_read(named, error)))?;
        self.files.push(File { named: file.into(), path, sha256: input::digest(named).map_err(refuse)? });
        Ok(contents.into())
    }

    pub(super) fn has_data(&self) -> bool {
        !self.traces.is_empty() || !self.matrices.is_empty()
    }

    /// Each file's kind and name, with what was understood of it.
    pub fn readings(&self) -> impl Iterator<Item = (&'static str, &str, &Reading)> {
        let traces = self.traces.iter().map(|(settings, trace)| ("trace", &*settings.file, &trace.reading));
        let matrices = self.matrices.iter().map(|(it, matrix)| {
            let file = if it.file.is_empty() { "network.latency_matrix.delays" } else { &it.file };
            ("latency matrix", file, &matrix.reading)
        });
        traces.chain(matrices)
    }

    /// What tables call a file: its name, with as many of its folders as tell all the files apart. It is the
    /// same wherever the experiment is run from, and for the result folder's copy. `None` if no point uses it.
    pub(super) fn label(&self, named: &str) -> Option<String> {
        let path = &self.files.iter().find(|file| file.named == named)?.path;
        let shared_ending = |other: &File| {
            path.iter().rev().zip(other.path.iter().rev()).take_while(|(ours, theirs)| ours == theirs).count()
        };
        let depth =
            self.files.iter().filter(|other| other.path != *path).map(shared_ending).max().unwrap_or(0) + 1;
        let parts: Vec<_> = path.iter().skip(1).map(|part| part.to_string_lossy()).collect();
        Some(parts[parts.len().saturating_sub(depth)..].join("/"))
    }

    pub(super) fn labelled_paths(&self) -> Vec<(String, String)> {
        self.files.iter().filter_map(|file| Some((self.label(&file.named)?, file.named.clone()))).collect()
    }

    /// Where a result folder keeps its copy of this file.
    pub(super) fn copy_of(&self, named: &str) -> Option<String> {
        self.label(named).map(|label| format!("{COPIES}/{label}"))
    }

    pub fn copies(&self) -> Vec<InputCopy> {
        let copy = |file: &File| {
            let (sha256, original) = (file.sha256.clone(), file.path.clone());
            Some(InputCopy { copy: self.copy_of(&file.named)?, sha256, original, private: Vec::new() })
        };
        let mut copies: Vec<_> =
            self.files.iter().filter_map(copy).chain(self.program_files.iter().cloned()).collect();
        copies.sort_by(|a, b| a.copy.cmp(&b.copy));
        copies.dedup();
        copies
    }
}
