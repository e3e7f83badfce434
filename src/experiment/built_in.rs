//! The experiments that are compiled into the binary.

/// The names and texts of the files in experiments/.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/experiments.rs"));

/// What editors read of the scripts' interface.
const ANNOTATIONS: &str = "peerbench.d.lua";

#[derive(Clone, Copy)]
pub(crate) struct BuiltIn {
    pub name: &'static str,
    pub text: &'static str,
}

impl BuiltIn {
    pub fn all() -> impl Iterator<Item = Self> {
        FILES.iter().filter_map(|(file, text)| Some(Self { name: file.strip_suffix(".toml")?, text }))
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::all().map(|experiment| experiment.name)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|experiment| experiment.name == name)
    }

    /// The files that it needs beside it, which are named `NAME_…`, with their texts.
    pub fn companions(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        FILES
            .iter()
            .copied()
            .filter(move |(file, _)| file.split_once('_').is_some_and(|it| it.0 == self.name))
    }

    /// The annotations for editors, where it has a script.
    pub fn annotations(self) -> Option<(&'static str, &'static str)> {
        self.companions().find(|(file, _)| file.ends_with(".lua"))?;
        FILES.iter().copied().find(|(file, _)| *file == ANNOTATIONS)
    }
}
