//! What a point puts to the test.

use std::sync::Arc;

use crate::protocol::{Metric, Setup};
use crate::registry::AnyScheme;
use crate::targets::Target;

#[derive(Clone)]
pub(crate) enum Subject {
    /// Its nodes run in either engine.
    Scheme(Arc<dyn AnyScheme>),
    /// A real server, which only the live engine's bots can load.
    Target(Arc<Target>),
}

impl Subject {
    pub fn name(&self) -> &str {
        match self {
            Self::Scheme(scheme) => scheme.name(),
            Self::Target(target) => &target.name,
        }
    }

    pub fn metrics(&self) -> Vec<Metric> {
        match self {
            Self::Scheme(scheme) => scheme.metrics(),
            Self::Target(target) => target.settings.program().declared_metrics(),
        }
    }

    /// What `check` shows of it.
    pub fn describe(&self, peer: &Setup) -> Vec<(String, String)> {
        match self {
            Self::Scheme(scheme) => scheme.describe(peer),
            Self::Target(target) => target.describe(),
        }
    }

    pub fn scheme(&self) -> Option<&Arc<dyn AnyScheme>> {
        match self {
            Self::Scheme(scheme) => Some(scheme),
            Self::Target(_) => None,
        }
    }

    pub fn target(&self) -> Option<&Target> {
        match self {
            Self::Scheme(_) => None,
            Self::Target(target) => Some(target),
        }
    }
}
