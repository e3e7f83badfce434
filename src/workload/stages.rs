//! The `[load]` table: how many peers are online when.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::invalid::Invalid;
use crate::units::{Span, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LoadSettings {
    /// The share of the peers that are online during the warm-up.
    pub start_pct: f64,
    pub stages: Vec<StageSettings>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StageSettings {
    /// By default "stage 1", "stage 2" and so on.
    name: Option<String>,
    /// The share that is online at its end, which it reaches at an even pace. By default that at its start.
    online_pct: Option<f64>,
    over: Span,
}

/// A stage with all its values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub name: String,
    pub during: Range<Time>,
    /// At its start and at its end.
    pub online_pct: [f64; 2],
}

impl LoadSettings {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Of all stages, where there are any.
    pub fn duration(&self) -> Option<Span> {
        self.stages.iter().map(|stage| stage.over).reduce(|sum, over| sum + over)
    }

    pub fn stages_from(&self, opens: Time) -> Vec<Stage> {
        let (mut start, mut level) = (opens, self.start_pct);
        let stage = |(given, number): (&StageSettings, usize)| {
            let (during, online_pct) =
                (start..start + given.over, [level, given.online_pct.unwrap_or(level)]);
            (start, level) = (during.end, online_pct[1]);
            Stage {
                name: given.name.clone().unwrap_or_else(|| format!("stage {number}")),
                during,
                online_pct,
            }
        };
        self.stages.iter().zip(1..).map(stage).collect()
    }

    /// The share of the peers that go, over all stages. Whoever comes after one of them is a newcomer.
    pub fn leavers_pct(&self) -> f64 {
        self.stages_from(Time::START)
            .iter()
            .map(|stage| (stage.online_pct[0] - stage.online_pct[1]).max(0.0))
            .sum()
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        Invalid::unless_within("load.start_pct", self.start_pct, 0.0..=100.0)?;
        if self.stages.is_empty() && !self.is_unset() {
            let reason =
                "start_pct needs stages, as in [{ name = \"ramp\", online_pct = 100, over = \"60s\" }]";
            return Err(Invalid::new("load.stages", reason));
        }
        let stages = self.stages_from(Time::START);
        for (place, Stage { name, during, online_pct }) in stages.iter().enumerate() {
            Invalid::unless_within(&format!("load.stages[{place}].online_pct"), online_pct[1], 0.0..=100.0)?;
            if during.end - during.start < Span::from_millis(1) {
                let reason = format!("the stage {name:?} has no length; give at least \"1ms\"");
                return Err(Invalid::new(format!("load.stages[{place}].over"), reason));
            }
        }
        if !stages.is_empty() && stages.iter().all(|stage| stage.online_pct == [0.0; 2]) {
            return Err(Invalid::new(
                "load.stages",
                "no one is ever online; give load.start_pct, or a stage an online_pct",
            ));
        }
        Ok(())
    }
}

/// When a slot is taken, in order. Slots fill from the first, which is the measuring node's and is always taken.
pub(super) fn stays_of(slot: usize, slots: usize, stages: &[Stage]) -> Vec<Range<Time>> {
    let needed_pct = (slot as f64 + 0.5) * 100.0 / slots as f64;
    let is_taken_at_first = slot == 0 || stages.first().is_none_or(|first| first.online_pct[0] >= needed_pct);
    let mut stays = Vec::from_iter(is_taken_at_first.then_some(Time::START..Time::NEVER));
    for Stage { during, online_pct: [from, to], .. } in stages.iter().filter(|_| slot > 0) {
        let progress = (needed_pct - from) / (to - from);
        let crossing =
            || during.start + Span::from_secs_f64((during.end - during.start).as_secs_f64() * progress);
        match (*from >= needed_pct, *to >= needed_pct, stays.last_mut()) {
            (false, true, _) => stays.push(crossing()..Time::NEVER),
            (true, false, Some(stay)) => stay.end = crossing(),
            _ => {}
        }
    }
    stays
}
