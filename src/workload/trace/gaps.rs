//! Where a sampled track breaks off, because its peer left and came back.

use super::raw::RawTrack;
use super::settings::TraceSettings;
use crate::input::{Reading, Rules};
use crate::units::SpanOrOff;
use crate::words::{several, significant};

/// The time between two rows that three steps in four keep to, in seconds.
pub(super) fn usual_step(track: &RawTrack) -> Option<f64> {
    let mut steps: Vec<f64> = track.samples.windows(2).map(|leg| leg[1].time - leg[0].time).collect();
    let place = steps.len().checked_sub(1)? * 3 / 4;
    Some(*steps.select_nth_unstable_by(place, f64::total_cmp).1)
}

/// A few lost rows are no gap, and nor are the steps of a track that is sampled seldom.
fn longest_walked(track: &RawTrack) -> f64 {
    usual_step(track).map_or(f64::INFINITY, |step| (step * 20.0).clamp(30.0, 60.0).max(step * 5.0))
}

/// Gives each track its longest leg. A row with no leg on either side is no stay, and is dropped.
pub(super) fn find(tracks: &mut [RawTrack], settings: &TraceSettings, reading: &mut Reading) {
    if settings.rules == Rules::First && settings.longest_gap.is_none() {
        let has_gap = |track: &RawTrack| {
            let longest = longest_walked(track);
            track.samples.windows(2).any(|leg| leg[1].time - leg[0].time > longest)
        };
        let warning =
            "by input_rules = 1, peers walk across the gaps in their tracks; set movement.trace.longest_gap";
        return reading.warnings.extend(tracks.iter().any(has_gap).then(|| warning.into()));
    }
    let (mut gaps, mut longest, mut lone) = (0, 0.0f64, 0);
    for track in tracks {
        track.longest_leg = match settings.longest_gap {
            // Times are only exact to a microsecond.
            Some(SpanOrOff(span)) => span.map_or(f64::INFINITY, |span| span.as_secs_f64() + 1e-6),
            None => longest_walked(track),
        };
        let stretches: Vec<_> = track.stretches().collect();
        if stretches.len() == 1 {
            continue;
        }
        let lasts =
            |place: &usize| stretches[*place].len() > 1 || track.stays && place + 1 == stretches.len();
        let kept: Vec<_> = (0..stretches.len()).filter(lasts).map(|place| stretches[place]).collect();
        let lengths = kept.windows(2).map(|pair| pair[1][0].time - pair[0][pair[0].len() - 1].time);
        (gaps, longest) = (gaps + lengths.len(), lengths.fold(longest, f64::max));
        lone += stretches.len() - kept.len().max(1);
        track.samples = if kept.is_empty() { stretches[0].into() } else { kept.concat() };
    }
    if gaps > 0 {
        let (gaps, longest) = (several(gaps, "gap"), significant(longest));
        reading.tell("absences", format!("{gaps} of up to {longest} s, in which a peer has left"));
    }
    if lone > 0 {
        reading.tell("skipped", format!("{} with no other before or after a gap", several(lone, "row")));
    }
}
