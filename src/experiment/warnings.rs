//! What is allowed, but is probably not what was meant.

use itertools::{Itertools, chain};

use super::settings::Settings;
use super::{Experiment, Scenario};
use crate::keys;
use crate::network::{ClassSettings, NatKind, NetworkSettings, Sites, sites_in_words};
use crate::random::Seed;
use crate::units::Span;
use crate::words::significant;
use crate::workload::{EventSettings, Model, MovementSettings, Placement, SHORTEST_AFTERMATH};

/// The keys that an AoP's size follows.
const BUDGET_KEYS: [&str; 6] =
    ["network.uplink", "network.classes", "events.rate", "events.bytes", "positions.rate", "positions.bytes"];

/// Enough runs to name the first few of their sites.
const MOST_SITES_NAMED: usize = 50;

impl Experiment {
    /// Each once, however many points it concerns.
    pub fn warnings(&self) -> Vec<String> {
        let of_files = self.inputs.readings().flat_map(|(_, file, reading)| {
            reading.warnings.iter().map(move |warning| format!("{file}: {warning}"))
        });
        let of_points = self.points.iter().flat_map(|point| warnings_of(&point.scenario));
        let all = chain!(
            self.omissions.clone(),
            of_files,
            of_points,
            self.private_files(),
            self.cancelled_sweep(),
            self.unchosen_program(),
            self.idle_keys(),
            self.idle_turn_rate(),
            self.idle_duration(),
            self.idle_shares(),
            self.idle_scheme_axes(),
            self.idle_zones(),
            self.idle_network_keys(),
            self.drawn_server_sites(),
            self.displaced_matrix(),
        );
        all.unique().collect()
    }

    fn any_point(&self, holds: impl Fn(&Scenario) -> bool) -> bool {
        self.points.iter().any(|point| holds(&point.scenario))
    }

    fn private_files(&self) -> impl Iterator<Item = String> {
        self.inputs.copies().into_iter().flat_map(|input| input.private).map(|file| {
            format!("{} holds a private key, so the results keep only a stand-in for it", file.display())
        })
    }

    fn cancelled_sweep(&self) -> Option<String> {
        let axis =
            self.axes.iter().find(|axis| axis.values.len() > 1 && BUDGET_KEYS.contains(&&*axis.key))?;
        self.any_point(|scenario| scenario.settings.events.placement == Placement::ByAop).then(|| {
            format!(
                "events.placement = \"by-aop\" follows the AoP's size, which cancels the sweep over {}; use \"in-aoi\"",
                axis.key
            )
        })
    }

    fn unchosen_program(&self) -> Option<String> {
        let is_chosen =
            self.base.contains_key("scheme") || self.swept_keys().iter().any(|key| key == "scheme");
        let base = self.base_settings();
        let (table, name, _) = base.all_programs().next().filter(|_| !is_chosen)?;
        Some(format!("{table}.{name} does not run unless you set scheme = {name:?}, above the first [table]"))
    }

    /// Keys that only count under a movement model that no point has.
    fn idle_keys(&self) -> impl Iterator<Item = String> {
        let usual = MovementSettings::default();
        let has_trace = keys::get(&self.base, "movement.trace").is_some()
            || self.axes.iter().any(|axis| axis.key.starts_with("movement.trace"));
        let has_speed = self.any_point(|it| it.settings.movement.speed != usual.speed);
        let has_hotspots = self.any_point(|it| it.settings.movement.hotspots != usual.hotspots);
        let needs = [
            (has_trace, "trace", "\"trace\"", &[Model::Trace][..]),
            (has_speed, "speed", "\"waypoint\" or \"hotspots\"", &[Model::Waypoint, Model::Hotspots]),
            (has_hotspots, "hotspots", "\"hotspots\"", &[Model::Hotspots]),
        ];
        needs.into_iter().filter_map(|(given, key, names, models)| {
            let used = self.any_point(|scenario| models.contains(&scenario.settings.movement.model));
            (given && !used).then(|| format!("movement.{key} has no effect unless movement.model is {names}"))
        })
    }

    fn idle_scheme_axes(&self) -> impl Iterator<Item = String> {
        self.axes.iter().filter_map(|axis| {
            let scheme = axis.key.strip_prefix("schemes.")?.split('.').next()?;
            (!self.any_point(|it| it.subject.name() == scheme))
                .then(|| format!("the sweep over {} has no effect, since no point runs {scheme}", axis.key))
        })
    }

    fn idle_zones(&self) -> impl Iterator<Item = String> {
        let usual = self.defaults();
        ["schemes.aop", "schemes.server"].into_iter().filter_map(move |table| {
            let is_given = |key| self.is_given(&format!("{table}.{key}"), &usual);
            (is_given("zone") && !is_given("coordinator"))
                .then(|| format!("{table}.zone has no effect unless {table}.coordinator is \"superpeers\""))
        })
    }

    fn is_given(&self, key: &str, usual: &toml::Table) -> bool {
        self.axes.iter().any(|axis| axis.key == key)
            || keys::get(&self.base, key).is_some_and(|given| Some(given) != keys::get(usual, key))
    }

    fn idle_duration(&self) -> Option<String> {
        let is_given = self.swept_keys().iter().any(|key| key == "duration")
            || self.base_settings().duration != Settings::default().duration;
        (is_given && !self.any_point(|it| it.settings.load.is_unset()))
            .then(|| "duration has no effect: load.stages say how long a run is".into())
    }

    fn idle_turn_rate(&self) -> Option<String> {
        let usual = MovementSettings::default().turn_rate;
        let is_given = self.any_point(|it| it.settings.movement.turn_rate != usual);
        (is_given && !self.any_point(|it| it.settings.world.has_cones()))
            .then(|| "movement.turn_rate has no effect unless world.aoi_angle is under 360".into())
    }

    /// Shares of something that no point has.
    fn idle_shares(&self) -> impl Iterator<Item = String> {
        let usual = EventSettings::default().in_aop_pct;
        let inside = self.any_point(|it| it.settings.events.in_aop_pct != usual)
            && !self.any_point(|it| it.settings.events.placement == Placement::ByAop);
        let crashes = self.any_point(|it| it.settings.churn.crash_pct > 0.0)
            && !self.any_point(|it| it.settings.churn.mean_session.0.is_some() || it.replay.is_some());
        let inside =
            inside.then_some("events.in_aop_pct has no effect unless events.placement is \"by-aop\"");
        let crashes =
            crashes.then_some("churn.crash_pct has no effect without churn.mean_session or a trace");
        inside.into_iter().chain(crashes).map(String::from)
    }

    /// Network keys that are given, and play no part at any point.
    fn idle_network_keys(&self) -> impl Iterator<Item = String> {
        type Plays = fn(&Scenario, &NetworkSettings) -> bool;
        fn any_class_lacks(network: &NetworkSettings, lacks: fn(&ClassSettings) -> bool) -> bool {
            network.classes.as_ref().is_none_or(|classes| classes.iter().any(lacks))
        }
        let (overruled, for_schemes) = ("where every class has its own", "on a real server");
        let keys: [(&str, Plays, &str); 8] = [
            ("network.uplink", |_, it| any_class_lacks(it, |class| class.uplink.is_none()), overruled),
            ("network.downlink", |_, it| any_class_lacks(it, |class| class.downlink.is_none()), overruled),
            ("network.nat", |_, it| any_class_lacks(it, |class| class.nat.is_none()), overruled),
            (
                "network.loss_burst",
                |_, it| it.loss_pct > 0.0,
                "without network.loss_pct; a class has its own of both",
            ),
            (
                "network.nat_timeout",
                |_, it| it.all_classes().iter().any(|it| it.nat != NatKind::None),
                "without NAT",
            ),
            ("network.nat", |it, _| it.subject.target().is_none(), for_schemes),
            ("server.uplink", |it, _| it.subject.target().is_none(), for_schemes),
            ("server.cost_per_kilobyte", |it, _| it.subject.target().is_none(), for_schemes),
        ];
        let usual = self.defaults();
        keys.into_iter().filter_map(move |(key, plays, when)| {
            let is_idle = self.is_given(key, &usual) && !self.any_point(|it| plays(it, &it.settings.network));
            is_idle.then(|| format!("{key} has no effect {when}"))
        })
    }

    fn displaced_matrix(&self) -> Option<String> {
        keys::get(&self.origin.source.parse().ok()?, "network.latency_matrix")?;
        self.any_point(|it| it.sites.is_none())
            .then(|| "network.delay is set or swept, and takes the place of the file's latency matrix and its sites".into())
    }

    /// The server's place weighs on every delay through it.
    fn drawn_server_sites(&self) -> Option<String> {
        let mut runs: Vec<(u64, u32, &Sites)> = Vec::new();
        for Scenario { settings, sites, .. } in self.points.iter().map(|point| &point.scenario) {
            let Some(sites) = sites else { continue };
            for repeat in 0..settings.repeats {
                let is_known =
                    |it: &(u64, u32, &Sites)| (it.0, it.1) == (settings.seed, repeat) && it.2.is_like(sites);
                if runs.len() <= MOST_SITES_NAMED && !runs.iter().any(is_known) {
                    runs.push((settings.seed, repeat, sites));
                }
            }
        }
        let drawn = runs
            .iter()
            .filter_map(|(seed, repeat, sites)| sites.drawn_for_server(Seed::of_run(*seed, *repeat)));
        let drawn: Vec<String> = drawn.collect();
        (!drawn.is_empty()).then(|| {
            format!(
                "the seed puts the server at {}; to choose, set network.latency_matrix.server_site",
                sites_in_words(&drawn)
            )
        })
    }
}

fn warnings_of(scenario: &Scenario) -> Vec<String> {
    let mut warnings = scenario.replay.as_ref().map(|replay| replay.warnings()).unwrap_or_default();
    let jitter = scenario.settings.network.jitter;
    if let Some(shortest) =
        scenario.sites.as_ref().map(|sites| sites.matrix.shortest).filter(|it| *it < jitter)
    {
        warnings.push(format!(
            "network.jitter is {jitter}, and some sites are only {} ms apart; their jitter is cut to their delay",
            significant(shortest.as_millis_f64())
        ));
    }
    let shared = scenario.sites.iter().flat_map(Sites::weighted_without_own_delay).take(1);
    warnings.extend(shared.map(|(site, delay)| {
        format!(
            "the matrix's diagonal gives no delay between two peers at the site {site}, so they get the shortest in its row, {} ms",
            significant(delay.as_millis_f64())
        )
    }));
    warnings.extend(idle_classes(scenario));
    warnings.extend(short_phases(scenario));
    warnings.extend(late_faults(scenario));
    warnings.extend(uncounted_sessions(scenario));
    warnings.extend(overcrowding(scenario));
    warnings
}

/// Parts of the network's classes that cannot do what they were meant to.
fn idle_classes(scenario: &Scenario) -> Vec<String> {
    let (network, mut warnings) = (&scenario.settings.network, Vec::new());
    let classes = network.all_classes();
    for class in &classes {
        if class.access.loss.burst.is_some() && class.access.loss.pct == 0.0 {
            warnings.push(format!(
                "the loss_burst of {:?} has no effect without a loss_pct of its own",
                class.name
            ));
        }
        let (peers, is_named) = (scenario.constants().peers, !class.name.starts_with("class "));
        if is_named && class.share_pct > 0.0 && class.share_pct * f64::from(peers) < 100.0 {
            warnings.push(format!(
                "among {peers} peers, the class {:?} is less than one, and may have none",
                class.name
            ));
        }
    }
    if network.keepalive.0 >= Some(network.nat_timeout)
        && classes.iter().any(|class| class.nat != NatKind::None)
    {
        warnings.push(
            "network.keepalive is no shorter than network.nat_timeout, so it keeps no mapping open".into(),
        );
    }
    warnings
}

/// Phases so short that the run itself causes misses.
fn short_phases(scenario: &Scenario) -> impl Iterator<Item = String> {
    let (Settings { warmup, drain, .. }, [settling, two_hops]) =
        (&scenario.settings, scenario.shortest_warmup_and_drain());
    let phases = [
        ("warmup", *warmup, settling, "peers may not know each other yet when counting begins"),
        ("drain", *drain, two_hops, "the last updates are still under way at the end"),
    ];
    phases.into_iter().filter(|(_, given, needed, _)| given < needed).map(|(key, given, needed, effect)| {
        let needed = Span::from_millis(needed.as_nanos().div_ceil(1_000_000));
        format!("with a {key} of {given}, {effect}, which counts as misses; give at least {needed}")
    })
}

fn late_faults(scenario: &Scenario) -> impl Iterator<Item = String> {
    let Settings { warmup, duration, faults, .. } = &scenario.settings;
    faults.iter().filter_map(|(name, fault)| {
        let left = *warmup + *duration - (fault.at + fault.lasts.unwrap_or_default());
        (left < SHORTEST_AFTERMATH).then(|| {
            format!("the run ends {left} after the fault {name:?}, which may be too soon for a back_to_normal_s; leave {SHORTEST_AFTERMATH}")
        })
    })
}

/// A pair counts only if both peers stay through their grace and a drain.
fn uncounted_sessions(scenario: &Scenario) -> Option<String> {
    let Settings { warmup, drain, churn, .. } = &scenario.settings;
    let (session, grace) = (churn.mean_session.0?, churn.grace.unwrap_or(*warmup));
    let counted = libm::exp(-2.0 * (grace + *drain).as_secs_f64() / session.as_secs_f64());
    (counted < 0.25).then(|| {
        format!(
            "with sessions of {session}, under a quarter of the deliveries count, and those of a newcomer's first {grace} only in newcomer_missed_pct; shorten churn.grace and drain"
        )
    })
}

/// In a world of fixed size, the work grows with the square of the peers.
fn overcrowding(scenario: &Scenario) -> Option<String> {
    let (Settings { world, events, .. }, constants) = (&scenario.settings, scenario.constants());
    let reach = (world.aoi_radius + events.aoe_radius).as_metres() / constants.world_size.as_metres();
    let recipients = f64::from(constants.peers) * (std::f64::consts::PI * reach * reach).min(1.0);
    (world.peers_per_km2.is_none() && recipients > 1000.0).then(|| {
        format!(
            "among {} peers an event has about {recipients:.0} recipients, so a run takes long; world.peers_per_km2 would hold the density",
            constants.peers
        )
    })
}
