//! Holds the faults against the rest of an experiment, and gives each its time and its peers.

use super::faults::{FaultSettings, KEY, check_name};
use super::settings::Settings;
use crate::invalid::Invalid;
use crate::keys;
use crate::network::{Leg, SiteName, Sites};
use crate::programs::validate_words;
use crate::units::{Span, Time};
use crate::workload::{Choice, Fault, FaultKind, MAX_NEWCOMERS, Model};

/// Of stages and faults together. Each queue of each peer is metered in each.
const MAX_PHASES: usize = 100;
/// All that comes meanwhile is kept, and must arrive within the oracle's horizon.
const LONGEST_PAUSE: Span = Span::from_secs(120);
/// A command's phase, where `lasts` is not given.
const USUAL_COMMAND: Span = Span::from_secs(1);
const INSTANT: Span = Span::from_millis(1);

impl Settings {
    /// Its faults in order of time, each checked, and with whom it is for.
    pub(super) fn planned_faults(&self, sites: Option<&Sites>) -> Result<Vec<(Fault, Choice)>, Invalid> {
        self.check_phase_names()?;
        self.limit_comebacks()?;
        let plan = |(name, given): (&String, &FaultSettings)| {
            let key = format!("{KEY}.{name}");
            given.refuse_idle_keys(&key)?;
            Ok((given.fault(name, &key, self)?, given.choice(&key, self, sites)?))
        };
        let mut planned = self.faults.iter().map(plan).collect::<Result<Vec<_>, Invalid>>()?;
        planned.sort_by_key(|(fault, _)| fault.during.start);
        let outages = Vec::from_iter(planned.iter().map(|it| &it.0).filter(|it| it.kind.stops_the_server()));
        if let Some(pair) = outages.windows(2).find(|pair| pair[1].during.start <= pair[0].during.end) {
            let (earlier, ends) = (&pair[0].name, pair[0].during.end.since_start());
            let reason = format!("{earlier:?} has the server stopped until {ends}; give a later time");
            return Err(Invalid::new(format!("{KEY}.{}.at", pair[1].name), reason));
        }
        Ok(planned)
    }

    /// Each login is a node of its own.
    fn limit_comebacks(&self) -> Result<(), Invalid> {
        let crashes =
            self.faults.values().filter(|fault| fault.kind == FaultKind::Crash && fault.peers.is_none());
        let crashed_pct: f64 = crashes.map(|crash| crash.share_pct.unwrap_or(100.0).min(100.0)).sum();
        let logins = f64::from(self.peers) * (self.load.leavers_pct() + crashed_pct) / 100.0;
        if logins > MAX_NEWCOMERS {
            let reason = format!(
                "the stages and crashes would take up to {logins:.0} peers away, and the limit is {MAX_NEWCOMERS}; give fewer"
            );
            return Err(Invalid::new("peers", reason));
        }
        Ok(())
    }

    fn check_phase_names(&self) -> Result<(), Invalid> {
        let stages = self.load.stages_from(Time::START).into_iter().enumerate();
        let stages = stages.map(|(place, stage)| (format!("load.stages[{place}].name"), stage.name));
        let all = Vec::from_iter(
            stages.chain(self.faults.keys().map(|name| (format!("{KEY}.{name}"), name.clone()))),
        );
        if let Some((key, _)) = all.get(MAX_PHASES) {
            return Err(Invalid::new(key, format!("a run can have {MAX_PHASES} stages and faults in all")));
        }
        for (place, (key, name)) in all.iter().enumerate() {
            check_name(name).map_err(|reason| Invalid::new(key, reason))?;
            if all[..place].iter().any(|(_, earlier)| earlier == name) {
                return Err(Invalid::new(
                    key,
                    format!("two phases are called {name:?}; give each a name of its own"),
                ));
            }
        }
        Ok(())
    }
}

impl FaultSettings {
    fn fault(&self, name: &str, key: &str, settings: &Settings) -> Result<Fault, Invalid> {
        let refuse = |part: &str, reason: String| Invalid::new(keys::join(key, part), reason);
        let lasts = self.lasts.or((self.kind == FaultKind::Command).then_some(USUAL_COMMAND));
        let lasts = lasts.ok_or_else(|| refuse("", "say for how long, as in lasts = \"2s\"".into()))?;
        let (opens, closes) = (settings.warmup.max(INSTANT), settings.warmup + settings.duration);
        if !(opens..closes).contains(&self.at) {
            let reason = format!(
                "{} is outside the measured part of the run, which is from {opens} to {closes}; times count from the start, warm-up included",
                self.at
            );
            return Err(refuse("at", reason));
        }
        let longest = if self.kind == FaultKind::Pause { LONGEST_PAUSE } else { lasts.max(INSTANT) };
        if self.at + lasts > closes {
            let reason = format!(
                "it would end at {}, and the run ends at {closes}; shorten it, or lengthen the run",
                self.at + lasts
            );
            return Err(refuse("lasts", reason));
        }
        Invalid::unless_within(&format!("{key}.lasts"), lasts, INSTANT..=longest.min(closes - self.at))?;
        if self.instance == Some(0) {
            return Err(refuse("instance", "instances count from 1".into()));
        }
        let fault = Fault {
            name: name.into(),
            kind: self.kind,
            during: Time::START + self.at..Time::START + self.at + lasts,
            delay: self.delay.unwrap_or_default(),
            jitter: self.jitter.unwrap_or_default(),
            loss_pct: self.loss_pct.unwrap_or_default(),
            words: self.words.clone().unwrap_or_default(),
            instance: self.instance.map(|number| number - 1),
            chosen: Vec::new(),
        };
        match self.kind {
            FaultKind::Degrade if Leg::added_by(&fault) == Leg::default() => {
                return Err(refuse("", "say what gets worse: give a delay, a jitter or a loss_pct".into()));
            }
            FaultKind::Degrade => Leg::added_by(&fault).validate(key, true)?,
            FaultKind::Command => validate_words(&format!("{key}.words"), &fault.words)?,
            FaultKind::Crash if settings.movement.model == Model::Trace => {
                return Err(refuse(
                    "kind",
                    "a trace says itself when its peers come and go; use a cut".into(),
                ));
            }
            _ => {}
        }
        Ok(fault)
    }

    fn choice(&self, key: &str, settings: &Settings, sites: Option<&Sites>) -> Result<Choice, Invalid> {
        let refuse = |part: &str, reason: String| Invalid::new(keys::join(key, part), reason);
        let site = |name: &SiteName| match sites {
            Some(sites) => sites.find_for_peers(name).map_err(|reason| refuse("site", reason)),
            None => Err(refuse(
                "site",
                format!("there is no site \"{name}\": sites come from network.latency_matrix"),
            )),
        };
        let classes = settings.network.all_classes();
        let class = |name: &String| {
            let known =
                classes.iter().filter(|_| settings.network.classes.is_some()).map(|it| it.name.as_str());
            let place = known.clone().position(|known| known == name);
            place
                .map(|place| place as u16)
                .ok_or_else(|| refuse("class", keys::unknown("class", name, known)))
        };
        if let Some(share_pct) = self.share_pct {
            Invalid::unless_within(&format!("{key}.share_pct"), share_pct, 0.0..=100.0)?;
        }
        // The measuring node is peer 1, and never crashes.
        let first = if self.kind == FaultKind::Crash { 2 } else { 1 };
        for peer in self.peers.iter().flatten() {
            Invalid::unless_within(&format!("{key}.peers"), *peer, first..=settings.peers)?;
        }
        Ok(Choice {
            site: self.site.as_ref().map(site).transpose()?,
            class: self.class.as_ref().map(class).transpose()?,
            share_pct: self.share_pct,
            slots: self.peers.as_ref().map(|peers| peers.iter().map(|peer| *peer as usize - 1).collect()),
        })
    }
}
