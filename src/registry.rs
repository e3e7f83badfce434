//! Schemes by name, behind an interface that engines can use without knowing their types.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::invalid::Invalid;
use crate::keys;
use crate::os::ProcessTree;
use crate::programs::{Program, command_line};
use crate::protocol::{Constants, Endpoint, Metric, NodeRuntime, Scheme, Setup};
use crate::random::Seed;
use crate::units::Span;

/// A scheme of any type or language, with its parameters filled in.
pub(crate) trait AnyScheme: Send + Sync {
    fn name(&self) -> &str;
    fn title(&self) -> &'static str {
        ""
    }
    fn metrics(&self) -> Vec<Metric>;
    fn validate(&self, _: &Setup) -> Result<(), Invalid> {
        Ok(())
    }
    fn extra_warmup(&self, _: &Setup) -> Span {
        Span::ZERO
    }
    fn describe(&self, setup: &Setup) -> Vec<(String, String)>;
    fn spec(&self) -> SchemeSpec;
    /// Makes it ready for one run in this process, or says why it cannot be.
    fn start(self: Arc<Self>, constants: &Constants) -> Result<Box<dyn NodeFactory>, String>;
}

/// Makes one run's nodes.
pub(crate) trait NodeFactory {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint>;

    /// The processes that do the nodes' work, where this one does not.
    fn processes(&self) -> Option<ProcessTree> {
        None
    }
}

/// All that another process of this binary needs to have the same scheme.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SchemeSpec {
    /// With every default.
    Registered {
        name: String,
        parameters: Table,
    },
    Program(Program),
}

impl SchemeSpec {
    pub fn build(self, registry: &Registry) -> Result<Arc<dyn AnyScheme>, Invalid> {
        match self {
            Self::Registered { name, parameters } => registry.build("scheme", &name, &parameters),
            Self::Program(program) => Ok(Arc::new(program)),
        }
    }
}

fn parameters_of(scheme: &impl Serialize) -> Table {
    // A scheme that is a unit struct has no table.
    Table::try_from(scheme).unwrap_or_default()
}

impl<S: Scheme> AnyScheme for S {
    fn name(&self) -> &str {
        S::NAME
    }

    fn title(&self) -> &'static str {
        S::TITLE
    }

    fn metrics(&self) -> Vec<Metric> {
        Scheme::metrics(self)
    }

    fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
        Scheme::validate(self, setup)
    }

    fn extra_warmup(&self, setup: &Setup) -> Span {
        Scheme::extra_warmup(self, setup)
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        Scheme::describe(self, setup)
    }

    fn spec(&self) -> SchemeSpec {
        SchemeSpec::Registered { name: S::NAME.into(), parameters: parameters_of(self) }
    }

    fn start(self: Arc<Self>, _: &Constants) -> Result<Box<dyn NodeFactory>, String> {
        Ok(Box::new(self))
    }
}

impl<S: Scheme> NodeFactory for Arc<S> {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        Box::new(NodeRuntime::of(&**self, setup, seed))
    }
}

impl AnyScheme for Program {
    fn name(&self) -> &str {
        &self.name
    }

    fn metrics(&self) -> Vec<Metric> {
        self.settings.declared_metrics()
    }

    fn describe(&self, _: &Setup) -> Vec<(String, String)> {
        vec![("program".into(), command_line(&self.settings.command))]
    }

    fn spec(&self) -> SchemeSpec {
        SchemeSpec::Program(self.clone())
    }

    fn start(self: Arc<Self>, constants: &Constants) -> Result<Box<dyn NodeFactory>, String> {
        Ok(Box::new(self.launch(constants)?))
    }
}

impl NodeFactory for crate::programs::Running {
    fn node(&self, setup: &Setup, seed: Seed) -> Box<dyn Endpoint> {
        Box::new(NodeRuntime::of(self, setup, seed))
    }

    fn processes(&self) -> Option<ProcessTree> {
        Some(self.tree())
    }
}

type Constructor = fn(&Table) -> Result<Arc<dyn AnyScheme>, Invalid>;

fn construct<S: Scheme>(given: &Table) -> Result<Arc<dyn AnyScheme>, Invalid> {
    if given.is_empty() {
        return Ok(Arc::new(S::default()));
    }
    let mut parameters = parameters_of(&S::default());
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

    /// Each scheme with its default parameters, in the order in which they were added.
    pub fn defaults(&self) -> impl Iterator<Item = Arc<dyn AnyScheme>> {
        self.schemes.iter().filter_map(|(_, construct)| construct(&Table::new()).ok())
    }

    /// The scheme with the `given` parameters over its defaults. An unknown name is blamed on `key`.
    pub fn build(&self, key: &str, name: &str, given: &Table) -> Result<Arc<dyn AnyScheme>, Invalid> {
        match self.schemes.iter().find(|(known, _)| *known == name) {
            Some((_, construct)) => construct(given),
            None => Err(Invalid::new(key, keys::unknown("scheme", name, self.names()))),
        }
    }
}
