//! A scenario on its way to another process of this binary.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Scenario;
use super::inputs::{COPIES, Inputs, folder_of_copies};
use crate::input::{Rules, files_below};
use crate::registry::{Registry, SchemeSpec};

/// Its settings as JSON, with paths that lead to its files from where that process runs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PortableScenario(String, Rules);

/// Makes an experiment's scenarios portable.
pub(crate) struct Packer {
    /// Each trace's and matrix's label, and its path here.
    paths: Vec<(String, String)>,
    rules: Rules,
    /// On another host the process runs in a folder with `files`, and here it reads the originals.
    is_remote: bool,
    /// Each here, and in that folder.
    pub files: Vec<(PathBuf, String)>,
    pub digests: Vec<String>,
}

impl Packer {
    pub fn new(inputs: &Inputs, is_remote: bool) -> anyhow::Result<Self> {
        let (copies, mut files) = (inputs.copies(), Vec::new());
        for input in copies.iter().filter(|_| is_remote) {
            for file in files_below(&input.original)? {
                let inner =
                    file.strip_prefix(&input.original)?.iter().map(|name| format!("/{}", name.display()));
                files.push((file.clone(), input.copy.clone() + &inner.collect::<String>()));
            }
        }
        let digests = copies.into_iter().map(|input| input.sha256).collect();
        Ok(Self { paths: inputs.labelled_paths(), rules: inputs.rules, is_remote, files, digests })
    }

    pub fn pack(&self, scenario: &Scenario) -> PortableScenario {
        let mut settings = scenario.settings.clone();
        for file in settings.files_mut() {
            if let Some((label, path)) = self.paths.iter().find(|(label, _)| label == file) {
                *file = if self.is_remote { format!("{COPIES}/{label}") } else { path.clone() };
            }
        }
        if let Some(SchemeSpec::Program(program)) = scenario.subject.scheme().map(|scheme| scheme.spec())
            && let Some(own) = settings.programs.get_mut(&program.name)
        {
            own.folder = match self.is_remote {
                true => (!own.files.is_empty()).then(|| folder_of_copies(&program.name)),
                false => Some(program.folder.to_string_lossy().into()),
            };
        }
        PortableScenario(serde_json::to_string(&settings).expect("settings are JSON"), self.rules)
    }
}

/// The other end. It reads each file once.
pub(crate) struct Unpacker {
    inputs: Inputs,
    digests: Vec<String>,
}

impl Unpacker {
    pub fn new(digests: Vec<String>) -> Self {
        Self { inputs: Inputs::default(), digests }
    }

    pub fn unpack(&mut self, portable: &PortableScenario, registry: &Registry) -> Result<Scenario, String> {
        let settings = serde_json::from_str(&portable.0).map_err(|error| error.to_string())?;
        self.inputs.rules = portable.1;
        let scenario = Scenario::new(settings, true, &mut self.inputs, registry)
            .map_err(|invalid| invalid.to_string())?;
        match self.inputs.copies().iter().find(|input| !self.digests.contains(&input.sha256)) {
            Some(input) => Err(format!("{} was changed during the sweep", input.original.display())),
            None => Ok(scenario),
        }
    }
}
