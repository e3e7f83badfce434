//! `--junit`, which `run`, `capacity` and `compare` share.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::experiment::BadInput;
use crate::report::{self, Check, Explanation, Gate, JUNIT_MARK, Results, Voice};
use crate::store::write_atomically;

#[derive(Args)]
pub(super) struct JunitOption {
    /// Also writes a JUnit file, with a test case for each point and requirement or limit
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl JunitOption {
    /// Refuses a place where the file cannot go, or where it would replace one of the user's.
    pub fn check(&self) -> Result<(), BadInput> {
        let Some(path) = &self.junit else { return Ok(()) };
        let is_own = |text: String| {
            text.is_empty() || text.lines().nth(1).is_some_and(|it| it.starts_with(JUNIT_MARK))
        };
        let reason = match path.ancestors().find(|it| it.exists()) {
            Some(file) if file == path && !(path.is_file() && fs::read_to_string(path).is_ok_and(is_own)) => {
                "it exists, and is no JUnit file of peerbench's".into()
            }
            Some(folder) if folder != path && !folder.is_dir() => {
                format!("{} is no folder", folder.display())
            }
            _ => return Ok(()),
        };
        Err(BadInput(format!("--junit {}: {reason}; choose another name", path.display())))
    }

    /// A check that is not met gets the evidence of its point among the `results`.
    pub fn write(&self, results: &Results, checks: impl FnOnce() -> Vec<Check>) -> Result<()> {
        let Some(path) = &self.junit else { return Ok(()) };
        self.check()?;
        let evidence = |subject: &str| {
            let point = results.summaries.iter().find(|point| point.title() == subject);
            point
                .map(|point| Voice::Console.passage(&Explanation::of(point, &Gate::of(results))).to_string())
                .unwrap_or_default()
        };
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .with_context(|| format!("cannot write {}", path.display()))?;
        write_atomically(path, &report::junit(&results.manifest.name, &checks(), evidence)?)
    }
}
