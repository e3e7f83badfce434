//! Measurement. A scheme never grades itself: the referee holds what nodes report against the true world.

mod assessment;
mod buckets;
mod checker;
mod clues;
mod column;
mod compressor;
mod copies;
mod course;
#[cfg(test)]
mod course_tests;
mod dated_second;
mod delays;
mod deliveries;
mod evidence;
mod excuses;
mod gaze;
mod groups;
mod health;
mod intervals;
mod links;
mod load;
mod machine;
mod measurements;
mod memory;
mod metrics;
mod oracle;
mod owed;
mod pairs;
mod phases;
mod recovery;
mod referee;
mod scene;
mod seconds;
mod sight;
mod statistics;
mod target;
mod unexplained;

pub(crate) use assessment::{
    Assessment, BotsCure, Fact, Harm, LateBots, MOST_LOSS_PCT, Settling, Share, Status, Trust, Weight,
};
pub(crate) use checker::StateTally;
pub(crate) use clues::Clue;
pub(crate) use column::{Better, Column, Receivers, Statistic, Tally, Unit};
pub(crate) use dated_second::{DatedSecond, TIMELINE_KEYS};
pub(crate) use delays::Delays;
pub(crate) use deliveries::DeliveryTally;
#[cfg(test)]
pub(crate) use deliveries::{Deliveries, Lateness};
pub(crate) use evidence::{
    Cause, Causes, Common, Details, Growth, Holder, Layer, Measure, Pattern, PeerRecorder, PeerRow, Ranking,
    Receiver, Role, Spell, Stalls, Step, Symptom, Trail,
};
pub(crate) use groups::{Group, Grouping, ProcessUsage};
pub(crate) use health::{Health, HostLoad, capped_buffer_remedy};
pub(crate) use load::{Overload, Resource};
pub(crate) use machine::Machine;
pub(crate) use measurements::{Measurements, Phase, objection_to_metric};
pub(crate) use metrics::{LARGEST_METRIC, MAX_METRICS, MetricTally};
pub(crate) use oracle::HORIZON;
pub(crate) use owed::Pair;
pub(crate) use pairs::{OnPairs, PairFile, RecordedPair, read_pairs};
pub(crate) use referee::{Referee, RunOutput};
pub(crate) use scene::{Frame, FrameTimes, SampleEvent, Scene};
pub(crate) use seconds::{Second, ServerReading};
pub(crate) use statistics::ci95_half_width;
pub(crate) use target::{Incidents, SilentInstance, SlowInstance};
pub(crate) use unexplained::{BlindPeers, Flaw, SHORTEST_LAPSE, Unexplained};
