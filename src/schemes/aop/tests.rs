//! Algorithms 1 and 2, alone and in whole simulations.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::message::MemberList;
use super::peer::{Peer, Route};
use super::*;
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::measure::Status;
use crate::protocol::{Action, Constants, Endpoint, NodeRuntime, Observation, Port, PositionReport, Update};
use crate::protocol::{Arrival, Datagram};
use crate::random::Seed;
use crate::schemes::directory::{Directory, Member, Search};
use crate::testing::{mean_ms, simulate};
use crate::units::{Bandwidth, Length, Span, Speed, Time};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2009), failure_persistence: None, ..Config::default() }
}

fn metres(metres: u32) -> Length {
    Length::from_cm(metres * 100)
}

fn setup(index: usize, budget: u64, aoi_radius: Length, constants: &Constants) -> Setup {
    let uplink = Bandwidth::from_bits_per_second((budget + 2) * 62 * 8 * 4);
    Setup { id: NodeId::from_index(index), uplink, aoi_radius, constants: constants.clone() }
}

/// Spots on a coarse lattice that reaches the world's edges, so that ties and coincident peers are common.
fn lattice_spot() -> impl Strategy<Value = Point> {
    (0..=10, 0..=10).prop_map(|(x, y)| Point::from_cm(x * 10_000, y * 10_000))
}

fn small_world() -> Constants {
    Constants { world_size: metres(1000), peers: 30, ..Constants::of_the_paper() }
}

#[test]
fn the_papers_uplink_has_room_for_14_members() {
    let budget = |uplink: &str| Constants::of_the_paper().spare_event_copies(uplink.parse().unwrap());
    assert_eq!(["32kbit/s", "6kbit/s", "5.9kbit/s", "1kbit/s"].map(budget), [14, 1, 0, 0]);
}

#[test]
fn algorithm_2_tells_its_three_cases_apart_to_the_centimetre() {
    let setup = setup(1, 14, metres(200), &Constants::of_the_paper());
    let mut peer = Peer::new(Aop::default().rules(&setup), &setup);
    let route = |peer: &Peer, cm| peer.route(Time::START, Circle::new(Point::from_cm(cm, 0), metres(100)));
    assert_eq!(route(&peer, 0), Route::ViaServer, "before any list");
    let member = Member::new(
        NodeId::from_index(2),
        metres(200),
        PositionReport::new(Point::from_cm(50_000, 0), Time::START),
    );
    peer.adopt(MemberList {
        version: 1,
        area: Circle::new(Point::default(), metres(500)),
        as_of: Time::START,
        members: vec![member],
    });
    assert_eq!(
        [20_000, 20_001, 60_000, 60_001].map(|cm| route(&peer, cm)),
        [Route::Direct, Route::Both, Route::Both, Route::ViaServer]
    );
}

/// Hosts on a network where the test decides what arrives when.
struct Bench {
    hosts: Vec<NodeRuntime<Aop>>,
    wires: Wires,
    now: Time,
}

#[derive(Default)]
struct Wires {
    caller: usize,
    under_way: VecDeque<(usize, NodeId, Vec<u8>)>,
    delivered: Vec<(EventId, usize)>,
}

impl Port for Wires {
    fn transmit(&mut self, Datagram { to, frame, .. }: Datagram<'_>) -> Time {
        self.under_way.push_back((self.caller, to, frame.into()));
        // So late that nothing is ever repeated.
        Time::START + Span::from_secs(1000)
    }

    fn observe(&mut self, observation: Observation) {
        if let Observation::Delivered(delivery) = observation {
            self.delivered.push((delivery.event, self.caller));
        }
    }
    fn charge(&mut self, _: Span) {}
    fn backlog(&self) -> Span {
        Span::ZERO
    }
    fn processor_backlog(&self) -> Span {
        Span::ZERO
    }
    fn bytes_sent(&self) -> u64 {
        0
    }
}

impl Bench {
    fn new(constants: &Constants, budget: u64, radii: &[Length]) -> Self {
        let radii = [Length::ZERO].into_iter().chain(radii.iter().copied()).enumerate();
        let hosts = radii.map(|(index, radius)| {
            NodeRuntime::of(&Aop::default(), &setup(index, budget, radius, constants), Seed::of_run(1, 0))
        });
        Self { hosts: hosts.collect(), wires: Wires::default(), now: Time::START }
    }

    fn act(&mut self, node: usize, action: Action) {
        self.wires.caller = node;
        self.hosts[node].act(self.now, action, &mut self.wires).unwrap();
    }

    fn report(&mut self, node: usize, position: Point) {
        self.act(node, Action::Move(PositionReport::new(position, self.now)));
    }

    fn publish(&mut self, node: usize, round: u32, effect: Circle) -> EventId {
        let id = EventId { source: NodeId::from_index(node), round };
        self.act(node, Action::Publish(Update::new(id, effect)));
        id
    }

    fn refresh(&mut self) {
        self.now += Span::from_secs(1);
        self.wires.caller = 0;
        self.hosts[0].wake(self.now, &mut self.wires).unwrap();
    }

    fn flush(&mut self) {
        while let Some((from, to, frame)) = self.wires.under_way.pop_front() {
            self.wires.caller = to.index();
            self.hosts[to.index()]
                .receive(
                    self.now,
                    Arrival {
                        from: NodeId::from_index(from),
                        frame: &frame,
                        wire_bytes: 62,
                        lateness: Span::ZERO,
                        was_relayed: false,
                    },
                    &mut self.wires,
                )
                .unwrap();
        }
    }

    fn receivers(&self, event: EventId) -> Vec<usize> {
        let mut receivers: Vec<usize> =
            self.wires.delivered.iter().filter(|it| it.0 == event).map(|it| it.1).collect();
        receivers.sort_unstable();
        receivers
    }

    /// Peers that have reported these positions and got their lists.
    fn settled(constants: &Constants, budget: u64, peers: &[(Point, Length)]) -> Self {
        let mut bench = Self::new(constants, budget, &peers.iter().map(|peer| peer.1).collect::<Vec<_>>());
        for (node, peer) in (1..).zip(peers) {
            bench.report(node, peer.0);
        }
        bench.flush();
        bench.refresh();
        bench.flush();
        bench
    }
}

fn interested(peers: &[(Point, Length)], sender: usize, effect: Circle) -> Vec<usize> {
    let wants = |(spot, radius): &(Point, Length)| {
        spot.distance_squared(effect.centre) <= (*radius + effect.radius).squared()
    };
    (1..).zip(peers).filter(|(node, peer)| *node != sender && wants(peer)).map(|(node, _)| node).collect()
}

#[test]
fn both_special_situations_get_one_copy() {
    let at = |x: i32| (Point::from_cm(x * 100, 0), metres(200));
    // Peer 1's AoP reaches to peer 2 at 500 m. Peer 3 is just outside it.
    let mut bench = Bench::settled(&small_world(), 1, &[at(0), at(500), at(510)]);
    let inside_near_the_rim = bench.publish(1, 0, Circle::new(at(300).0, metres(100)));
    let wholly_outside = bench.publish(1, 1, Circle::new(at(700).0, metres(100)));
    bench.flush();
    assert_eq!([bench.receivers(inside_near_the_rim), bench.receivers(wholly_outside)], [[2, 3], [2, 3]]);
}

fn lattice_peers() -> impl Strategy<Value = Vec<(Point, Length)>> {
    prop::collection::vec((lattice_spot(), (0..=2u32).prop_map(|size| metres(size * 100))), 2..30)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn algorithm_1_agrees_with_sorting_all_peers(peers in lattice_peers(), budget in 0..32usize, guess in 0..2000u32) {
        let mut directory = Directory::new(&small_world());
        for (index, (spot, radius)) in (1..).zip(&peers) {
            directory.insert(Member::new(NodeId::from_index(index), *radius, PositionReport::new(*spot, Time::START)));
        }
        let centre = peers[0].0;
        let mut sorted: Vec<(u64, usize)> = (2..).zip(&peers[1..]).map(|(index, peer)| (peer.0.distance_squared(centre), index)).collect();
        sorted.sort_unstable();
        let mut kept = budget.min(sorted.len());
        while kept > 0 && sorted.get(kept).is_some_and(|left_out| left_out.0 == sorted[kept - 1].0) {
            kept -= 1;
        }
        let mut expected: Vec<usize> = sorted[..kept].iter().map(|peer| peer.1).collect();
        expected.sort_unstable();

        let mut search = |limit, search| directory.nearest(NodeId::MEASURING, centre, budget, metres(guess), limit, search);
        for limit in [None, Some(metres(guess / 100 * 100))] {
            prop_assert!(search(limit, Search::Sort) == search(limit, Search::Grid));
        }
        let (area, members) = search(None, Search::Grid);
        prop_assert_eq!(members.iter().map(|member| member.id.index()).collect::<Vec<_>>(), expected);
        prop_assert_eq!(u64::from(area.radius.as_cm()), sorted[..kept].last().map_or(0, |farthest| farthest.0.isqrt()));
    }

    #[test]
    fn every_interested_peer_gets_one_copy(peers in lattice_peers(), budget in 0..32u64, spots in prop::collection::vec(lattice_spot(), 10)) {
        let mut bench = Bench::settled(&small_world(), budget, &peers);
        for (round, spot) in (0..).zip(spots) {
            let (sender, effect) = (round as usize % peers.len() + 1, Circle::new(spot, metres(100)));
            let event = bench.publish(sender, round, effect);
            bench.flush();
            prop_assert_eq!(bench.receivers(event), interested(&peers, sender, effect));
        }
    }

    /// Peer 2 leaves, which lets others into the lists. Events cross the new lists on their way, in either direction.
    #[test]
    fn one_copy_also_while_a_new_list_is_under_way(peers in lattice_peers(), budget in 1..8u64, spot in lattice_spot(), list_first: bool) {
        let mut bench = Bench::settled(&small_world(), budget, &peers);
        bench.act(2, Action::Leave);
        bench.flush();
        let effect = Circle::new(spot, metres(100));
        if list_first {
            bench.refresh();
        }
        let event = bench.publish(1, 0, effect);
        if !list_first {
            bench.refresh();
        }
        bench.flush();
        let staying = |nodes: Vec<usize>| nodes.into_iter().filter(|node| *node != 2).collect::<Vec<_>>();
        prop_assert_eq!(staying(bench.receivers(event)), staying(interested(&peers, 1, effect)));
    }
}

#[test]
fn a_peer_that_walks_into_the_core_of_an_old_list_is_not_missed() {
    let constants = Constants { top_speed: Speed::from_metres_per_second(10.0), ..small_world() };
    let at = |x: i32| Point::from_cm(x * 100, 0);
    let mut bench = Bench::settled(
        &constants,
        1,
        &[(at(400), metres(200)), (at(0), metres(200)), (at(801), metres(200))],
    );
    bench.now += Span::from_millis(900);
    bench.report(3, at(792));
    bench.flush();
    let event = bench.publish(1, 0, Circle::new(at(495), metres(100)));
    bench.flush();
    assert_eq!(bench.receivers(event), [3]);
}

proptest! {
    #![proptest_config(seeded(25))]

    #[test]
    fn static_worlds_of_any_shape_are_served_exactly_and_alike(
        (peers, size, aoi, spread, aoe) in (2..60, 1..3000, 1..600, 0..=100, 0..300),
        (rate, in_aop, delay, jitter_pct) in (1..8, 0..=100, 0..120, 0..=100),
        placement in prop::sample::select(vec!["by-aop", "in-aoi", "anywhere"]),
        seed: u32,
    ) {
        let jitter = delay * jitter_pct / 100;
        let runs = ["aop", "server", "p2p"].map(|scheme| {
            // Only p2p can outrun an uplink that gives the others a budget of a few members.
            let bytes = if scheme == "p2p" { 100_000_000 } else { 1500 };
            simulate(&format!(
                "scheme = '{scheme}'\npeers = {peers}\nseed = {seed}\nduration = '2s'
                 world = {{ size = {size}, aoi_radius = {aoi}, aoi_spread_pct = {spread} }}
                 events = {{ rate = {rate}, aoe_radius = {aoe}, in_aop_pct = {in_aop}, placement = '{placement}' }}
                 network = {{ delay = '{delay}ms', jitter = '{jitter}ms', uplink = '16kbit/s', burst_bytes = {bytes} }}"
            ))
        });
        for run in &runs {
            prop_assert_eq!((run.deliveries.missed(), run.deliveries.duplicates, run.deliveries.unneeded), (0, 0, 0));
            prop_assert_eq!((run.deliveries.events, run.deliveries.expected), (peers as u64 * rate as u64 * 2, runs[0].deliveries.expected));
        }
        prop_assert_eq!((runs[1].deliveries.all.direct.count(), runs[2].deliveries.all.via_server.count()), (0, 0));
    }
}

#[test]
fn delay_is_one_hop_inside_the_aop_and_two_outside() {
    for inside_pct in [0.0, 40.0, 100.0] {
        let run = simulate(&format!("peers = 100\nnetwork.delay = '35ms'\nevents.in_aop_pct = {inside_pct}"));
        let via_server = run.deliveries.all.via_server.count() as f64 / run.deliveries.all.count() as f64;
        assert!((via_server - (1.0 - inside_pct / 100.0)).abs() < 0.05, "{via_server} at {inside_pct}%");
        assert!((mean_ms(&run) - 35.0 * (1.0 + via_server)).abs() < 1e-3);
    }
}

#[test]
fn recipients_and_server_load_follow_from_geometry() {
    let run = simulate("scheme = 'server'\npeers = 300\nevents.placement = 'anywhere'");
    // The chance that two uniform points of a unit square are within r of each other.
    let r: f64 = 300.0 / 5000.0;
    let recipients = 299.0 * (std::f64::consts::PI * r * r - 8.0 / 3.0 * r.powi(3) + r.powi(4) / 2.0);
    assert!((run.deliveries.expected as f64 / run.deliveries.events as f64 / recipients - 1.0).abs() < 0.03);
    let reports = 300 * 4 * 10;
    assert!(
        run.load.server_datagrams.abs_diff(reports + run.deliveries.events + run.deliveries.expected) < 100,
        "only the window's edges differ"
    );
}

#[test]
fn the_server_saturates_where_its_offered_load_passes_one() {
    for (cost_us, status) in [(500, Status::Ok), (900, Status::SaturatedServer)] {
        let run =
            simulate(&format!("scheme = 'server'\npeers = 100\nserver.cost_per_datagram = '{cost_us}us'"));
        let load = run.load.server_datagrams as f64 / 10.0 * f64::from(cost_us) * 1e-6;
        assert_eq!((run.status(), load > 1.0), (status, status.is_saturated()));
        assert!((run.load.server_busy.as_secs_f64() / 10.0 - load.min(1.0)).abs() < 0.01);
    }
}

#[test]
fn keepalives_fill_only_the_uplinks_of_a_full_mesh() {
    let run = |scheme| simulate(&format!("scheme = '{scheme}'\npeers = 60\nnetwork.keepalive = '400ms'"));
    // 59 links take 37.8 kbit/s, and 14 take 9.
    let (mesh, aop) = (run("p2p"), run("aop"));
    assert_eq!((mesh.status(), aop.status()), (Status::SaturatedUplink, Status::Ok));
    assert!((mesh.links.uplink_max_kbps - 32.0).abs() < 0.3);
    let without = simulate("peers = 60");
    assert_eq!(aop.links.uplink_bytes - without.links.uplink_bytes, 60 * 14 * 25 * 32);
}

#[test]
fn long_but_steady_waits_are_not_saturation() {
    let run = simulate(
        "scheme = 'server'\npeers = 2\nworld.size = 100\nevents.rate = 0.5\npositions.rate = 0.5\nserver.cost_per_datagram = '150ms'\nwarmup = '6s'\nduration = '30s'",
    );
    assert!(mean_ms(&run) >= 340.0);
    assert_eq!(run.status(), Status::Ok);
}
