//! The experiment file: its keys, its sweep, and errors that say where and what to mend.

mod built_in;
mod extension;
mod fault_plan;
mod faults;
mod figure;
mod input_rules;
mod inputs;
mod live;
mod load;
mod plan;
mod portable;
mod scenario;
mod settings;
mod source;
mod subject;
mod sweep;
mod warnings;

pub(crate) use built_in::BuiltIn;
pub(crate) use figure::{AxisRange, CaptionLength, FigureKind, FigureSettings, KeyValue, Spacing};
pub(crate) use input_rules::goes_without_saying;
pub(crate) use inputs::{COPIES, InputCopy};
pub(crate) use load::{Experiment, Resolved, SweepPoint};
pub(crate) use plan::Plan;
pub(crate) use portable::{Packer, PortableScenario, Unpacker};
pub(crate) use scenario::Scenario;
pub(crate) use settings::Settings;
pub(crate) use source::{BadInput, Source};
pub(crate) use subject::Subject;
