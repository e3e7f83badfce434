//! A seeded search over settings and faults. `make soak` runs it at length, and shrinks what fails.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use super::faults::{Failure, Fault, Step};
use super::{MOMENTS, at, run_alone};
use crate::cli::schemes::built_in;
use crate::experiment::{Experiment, Source};
use crate::measure::{Measurements, StateTally, Tally};
use crate::random::{Rng, Seed};
use crate::units::Span;

/// A key, its value, and simpler values to try in its place, the simplest first. An empty one is the default.
type Setting = (&'static str, String, Vec<String>);

#[derive(Clone)]
struct Case {
    settings: Vec<Setting>,
    faults: Vec<Fault>,
    planned: Vec<Planned>,
}

/// One of the experiment's `[[faults]]`.
#[derive(Clone)]
struct Planned {
    kind: &'static str,
    at: Span,
    lasts: Span,
    share_pct: u64,
}

impl Planned {
    fn stops_server(&self) -> bool {
        matches!(self.kind, "restart" | "pause")
    }

    /// Up to four, one after the other or all at once. Only a cut can overlap the server's own.
    fn draw_all(rng: &mut Rng, warmup: Span, kinds: &[&'static str]) -> Vec<Self> {
        let (mut all, mut server_is_back) = (Vec::new(), warmup);
        for _ in 0..pick(rng, &[0, 1, 1, 2, 3, 4]) {
            let (least, most) = pick(rng, &[(1.0, 1000.0), (1000.0, 6000.0), (1000.0, 20_000.0)]);
            let mut fault = Self {
                kind: pick(rng, kinds),
                at: Span::from_millis(1 + rng.below(5000)),
                lasts: Span::from_millis(between(rng, least, most) as u64),
                share_pct: pick(rng, &[1, 20, 50, 50, 80, 100]),
            };
            fault.at += if fault.stops_server() { server_is_back } else { warmup };
            if fault.stops_server() {
                server_is_back = fault.at + fault.lasts;
            }
            all.push(fault);
        }
        all
    }

    fn line(&self, number: usize) -> String {
        let Self { kind, at, lasts, share_pct } = self;
        let share = if self.stops_server() { String::new() } else { format!(",share_pct={share_pct}") };
        format!("faults.{kind}{number}={{kind='{kind}',at='{at}',lasts='{lasts}'{share}}}")
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len() as u64) as usize]
}

/// Evenly by its logarithm.
fn between(rng: &mut Rng, least: f64, most: f64) -> f64 {
    least * libm::pow(most / least, rng.fraction())
}

const CLASSES: [&str; 6] = [
    "[{share_pct=100,uplink='1Mbit/s'}]",
    "[{share_pct=90,uplink='256kbit/s'},{share_pct=10,uplink='5Mbit/s'}]",
    "[{share_pct=50,uplink='128kbit/s'},{share_pct=50,uplink='5Mbit/s'}]",
    "[{share_pct=70,uplink='1Mbit/s'},{share_pct=30,uplink='512kbit/s',delay='60ms',loss_pct=3,loss_burst='200ms'}]",
    "[{share_pct=60,uplink='1Mbit/s',nat='cone'},{share_pct=20,uplink='1Mbit/s',nat='symmetric'},{share_pct=20,uplink='5Mbit/s'}]",
    "[{share_pct=80,uplink='64kbit/s'},{share_pct=20,uplink='2Mbit/s',downlink='1Mbit/s'}]",
];

impl Case {
    fn draw(seed: u64) -> Self {
        let rng = &mut Seed::of_run(seed, 0).rng();
        let mut case = Self::draw_fixed(seed, rng);
        case.set("schemes.vsm.aggregators_move", pick(rng, &["", "true"]), &[""]);
        case.let_hotspots_travel(rng, &[0.0, 0.0, 0.5, 0.9]);
        case
    }

    /// A small crowd under spheres that move. Low thresholds bring those about at little cost, and large positions
    /// fill the queues as a large crowd would.
    fn draw_moving(seed: u64, attempt: u32) -> Self {
        let rng = &mut Seed::of_run(seed, 1 + attempt).rng();
        let mut case = Self::draw_fixed(seed, rng);
        let (side, overload_pct) = (between(rng, 50.0, 1000.0).round(), between(rng, 1.0, 20.0));
        case.set("peers", between(rng, 5.0, 17.0).floor(), &["3", "4", "6", "12"]);
        case.set("world.size", side, &["500"]);
        case.set("world.aoi_radius", pick(rng, &[20, 50, 200]), &[""]);
        case.set("movement.model", pick(rng, &["'hotspots'", "'hotspots'", "'waypoint'"]), &[""]);
        case.set("movement.speed", between(rng, 2.0, 40.0).round(), &[""]);
        case.set("movement.hotspots.radius", (side * between(rng, 0.02, 0.3)).ceil(), &[""]);
        case.set("positions.bytes", pick(rng, &[62, 62, 300]), &[""]);
        case.set("objects.trade_rate", format!("{:.1}", between(rng, 0.1, 3.0)), &[]);
        case.set("schemes.vsm.capable_uplink", pick(rng, &["", "'1Mbit/s'"]), &[""]);
        case.set("schemes.vsm.overload_pct", format!("{overload_pct:.1}"), &[]);
        case.set("schemes.vsm.underload_pct", format!("{:.1}", overload_pct * 0.3), &[]);
        case.set("schemes.vsm.aggregators_move", true, &[""]);
        case.let_hotspots_travel(rng, &[0.0, 0.5, 0.9, 0.9]);
        case
    }

    /// At one of these shares of the walkers' speed, if they have the room.
    fn let_hotspots_travel(&mut self, rng: &mut Rng, shares: &[f64]) {
        let speed = self.value("movement.speed").parse::<f64>().unwrap() * pick(rng, shares);
        self.set("movement.hotspots.speed", format!("{speed:.1}"), &[""]);
        if !self.is_valid() {
            self.settings.pop();
        }
    }

    fn set(&mut self, key: &'static str, value: impl ToString, simpler: &[&str]) {
        self.settings.retain(|it| it.0 != key);
        self.settings.push((key, value.to_string(), simpler.iter().map(|it| it.to_string()).collect()));
    }

    /// A world whose hotspots and spheres stay where they are. Most are small, since those are where an owner has no
    /// choice of backup, and where a run costs least.
    fn draw_fixed(seed: u64, rng: &mut Rng) -> Self {
        let most_peers = if rng.chance_pct(3.0) { 201.0 } else { 25.0 };
        let peers = between(rng, 2.0, most_peers).floor();
        let side = (peers / between(rng, 1.0, if peers > 25.0 { 1000.0 } else { 100_000.0 })).sqrt() * 1000.0;
        let (delay, jitter_share) = (between(rng, 1.0, 400.0).round(), pick(rng, &[0.0, 0.2, 1.0]));
        let (session, duration) = (between(rng, 1.0, 60.0).ceil(), 2 + rng.below(7));
        let mut settings: Vec<Setting> = Vec::new();
        let mut set = |key, value: String, simpler: &[&str]| {
            settings.push((key, value, simpler.iter().map(|it| it.to_string()).collect()));
        };
        set("seed", seed.to_string(), &[]);
        set("peers", peers.to_string(), &["2", "3", "4", "6", "12", "25", "50"]);
        let (warmup, has_churn) = (Span::from_secs(rng.below(3)), rng.chance_pct(60.0));
        set("warmup", format!("'{warmup}'"), &[]);
        set("duration", format!("'{duration}s'"), &["'1s'", "'2s'", "'4s'"]);
        set("drain", "'0s'".into(), &[]);
        set("world.size", side.ceil().to_string(), &["500"]);
        set("events.placement", "'in-aoi'".into(), &[""]);
        set("events.rate", pick(rng, &["0.2", "0.2", "1", "4"]).into(), &["", "0.2"]);
        set(
            "movement.model",
            pick(rng, &["'static'", "'waypoint'", "'waypoint'", "'hotspots'"]).into(),
            &[""],
        );
        set("movement.speed", between(rng, 1.0, 40.0f64.min(side / 2.0).max(1.1)).round().to_string(), &[""]);
        set("movement.hotspots.share_pct", (20 + rng.below(81)).to_string(), &[""]);
        set("movement.hotspots.radius", (side * between(rng, 0.02, 0.4)).ceil().to_string(), &[""]);
        set("network.classes", pick(rng, &CLASSES).into(), &CLASSES[..1]);
        set("network.delay", format!("'{delay}ms'"), &[""]);
        set("network.jitter", format!("'{}ms'", (delay * jitter_share).floor()), &[""]);
        set("network.loss_pct", pick(rng, &["0", "0", "0", "1", "5", "10", "25"]).into(), &[""]);
        set("churn.mean_session", if has_churn { format!("'{session}s'") } else { "'off'".into() }, &[""]);
        set("churn.crash_pct", pick(rng, &["0", "0", "30", "100"]).into(), &[""]);
        set("objects.count", pick(rng, &["0", "5", "20", "60"]).into(), &["", "5"]);
        set("objects.update_rate", pick(rng, &["0", "0.5", "3"]).into(), &[""]);
        set(
            "objects.trade_rate",
            format!("{:.1}", between(rng, 0.1, if peers > 25.0 { 2.0 } else { 10.0 })),
            &[],
        );
        set("schemes.vsm.bucket", pick(rng, &["'0s'", "'100ms'", "'100ms'", "'500ms'"]).into(), &[""]);
        set("schemes.vsm.objects.backups", pick(rng, &["1", "1", "2"]).into(), &[""]);
        let count = pick(rng, &[0, 0, 1, 2, 4]);
        let fault = |_| {
            let silence = Failure::Silence(Span::from_millis(500 + rng.below(2500)));
            let (after, step, moment) =
                (at(rng.below(duration * 1000)), pick(rng, &Step::all()), pick(rng, &MOMENTS));
            Fault {
                after,
                step,
                moment,
                failure: if has_churn { silence } else { pick(rng, &[Failure::Crash, silence]) },
            }
        };
        let faults = (0..count).map(fault).collect();
        let kinds = ["restart", "restart", "cut", "cut", "pause", "crash"];
        let planned = Planned::draw_all(rng, warmup, &kinds[..if has_churn { 6 } else { 5 }]);
        let last_end = planned.iter().map(|it| it.at + it.lasts - warmup).max().unwrap_or_default();
        let mut case = Self { settings, faults, planned };
        let mut lasts = Span::from_secs(duration);
        // Or the window would excuse any two crashes of the run.
        if has_churn && case.value("churn.crash_pct") != "0" {
            lasts += case.failure_window();
        }
        lasts = lasts.max(last_end + Span::from_secs(pick(rng, &[0, 2, 5])));
        case.settings[3].1 = format!("'{}s'", lasts.as_secs_f64().ceil());
        case
    }

    fn value(&self, key: &str) -> &str {
        self.settings.iter().find(|it| it.0 == key).map_or("", |it| it.1.trim_matches('\''))
    }

    fn span(&self, key: &str, default_ms: u64) -> Span {
        self.value(key).parse().unwrap_or(Span::from_millis(default_ms))
    }

    /// No protocol can find a new backup faster than its network lets it, so the window follows from the settings: 3 s,
    /// and more for a long hop, for loss, for each node that is made silent, and for each time without the server. Three
    /// keepers fail in two steps, and each takes a time-out to notice.
    fn failure_window(&self) -> Span {
        let hop = self.span("network.delay", 20);
        let loss_pct: u64 = self.value("network.loss_pct").parse().unwrap_or(0);
        let silences = self
            .faults
            .iter()
            .map(|it| if let Failure::Silence(span) = it.failure { span } else { Span::ZERO });
        let for_network = (hop - Span::from_millis(100)) * 8 + Span::from_millis(200) * loss_pct;
        let for_backups =
            Span::from_secs(if self.value("schemes.vsm.objects.backups") == "2" { 5 } else { 3 });
        let outages =
            self.planned.iter().filter(|it| it.kind != "crash").map(|it| it.lasts + Span::from_secs(1));
        silences
            .chain(outages)
            .fold(for_backups + for_network, |sum, wait| sum + wait)
            .min(Span::from_secs(60))
    }

    fn lines(&self) -> impl Iterator<Item = String> {
        let given = self
            .settings
            .iter()
            .filter(|it| !it.1.is_empty())
            .map(|(key, value, _)| format!("{key}={value}"));
        let planned = self.planned.iter().enumerate().map(|(number, fault)| fault.line(number));
        given
            .chain(planned)
            .chain(["scheme='vsm'".into(), format!("objects.failure_window='{}'", self.failure_window())])
    }

    fn text(&self) -> String {
        self.lines().collect::<Vec<_>>().join("\n")
    }

    fn is_valid(&self) -> bool {
        Experiment::load(Source { path: "soak.toml".into(), text: self.text() }, &[], &built_in()).is_ok()
    }

    fn measure(&self) -> Measurements {
        run_alone(&self.text(), self.faults.clone()).0
    }

    fn run(&self) -> StateTally {
        self.measure().state.expect("there are objects")
    }

    /// Takes each step towards a simpler case after which it still fails.
    fn shrunk(mut self) -> Self {
        loop {
            let without_fault = (0..self.faults.len()).map(|place| {
                let mut case = self.clone();
                case.faults.remove(place);
                case
            });
            let without_planned = (0..self.planned.len()).map(|place| {
                let mut case = self.clone();
                case.planned.remove(place);
                case
            });
            let simpler = self.settings.iter().enumerate().flat_map(|(place, (_, value, simpler))| {
                let larger = |it: &str| {
                    it.trim_matches(['\'', 's']).parse::<f64>().ok()
                        >= value.trim_matches(['\'', 's']).parse().ok()
                };
                let wanted = simpler
                    .iter()
                    .enumerate()
                    .filter(move |(_, it)| it.is_empty() || it.starts_with('[') || !larger(it));
                let case = &self;
                wanted.map(move |(rank, it)| {
                    let mut case = case.clone();
                    case.settings[place] = (case.settings[place].0, it.clone(), simpler[..rank].into());
                    case
                })
            });
            let fails = |case: &Self| {
                let closes = case.span("warmup", 0) + case.span("duration", 0);
                case.span("network.jitter", 0) <= case.span("network.delay", 20)
                    && case.planned.iter().all(|it| it.at + it.lasts <= closes)
                    && case.is_valid()
                    && !breaches(&case.run()).is_empty()
            };
            let next = without_fault.chain(without_planned).chain(simpler).find(fails);
            match next {
                Some(next) => self = next,
                None => return self,
            }
        }
    }

    fn command(&self) -> String {
        let words = self.lines().map(|line| format!("--set \"{line}\"")).collect::<Vec<_>>().join(" ");
        let faults = if self.faults.is_empty() {
            String::new()
        } else {
            format!("\n  with the faults {:?}", self.faults)
        };
        format!("peerbench run /dev/null --engine sim {words}{faults}")
    }
}

fn breaches(tally: &StateTally) -> Vec<String> {
    let counts = [
        (tally.trades_torn, "torn"),
        (tally.double_owned, "owned twice"),
        (tally.imbalance(), "in money and goods"),
        (tally.lost_without_excuse(), "lost"),
        (tally.trades_under_way.unwrap(), "never finished"),
    ];
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect()
}

fn has_aggregators(measured: &Measurements) -> bool {
    measured.metrics.value("aggregators_max") > Some(0.0)
}

/// Draws worlds for the seed until aggregators form in one, or one fails.
fn measure_moving(seed: u64) -> (Case, Measurements) {
    let mut runs = (0..100).map(|attempt| Case::draw_moving(seed, attempt)).map(|case| {
        let measured = case.measure();
        (case, measured)
    });
    runs.find(|(_, it)| has_aggregators(it) || !breaches(it.state.as_ref().unwrap()).is_empty())
        .expect("aggregators form in most of these worlds")
}

fn variable<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}")))
}

/// `make soak` sets SOAK_FROM, SOAK_JOBS, SOAK_ONLY, and SOAK_RUNS or SOAK_FOR.
#[test]
fn no_setting_or_fault_tears_a_trade_doubles_an_owner_or_loses_an_object_to_one_failure() {
    let (first, time, started) =
        (variable("SOAK_FROM").unwrap_or(0), variable::<Span>("SOAK_FOR"), Instant::now());
    let end = variable::<u64>("SOAK_RUNS").map(|runs| first + runs).unwrap_or(if time.is_some() {
        u64::MAX
    } else {
        150
    });
    let only = variable::<String>("SOAK_ONLY");
    assert!(only.as_ref().is_none_or(|it| it == "moving"), "ONLY can be \"moving\", and nothing else");
    let (next, found) =
        (AtomicU64::new(first), Mutex::new((0u64, BTreeMap::new(), StateTally::default(), Vec::new())));
    let search = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < end
            && time.is_none_or(|time| Span::from(started.elapsed()) < time)
        {
            let (case, measured) = if only.is_some() {
                measure_moving(seed)
            } else {
                let case = Case::draw(seed);
                let measured = case.measure();
                (case, measured)
            };
            let moves = case.value("schemes.vsm.aggregators_move") == "true";
            let aggregators = has_aggregators(&measured).then_some(if moves {
                "moving aggregators"
            } else {
                "fixed aggregators"
            });
            let tally = measured.state.expect("there are objects");
            let (runs, runs_with, pooled, failures) = &mut *found.lock().unwrap();
            *runs += 1;
            for feature in BTreeSet::from_iter(case.planned.iter().map(|it| it.kind).chain(aggregators)) {
                *runs_with.entry(feature).or_insert(0u64) += 1;
            }
            pooled.merge(&tally);
            if !breaches(&tally).is_empty() {
                println!("seed {seed}: {}", breaches(&tally).join(", "));
                failures.push(case);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..variable("SOAK_JOBS").unwrap_or(std::thread::available_parallelism().unwrap().get()) {
            scope.spawn(search);
        }
    });
    let (runs, runs_with, all, failures) = found.into_inner().unwrap();
    println!(
        "{runs} runs from seed {first} in {:.0} s, of which {} failed: {} trades committed, {} aborted and {} in doubt; \
        {} objects lost with all their keepers, and {} in restarts; {} recoveries and {} handovers\nruns with {runs_with:?}",
        started.elapsed().as_secs_f64(),
        failures.len(),
        all.trades_committed,
        all.trades_aborted,
        all.trades_in_doubt,
        all.objects_lost_with_backup,
        all.objects_lost_in_restarts,
        all.recovery.count(),
        all.handovers.count()
    );
    let shrunk = failures.into_iter().take(8).map(Case::shrunk);
    let stories: Vec<String> =
        shrunk.map(|case| format!("{}\n  {}", breaches(&case.run()).join(", "), case.command())).collect();
    assert!(stories.is_empty(), "\n{}", stories.join("\n"));
}

/// The first does not repeat itself once a crash is planned. In the others a ledger is stranded by two restarts in turn.
#[test]
fn the_seeds_that_once_failed_pass() {
    for seed in [264, 1648, 2782, 4604, 4717, 5802] {
        let case = Case::draw_fixed(seed, &mut Seed::of_run(seed, 0).rng());
        assert_eq!(breaches(&case.run()), [""; 0], "seed {seed}");
    }
}

#[test]
fn spheres_that_move_do_no_harm_to_objects() {
    let mut handoffs = 0.0;
    for seed in 0..20 {
        let (case, measured) = measure_moving(seed);
        handoffs += measured.metrics.value("handoffs").unwrap();
        assert_eq!(breaches(&measured.state.unwrap()), [""; 0], "{}", case.command());
    }
    assert!(handoffs > 100.0, "{handoffs}");
}

#[test]
fn the_search_finds_the_papers_time_out_and_missing_fencing_and_shrinks_them() {
    for (key, value, harm) in [
        ("schemes.vsm.objects.undo_on_timeout", "true", "torn"),
        ("schemes.vsm.objects.fencing", "false", "owned twice"),
    ] {
        let flawed = (0..300).map(Case::draw).map(|mut case| {
            case.settings.push((key, value.into(), Vec::new()));
            case
        });
        let mut small = flawed.filter(|case| case.value("peers").len() == 1);
        let case = small.find(|case| breaches(&case.run()).concat().contains(harm)).expect(harm);
        let shrunk = case.clone().shrunk();
        assert!(
            shrunk.command().len() < case.command().len() && !breaches(&shrunk.run()).is_empty(),
            "{}",
            shrunk.command()
        );
    }
}
