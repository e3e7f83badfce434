//! How a sentence names points and requirements.

use crate::report::naming::{name_and_unit, name_of};
use crate::report::requirement::Requirement;
use crate::report::results::{IN_PHASE, Summary};
use crate::words::plain_number;

#[derive(Clone, Copy)]
pub(crate) enum Voice {
    /// By their keys and columns, as the user typed them.
    Console,
    /// In words, for a reader who has typed nothing.
    Page,
}

impl Voice {
    pub(in crate::report) fn point(self, point: &Summary) -> String {
        match self {
            Self::Console => point.title(),
            Self::Page => name_of(point),
        }
    }

    pub(in crate::report) fn requirement(self, requirement: &Requirement) -> String {
        match self {
            Self::Console if requirement.phase.is_some() => format!("'{requirement}'"),
            Self::Console => requirement.to_string(),
            Self::Page => format!("“{}”", requirement.in_words()),
        }
    }
}

impl Requirement {
    /// Such as `99th percentile of delay < 100 ms`.
    pub(in crate::report) fn in_words(&self) -> String {
        let (name, unit) = name_and_unit(&self.column);
        let phase = self.phase.as_ref().map(|phase| format!(" during {phase}")).unwrap_or_default();
        format!("{name} {} {}{unit}{phase}", self.sign(), plain_number(self.limit))
    }
}

impl Summary {
    /// Such as ` during “hold”`. Empty for a whole point.
    pub(in crate::report) fn during(&self) -> String {
        self.phase.as_ref().map(|info| format!(" during “{}”", info.name)).unwrap_or_default()
    }

    /// What a requirement on this column of it begins with.
    pub(super) fn heading(&self, column: &str) -> String {
        self.phase.as_ref().map_or(column.into(), |info| format!("{}{IN_PHASE}{column}", info.name))
    }
}
