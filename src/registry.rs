//! Schemes by name, behind an interface that engines can use without knowing their types.

use std::sync::Arc;

use toml::{Table, Value};

use crate::invalid::Invalid;
use crate::keys;
use crate::protocol::{Endpoint, Host, Scheme, Setup};
use crate::random::Seed;

/// A scheme with its parameters filled in.
pub(crate) trait Blueprint: Send + Sync {
    fn name(&self) -> &'static str;
    /// With every default.
    fn parameters(&self) -> Table;
    fn validate(&self, setup: &Setup) -> Result<(), Invalid>;
    fn describe(&self, setup: &Setup) -> Vec<(String, String)>;
    fn host(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint>;
}

impl<S: Scheme> Blueprint for S {
    fn name(&self) -> &'static str {
        S::NAME
    }

    fn parameters(&self) -> Table {
        // A scheme that is a unit struct has no table.
        Table::try_from(self).unwrap_or_default()
    }

    fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
        Scheme::validate(self, setup)
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        Scheme::describe(self, setup)
    }

    fn host(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        Box::new(Host::new(self, setup, seed))
    }
}

type Constructor = fn(&Table) -> Result<Arc<dyn Blueprint>, Invalid>;

fn construct<S: Scheme>(given: &Table) -> Result<Arc<dyn Blueprint>, Invalid> {
    if given.is_empty() {
        return Ok(Arc::new(S::default()));
    }
    let mut parameters = S::default().parameters();
    let prefix = format!("schemes.{}", S::NAME);
    if let Some(key) = given.keys().next().filter(|_| Table::try_from(S::default()).is_err()) {
        return Err(Invalid::new(format!("{prefix}.{key}"), "this scheme has no parameters; remove the key"));
    }
    keys::overlay(&mut parameters, given);
    Ok(Arc::new(keys::deserialize::<S>(&prefix, Value::Table(parameters))?))
}

#[derive(Clone, Default)]
pub(crate) struct Registry {
    schemes: Vec<(&'static str, Constructor)>,
}

impl Registry {
    /// Panics if the name is taken.
    pub fn with<S: Scheme>(mut self) -> Self {
        assert!(self.names().all(|name| name != S::NAME), "two schemes are named {:?}", S::NAME);
        self.schemes.push((S::NAME, construct::<S>));
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.schemes.iter().map(|(name, _)| *name)
    }

    /// The scheme with the `given` parameters over its defaults. An unknown name is blamed on `key`.
    pub fn build(&self, key: &str, name: &str, given: &Table) -> Result<Arc<dyn Blueprint>, Invalid> {
        match self.schemes.iter().find(|(known, _)| *known == name) {
            Some((_, construct)) => construct(given),
            None => Err(Invalid::new(key, keys::unknown("scheme", name, self.names()))),
        }
    }
}
