//! The true world against geometry and probability. Tolerances are about four standard deviations.

use super::sampling::{anywhere, within};
use super::{SpatialIndex, Timeline, Workload};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::protocol::Action;
use crate::random::Seed;
use crate::testing::scenario;
use crate::units::{Length, Span, Time};

const RESTLESS: &str = "peers = 150\nworld.size = 1500\nworld.aoi_spread_pct = 50\n\
    movement = { model = 'waypoint', speed = 200 }\nchurn = { mean_session = '5s', crash_pct = 50 }\n";

fn workload(text: &str) -> Workload {
    scenario(text).workload(0)
}

fn at(millis: u64) -> Time {
    Time::START + Span::from_millis(millis)
}

/// Each event's time, sender and centre.
fn events(workload: &Workload) -> Vec<(Time, NodeId, Point)> {
    let event = |scheduled: super::ScheduledAction| match scheduled.action {
        Action::Publish(update) => Some((scheduled.time, scheduled.node, update.effect().centre)),
        _ => None,
    };
    Timeline::new(workload).filter_map(event).collect()
}

#[track_caller]
fn assert_even(cells: usize, cell_of_each: impl Iterator<Item = usize>) {
    let mut counts = vec![0.0f64; cells];
    for cell in cell_of_each {
        counts[cell] += 1.0;
    }
    let mean = counts.iter().sum::<f64>() / cells as f64;
    assert!(
        mean > 100.0 && counts.iter().all(|count| (count - mean).abs() < 4.0 * mean.sqrt()),
        "{counts:?}"
    );
}

/// One of 16 parts of equal area: four rings of four quadrants.
fn sector(disc: Circle, point: Point) -> usize {
    let ring = disc.centre.distance_squared(point) * 4 / (disc.radius.squared() + 1);
    let (east, north) = (point.x_cm() > disc.centre.x_cm(), point.y_cm() > disc.centre.y_cm());
    ring as usize * 4 + usize::from(east) * 2 + usize::from(north)
}

#[test]
fn events_anywhere_fill_the_world_evenly() {
    let quarter = |cm: i32| usize::try_from(cm).unwrap() / 125_001;
    let events = events(&workload("events.placement = 'anywhere'"));
    assert_even(16, events.iter().map(|(_, _, spot)| quarter(spot.x_cm()) * 4 + quarter(spot.y_cm())));
}

#[test]
fn events_in_the_aoi_fill_the_moving_senders_own_disc_evenly() {
    let world = workload(
        "world = { size = 900000, aoi_spread_pct = 50 }\nevents.placement = 'in-aoi'\nmovement.model = 'waypoint'",
    );
    let sectors = events(&world).into_iter().map(|(time, sender, spot)| {
        let peer = world.peer(sender);
        sector(Circle::new(peer.track.position(time), peer.aoi_radius), spot)
    });
    assert_even(16, sectors);
}

#[test]
fn a_disc_that_the_edge_cuts_is_filled_evenly_within_the_world() {
    let (corner, mut rng) =
        (Circle::new(Point::default(), Length::from_metres(200.0)), Seed::of_run(1, 0).rng());
    let points = (0..8000).map(|_| within(corner, Length::from_metres(5000.0), &mut rng));
    assert_even(4, points.map(|point| sector(corner, point) / 4));
}

#[test]
fn no_peer_and_no_event_leaves_the_world() {
    for placement in ["by-aop", "in-aoi", "anywhere"] {
        for model in ["waypoint", "hotspots"] {
            let world = workload(&format!(
                "peers = 30\nworld.size = 300\nevents.placement = '{placement}'\nmovement = {{ model = '{model}', speed = 90 }}"
            ));
            for (time, sender, spot) in events(&world) {
                let own = world.peer(sender).track.position(time);
                let coordinates = [spot.x_cm(), spot.y_cm(), own.x_cm(), own.y_cm()];
                assert!(coordinates.iter().all(|cm| (0..=30_000).contains(cm)), "{placement} {model}");
            }
        }
    }
}

#[test]
fn every_scheme_meets_the_same_events_and_every_repeat_other_ones() {
    let of = |scheme: &str, repeat| {
        events(&scenario(&format!("scheme = '{scheme}'\nwarmup = '3s'\n{RESTLESS}")).workload(repeat))
    };
    let first = of("aop", 0);
    assert!(["server", "p2p", "vsm"].iter().all(|scheme| of(scheme, 0) == first));
    assert!(of("aop", 1) != first);
}

#[test]
fn the_census_agrees_with_asking_every_peer_while_they_move_come_and_go() {
    let world = workload(RESTLESS);
    let (mut peer_index, mut rng, mut sightings) = (SpatialIndex::new(&world), Seed::of_run(2, 0).rng(), 0);
    for step in 0..3000 {
        // Mostly onwards, and sometimes back.
        let time = at(step * 5) - Span::from_millis(if step % 97 == 0 { 1500 } else { 0 });
        let disc = Circle::new(
            anywhere(world.constants.world_size, &mut rng),
            Length::from_cm(rng.below(60_000) as u32),
        );
        let mut found = Vec::new();
        peer_index
            .for_each_within(time, disc.centre, disc.radius, |peer| found.push((peer.id, peer.position)));
        found.sort_unstable();
        let present =
            world.peers().filter(|(_, peer)| (peer.session.arrival..peer.session.departure).contains(&time));
        let placed = present.map(|(id, peer)| (id, peer.track.position(time)));
        assert_eq!(found, placed.filter(|(_, spot)| disc.covers(*spot)).collect::<Vec<_>>());
        sightings += found.len();
    }
    assert!(sightings > 30_000);
}

#[test]
fn walkers_keep_their_speed_and_never_pass_it() {
    let world = workload("peers = 100\nworld.size = 200\nmovement = { model = 'waypoint', speed = 20 }");
    let steps: Vec<u32> = (world.peers())
        .flat_map(|(_, peer)| {
            (0..140).map(|step| {
                peer.track.position(at(step * 100)).distance(peer.track.position(at(step * 100 + 100)))
            })
        })
        .map(Length::as_cm)
        .collect();
    let straight = steps.iter().filter(|cm| cm.abs_diff(200) <= 2).count();
    assert!(steps.iter().all(|cm| *cm <= 202) && straight * 100 > steps.len() * 96, "{straight}");
}

#[test]
fn each_uplink_class_gets_its_share_and_with_it_its_aop_size() {
    let world = workload(
        "peers = 200\nchurn.mean_session = '10s'\n\
         network.classes = [{ share_pct = 87.5, uplink = '8kbit/s' }, { share_pct = 12.5, uplink = '64kbit/s' }]",
    );
    for time in [at(0), at(12_000)] {
        let present = || world.peers().filter(|(_, peer)| peer.session.covers(time, time));
        let with = |members| {
            present().filter(|(_, it)| world.constants.spare_event_copies(it.uplink) == members).count()
        };
        assert_eq!([with(2), with(30)], [175, 25]);
    }
}

#[test]
fn peers_go_at_their_rate_and_each_is_replaced_at_once() {
    let world = workload("peers = 1001\nduration = '37s'\nchurn = { mean_session = '10s', crash_pct = 25 }");
    let gone = world.peers().filter(|(_, peer)| peer.session.departure != Time::NEVER).count();
    let crashed = world.peers().filter(|(_, peer)| peer.session.crashes).count();
    assert!(gone.abs_diff(4000) < 260 && crashed.abs_diff(gone / 4) < 110, "{gone} went, {crashed} crashed");
    let stayers = world.peers().take(1001).filter(|(_, peer)| peer.session.departure > at(10_000)).count();
    assert!(stayers.abs_diff(369) < 62, "{stayers} outlast the mean, and 1 in e should");
    for time in [at(0), at(17_123), at(39_999)] {
        assert_eq!(world.peers().filter(|(_, peer)| peer.session.covers(time, time)).count(), 1001);
    }
    assert_eq!(world.peer(NodeId::MEASURING).session.departure, Time::NEVER);
}

#[test]
fn a_peer_acts_only_during_its_stay_and_a_crash_says_no_goodbye() {
    let (world, mut goodbyes) = (workload(RESTLESS), 0);
    for scheduled in Timeline::new(&world).filter(|scheduled| scheduled.node != NodeId::SERVER) {
        let session = world.peer(scheduled.node).session;
        if matches!(scheduled.action, Action::Leave) {
            assert!(scheduled.time == session.departure && !session.crashes);
            goodbyes += 1;
        } else {
            assert!(session.covers(scheduled.time, scheduled.time));
        }
    }
    assert!(goodbyes > 100);
}

#[test]
fn a_hotspot_draws_its_share_and_lets_it_go() {
    let crowd = |keys: &str, millis| {
        let world = workload(&format!(
            "peers = 200\nduration = '60s'\n[movement]\nmodel = 'hotspots'\nspeed = 300\n\
             hotspots = {{ radius = 20, share_pct = 30, {keys} }}"
        ));
        let spots: Vec<Point> = world.peers().map(|(_, peer)| peer.track.position(at(millis))).collect();
        let around = |centre: &Point| spots.iter().filter(|it| it.distance(*centre).as_cm() <= 4001).count();
        spots.iter().map(around).max().unwrap()
    };
    assert!((60..63).contains(&crowd("count = 1", 0)) && (20..23).contains(&crowd("count = 3", 30_000)));
    assert!(crowd("gathered = false", 0) < 5 && crowd("gathered = false", 30_000) >= 60);
    assert!(crowd("disperse_at = '20s'", 19_000) >= 60 && crowd("disperse_at = '20s'", 50_000) < 5);
}

#[test]
fn a_travelling_hotspot_keeps_its_crowd_together_at_no_more_than_their_speed() {
    for (pace, keys) in [(10.0, ""), (19.9, ""), (10.0, ", gathered = false")] {
        let world = workload(&format!(
            "peers = 20\nduration = '200s'\nworld.size = 400\n[movement]\nmodel = 'hotspots'\nspeed = 20\n\
             hotspots = {{ radius = 20, share_pct = 100, speed = {pace}{keys} }}"
        ));
        let crowd = |millis| -> Vec<Point> {
            (1..=20).map(|index| world.peer(NodeId::from_index(index)).track.position(at(millis))).collect()
        };
        for millis in (0..200_000).step_by(250) {
            let (now, next) = (crowd(millis), crowd(millis + 250));
            assert!(now.iter().zip(&next).all(|(from, to)| from.distance(*to).as_cm() <= 503), "{millis}");
            assert!(now.iter().all(|it| [it.x_cm(), it.y_cm()].iter().all(|cm| (0..=40_000).contains(cm))));
            let is_together = now.iter().all(|it| it.distance(now[0]).as_cm() <= 4010);
            assert!(is_together || !keys.is_empty() && millis < 60_000, "{pace} m/s at {millis}");
        }
        let middle = |secs: u64| {
            let mean = |of: fn(Point) -> i32| crowd(secs * 1000).into_iter().map(of).sum::<i32>() / 20;
            Point::from_cm(mean(Point::x_cm), mean(Point::y_cm))
        };
        let way: f64 = (60..200).map(|secs| middle(secs).distance(middle(secs + 1)).as_metres()).sum();
        assert!((way / 140.0 / pace - 1.0).abs() < 0.15, "{way} m at {pace} m/s");
    }
}

#[test]
fn a_hotspot_must_be_slower_than_its_crowd_and_have_room_to_travel() {
    for (keys, cause) in [("speed = 5", "cannot keep up"), ("speed = 1, radius = 2500", "no room to travel")]
    {
        let settings: super::MovementSettings =
            toml::from_str(&format!("model = 'hotspots'\nhotspots = {{ {keys} }}")).unwrap();
        let refusal = settings.limit_waypoints(10, Length::from_metres(5000.0), Span::from_secs(10));
        assert!(refusal.unwrap_err().to_string().contains(cause), "{keys}");
    }
}
