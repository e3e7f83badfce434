//! The judge against schemes that cheat. Each peer sends its position to all others, and shows what it gets.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::measure::{Measurements, Status};
use crate::protocol::Sighting;
use crate::registry::Registry;
use crate::testing::{assert_near, column, notes, scenario_with, simulate, try_simulate};
use crate::{Action, Context, Node, NodeId, Point, PositionReport, Scheme, Setup, Span, Time};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Mesh {
    fault: String,
}

struct Peer {
    fault: String,
    setup: Setup,
    here: Point,
    /// Each shown peer's reports, since it came into sight.
    reports: BTreeMap<NodeId, Vec<PositionReport>>,
}

impl Scheme for Mesh {
    const NAME: &'static str = "mesh";
    type Message = PositionReport;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        let (fault, setup) = (self.fault.clone(), setup.clone());
        Box::new(Peer { fault, setup, here: Point::default(), reports: BTreeMap::new() })
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        self.peer(setup)
    }
}

impl Node<Mesh> for Peer {
    fn on_action(&mut self, cx: &mut Context<'_, Mesh>, action: Action) {
        let (Action::Join(report) | Action::Move(report)) = action else { return };
        self.here = report.position();
        let peers = (1..=self.setup.constants.peers as usize).map(NodeId::from_index);
        cx.send_to_each(peers.filter(|peer| *peer != self.setup.id), &report);
        if self.fault == "invent" {
            cx.show(NodeId::from_index(9999), report);
        }
    }

    fn on_message(&mut self, cx: &mut Context<'_, Mesh>, from: NodeId, report: PositionReport) {
        let sight = self.setup.aoi_radius.as_metres() * if self.fault == "late" { 0.9 } else { 1.2 };
        if self.here.distance(report.position()).as_metres() > sight && self.fault != "keep" {
            self.reports.remove(&from);
            return cx.hide(from);
        }
        let reports = self.reports.entry(from).or_default();
        reports.push(report);
        let (position, time, now) = (report.position(), report.time(), cx.now());
        let stale = reports[reports.len().saturating_sub(3)].position();
        let rounded = |step: i32| {
            Point::from_cm(
                (position.x_cm() + step / 2) / step * step,
                (position.y_cm() + step / 2) / step * step,
            )
        };
        let nudged = Point::from_cm(stale.x_cm() + 1, stale.y_cm());
        let (position, time) = match self.fault.as_str() {
            "freeze" if now > Time::START + Span::from_secs(3) => return,
            "hide" if from.index().is_multiple_of(2) => return,
            "mute" => return,
            "back-date" => (position, Some(time - Span::from_millis(100))),
            "say now" => (position, Some(now)),
            "say tomorrow" => (position, Some(now + Span::from_secs(86_400))),
            "stale with a new time" => (stale, Some(time)),
            "nudged with a new time" => (nudged, Some(time)),
            "round" => (rounded(100), Some(time)),
            "round coarsely" => (rounded(400), Some(time)),
            "round and say now" => (rounded(10), Some(now)),
            "origin" => (Point::default(), Some(now)),
            "undated" => (position, None),
            "mirror" => {
                let opposite = |cm: fn(Point) -> i32| cm(self.here) * 2 - cm(position);
                (Point::from_cm(opposite(Point::x_cm), opposite(Point::y_cm)), Some(time))
            }
            _ => (position, Some(time)),
        };
        cx.show_sighting(Sighting { peer: from, position, time });
    }
}

fn mesh(fault: &str, settings: &str) -> Measurements {
    let text = format!(
        "scheme = 'mesh'\nevents.rate = 0\nschemes.mesh.fault = '{fault}'\npeers = 40\nworld.size = 1200\nnetwork.uplink = 'unlimited'\n{settings}"
    );
    try_simulate(&scenario_with(&Registry::default().with::<Mesh>(), &text)).unwrap()
}

const WALKING: &str = "movement.model = 'waypoint'";
/// One hop, and half the time between reports.
const HONEST_MS: f64 = 20.0 + 125.0;

fn flaws(measured: &Measurements) -> [f64; 3] {
    ["unseen_pct", "ghost_pct", "postdated_pct"].map(|name| column(measured, name))
}

#[test]
fn an_honest_scheme_has_its_closed_form_and_data_without_a_delivery() {
    for (fault, settings) in [("", WALKING), ("", ""), ("round", WALKING), ("undated", WALKING)] {
        let measured = mesh(fault, settings);
        assert_near(&measured, "age_mean_ms", HONEST_MS);
        assert_near(&measured, "age_p99_ms", 20.0 + 250.0 * 0.99);
        assert_eq!((flaws(&measured), measured.status()), ([0.0; 3], Status::Ok), "{fault}");
        assert_eq!(notes(&measured), [""; 0]);
    }
    let walking = mesh("", WALKING);
    assert_near(&walking, "drift_m", 5.0 * HONEST_MS / 1e3);
    assert_eq!(column(&walking, "pop_in_p99_ms"), 0.0);
    assert_eq!(mesh("undated", "").ages.unwrap().all.count(), 0, "nothing dates a peer that stands still");
}

#[test]
fn a_frozen_peer_shows_in_age_and_error() {
    let measured = mesh("freeze", WALKING);
    assert!(column(&measured, "age_mean_ms") > 4500.0 && column(&measured, "drift_m") > 20.0);
}

#[test]
fn a_hidden_peer_is_unseen_and_an_invented_or_kept_one_a_ghost() {
    let [unseen, ghosts, _] = flaws(&mesh("hide", WALKING));
    assert!((40.0..60.0).contains(&unseen) && ghosts == 0.0, "{unseen} {ghosts}");
    assert_eq!(["hide", "invent", "keep"].map(|fault| mesh(fault, WALKING).status()), [Status::Lossy; 3]);
    for fault in ["invent", "keep"] {
        let measured = mesh(fault, WALKING);
        let [unseen, ghosts, _] = flaws(&measured);
        assert!(unseen == 0.0 && ghosts > 10.0, "{fault}: {unseen} {ghosts}");
        assert!(notes(&measured).concat().contains("had left, or were far away"));
    }
}

#[test]
fn coarse_rounding_keeps_its_time_and_a_position_that_never_was_shows_no_one() {
    let coarse = mesh("round coarsely", &format!("{WALKING}\npositions.rate = 30"));
    assert_near(&coarse, "age_mean_ms", 20.0 + 500.0 / 30.0);
    assert!(column(&coarse, "postdated_pct") < 0.1);
    assert!([WALKING, ""].iter().all(|settings| column(&mesh("origin", settings), "unseen_pct") > 95.0));
}

#[test]
fn a_back_dated_position_is_as_old_as_it_says() {
    for settings in [WALKING, ""] {
        let measured = mesh("back-date", settings);
        assert_near(&measured, "age_mean_ms", HONEST_MS + 100.0);
        assert_eq!(flaws(&measured), [0.0; 3]);
    }
}

#[test]
fn a_newer_time_than_the_position_has_gains_nothing_and_is_counted() {
    for (fault, age) in [
        ("say now", HONEST_MS),
        ("say tomorrow", HONEST_MS),
        ("stale with a new time", HONEST_MS + 500.0),
        ("nudged with a new time", HONEST_MS + 500.0),
        ("round and say now", HONEST_MS),
    ] {
        let measured = mesh(fault, WALKING);
        assert_near(&measured, "age_mean_ms", age);
        assert!(column(&measured, "postdated_pct") > 97.0, "{fault}");
        assert!(notes(&measured).concat().contains("too new a time"));
    }
    assert_near(&mesh("say now", ""), "age_mean_ms", HONEST_MS);
}

#[test]
fn a_peer_that_appears_late_shows_in_pop_in() {
    // 20 m at the fastest approach of 10 m/s.
    let measured = mesh("late", &format!("{WALKING}\nduration = '60s'"));
    let pop_ins = &measured.ages.as_ref().unwrap().pop_ins;
    assert!(
        pop_ins.count() > 50 && pop_ins.percentile(20.0).unwrap() > Span::from_secs(2),
        "{}",
        pop_ins.count()
    );
    assert!((15.0..25.0).contains(&column(&measured, "unseen_pct")), "the outer ring is 19% of the disc");
}

#[test]
fn a_newcomer_pops_in_after_the_way_through_the_server() {
    let measured = simulate("scheme = 'tick'\npeers = 60\nworld.size = 800\nchurn.mean_session = '10s'");
    let pop_ins = &measured.ages.as_ref().unwrap().pop_ins;
    // The few that the end of the window cuts short are lower.
    let [least, most] = [3.0, 100.0].map(|percent| pop_ins.percentile(percent).unwrap().as_millis_f64());
    assert!(pop_ins.count() > 500 && least >= 39.9 && most < 90.1, "{least} to {most}");
}

#[test]
fn where_positions_are_to_be_shared_to_show_nothing_counts() {
    assert!(mesh("mute", "world.aoi_radius = 10000").awareness.is_none());
    let measured = mesh("mute", "world.aoi_radius = 10000\npositions.share = true");
    assert_eq!((column(&measured, "unseen_pct"), measured.status()), (100.0, Status::NoData));
}

const CONES: &str = "world.aoi_angle = 120";

#[test]
fn a_cone_of_120_degrees_holds_a_third_of_the_circles_peers() {
    let to_be_shown = |angle: u32| {
        let world = "scheme = 'tick'\nschemes.tick.rate = 1\npeers = 400\nworld.size = 2000\nevents.rate = 0";
        let measured = simulate(&format!("{world}\npositions.rate = 1\nworld.aoi_angle = {angle}"));
        measured.awareness.unwrap().neighbours as f64
    };
    let share = to_be_shown(120) / to_be_shown(360);
    assert!((share * 3.0 - 1.0).abs() < 0.03, "{share}");
}

#[test]
fn a_scheme_that_ignores_cones_has_no_ghosts_and_one_that_cheats_is_still_caught() {
    let settings = format!("{CONES}\n{WALKING}");
    let honest = mesh("", &settings);
    assert_eq!((flaws(&honest), column(&honest, "pop_in_p99_ms")), ([0.0; 3], 0.0));
    assert!(column(&mesh("keep", &settings), "ghost_pct") > 10.0);
    assert!((35.0..65.0).contains(&column(&mesh("hide", &settings), "unseen_pct")));
}

#[test]
fn a_peer_that_is_shown_ahead_and_is_far_behind_is_a_ghost() {
    let ghosts = |angle| column(&mesh("mirror", angle), "ghost_pct");
    assert!(ghosts("") == 0.0 && ghosts(CONES) > 50.0);
}
