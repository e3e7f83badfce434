use super::*;
use crate::measure::{Deliveries, Health, Lateness, Overload, Resource};
use crate::random::{Rng, Seed};
use crate::testing::{pick, simulate};
use crate::units::Span;

/// 1,000 deliveries that take `delay`, of which the harness added `lateness`.
fn live(delay: Span, lateness: Span) -> Measurements {
    let mut parts = Lateness::default();
    parts.added.record_many(lateness, 1000);
    let mut run = Measurements { health: Some(Health::default()), ..Default::default() };
    run.deliveries.all = Deliveries { lateness: Some(parts), ..Default::default() };
    run.deliveries.all.direct.record_many(delay, 1000);
    (run.load.datagrams, run.load.window) = (10_000, Span::from_secs(10));
    run
}

#[test]
fn the_harness_limits_a_run_when_late_by_a_tenth_and_by_half_a_millisecond() {
    let status =
        |delay_ms, late_us: u64| live(Span::from_millis(delay_ms), Span::from_nanos(late_us * 1000)).status();
    assert_eq!([status(20, 1900), status(1, 400)], [Status::Ok; 2]);
    assert_eq!([status(20, 2100), status(1, 600)], [Status::HarnessLimited; 2]);
}

#[test]
fn hiccups_that_move_only_the_tail_leave_the_status() {
    let mut run = live(Span::from_millis(20), Span::ZERO);
    run.deliveries.all.direct.record_many(Span::from_millis(35), 30);
    run.deliveries.all.lateness.as_mut().unwrap().added.record_many(Span::from_millis(15), 30);
    assert_eq!((run.status(), run.deliveries.value("p99_ms").map(f64::round)), (Status::Ok, Some(35.0)));
}

#[test]
fn the_first_status_that_applies_is_given() {
    let mut run = live(Span::from_millis(20), Span::ZERO);
    run.deliveries.all.clear();
    assert_eq!(run.status(), Status::NoData);
    let overload = |run: &mut Measurements, resource| {
        run.load.overloads.insert(0, Overload { resource, queues: 1, load: Some(1.05), backlog: None });
        run.status()
    };
    assert_eq!(overload(&mut run, Resource::PeerProcessor), Status::SaturatedPeer);
    assert_eq!(overload(&mut run, Resource::Uplink), Status::SaturatedUplink);
    assert_eq!(overload(&mut run, Resource::ServerQueue), Status::SaturatedServer);
    run.health.as_mut().unwrap().kernel_drops = Some(11);
    assert_eq!(run.status(), Status::HarnessLimited);
    run.load.overloads[0].load = Some(1.5);
    let assessment = run.assess();
    assert_eq!((assessment.status, assessment.harness), (Status::SaturatedServer, Some(Trust::Limited)));
    run.load.overloads.clear();
    assert_eq!(overload(&mut run, Resource::ServerProcessor), Status::SaturatedServer);
}

#[test]
fn a_burst_at_the_end_of_a_short_window_is_no_overload() {
    for duration in ["1ms", "3ms", "20ms", "100ms"] {
        for seed in 0..5 {
            let text = format!(
                "scheme = 'server'\nseed = {seed}\npeers = 20\nworld.size = 100\nduration = '{duration}'
                server.cost_per_datagram = '400us'"
            );
            assert!(!simulate(&text).status().is_saturated(), "{text}");
        }
    }
}

/// A load that is clearly under or clearly over capacity.
fn clear_load(rng: &mut Rng) -> f64 {
    pick(rng, &[0.05, 0.3, 0.6, 0.8, 0.89, 0.89, 1.11, 1.11, 1.5, 4.0, 40.0])
}

/// In a world of one metre everyone gets every event, so each queue's load is a product of the settings.
#[test]
fn status_agrees_with_arithmetic_on_the_offered_load() {
    let mut seen = Vec::new();
    for seed in 0..400 {
        let rng = &mut Seed::of_run(seed, 0).rng();
        let (scheme, peers) = (pick(rng, &["server", "p2p"]), pick(rng, &[2, 3, 5, 9]));
        let (events, positions) = (pick(rng, &[1.0, 4.0, 10.0]), pick(rng, &[1.0, 4.0, 20.0]));
        let (event_bytes, position_bytes) = (pick(rng, &[62.0, 300.0, 1200.0]), pick(rng, &[62.0, 200.0]));
        let (keepalive, duration) = (pick(rng, &["off", "1s"]), pick(rng, &[2.0, 5.0, 12.0]));

        let others = f64::from(peers - 1);
        let (copies, server_copies, links) = match scheme {
            "server" => (1.0, 1.0 + others, 0.0),
            _ => (others, 0.0, if keepalive == "off" { 0.0 } else { others }),
        };
        let uplink_bytes = events * copies * event_bytes + positions * position_bytes + links * 32.0;
        let server_datagrams = f64::from(peers) * (positions + events * server_copies);
        // One queue at a time, since a full one thins out what reaches the next.
        let (load, is_server) = (clear_load(rng), rng.below(2) == 0);
        let (server_load, uplink_load) = if is_server { (load, 0.1) } else { (0.1, load) };
        // A full mesh has no load before the server has introduced its peers.
        let load_is_there = scheme == "server" || load < 4.0;
        let cost_ns = (server_load / server_datagrams * 1e9).round();
        if !load_is_there && !is_server || cost_ns > 1e9 {
            continue;
        }
        let rate = uplink_bytes / uplink_load;
        // The window outlasts this allowance at a tenth too much.
        let burst = (pick(rng, &[0.0, 0.5, 1.0]) * rate * duration * 0.1).floor();
        let text = format!(
            "scheme = '{scheme}'\nseed = {seed}\npeers = {peers}\nwarmup = '8s'\nduration = '{duration}s'
            schemes.p2p.member_updates = 'each-move'\nworld.size = 1\nserver.cost_per_datagram = '{cost_ns}ns'
            events = {{ rate = {events}, bytes = {event_bytes}, placement = 'in-aoi' }}
            positions = {{ rate = {positions}, bytes = {position_bytes} }}
            network = {{ uplink = '{}bit/s', burst_bytes = {burst}, keepalive = '{keepalive}', jitter = '{}ms' }}",
            (rate * 8.0).round(),
            pick(rng, &[0, 15]),
        );
        let expected = match (load > 1.0, is_server) {
            (false, _) => Status::Ok,
            (true, true) => Status::SaturatedServer,
            (true, false) => Status::SaturatedUplink,
        };
        assert_eq!(simulate(&text).status(), expected, "at a load of {load}:\n{text}");
        seen.push(expected);
    }
    for status in [Status::Ok, Status::SaturatedServer, Status::SaturatedUplink] {
        assert!(seen.iter().filter(|it| **it == status).count() > 50, "few cases are {status}");
    }
}
