//! Each node draws only its own cell, from what it is told. Together they must come to the true diagram.

use std::collections::BTreeSet;
use std::io::Write;

use spade::{DelaunayTriangulation, Point2, Triangulation};

use super::trial::{Trial, Views, run};
use crate::geometry::Point;
use crate::ids::NodeId;

const WALKING: &str = "movement.model = 'waypoint'\nduration = '5s'";

/// The pairs of sites, both ways round, whose cells share more than a corner.
fn true_neighbours(sites: &BTreeSet<Point>) -> BTreeSet<(Point, Point)> {
    let vertices = sites.iter().map(|site| Point2::new(f64::from(site.x_cm()), f64::from(site.y_cm())));
    let graph = DelaunayTriangulation::<Point2<f64>>::bulk_load(vertices.collect()).unwrap();
    let site = |vertex: Point2<f64>| Point::from_cm(vertex.x as i32, vertex.y as i32);
    let borders = graph.directed_edges().filter(|edge| {
        let corners = edge.face().as_inner().zip(edge.rev().face().as_inner());
        corners.is_none_or(|(left, right)| left.circumcenter().distance_2(right.circumcenter()) > 1e-6)
    });
    borders.map(|edge| (site(edge.from().position()), site(edge.to().position()))).collect()
}

#[track_caller]
fn assert_exact(trial: &Trial, peers: usize) {
    let Trial { measured, seconds, .. } = trial;
    assert!(measured.deliveries.expected > 0);
    assert_eq!(
        (measured.deliveries.missed(), measured.deliveries.duplicates, measured.deliveries.unneeded),
        (0, 0, 0)
    );
    let views = seconds.last().unwrap();
    assert_eq!(views.len(), peers + 1);
    let sites = views.values().flat_map(|view| &view.enclosing).map(|pair| pair.0).collect();
    let truth = true_neighbours(&sites);
    for (node, view) in views {
        let drawn: BTreeSet<_> = view.enclosing.iter().copied().collect();
        let is_its_own = |pair: &&(Point, Point)| drawn.iter().any(|own| own.0 == pair.0);
        assert!(!drawn.is_empty(), "{node} has no cell");
        assert_eq!(drawn, truth.iter().filter(is_its_own).copied().collect(), "{node}");
    }
}

/// Peers that stand at these places, in metres, about the middle of the world.
#[track_caller]
fn assert_exact_at(places: impl Iterator<Item = (f64, f64)>) {
    let (mut trace, places) = (tempfile::NamedTempFile::new().unwrap(), places.collect::<Vec<_>>());
    for (id, (x, y)) in places.iter().enumerate() {
        writeln!(trace, "0,{id},{x},{y}\n60,{id},{x},{y}").unwrap();
    }
    let movement = format!("movement = {{ model = 'trace', trace.file = {:?} }}", trace.path());
    assert_exact(&run(&format!("duration = '2s'\nworld.size = 2000\n{movement}")), places.len());
}

#[test]
fn static_peers_find_the_delaunay_graph_and_get_each_update_once() {
    for (seed, peers, world) in [(1, 400, 5000), (2, 60, 5000), (3, 60, 1200), (4, 3, 300), (5, 2, 100)] {
        assert_exact(
            &run(&format!("seed = {seed}\npeers = {peers}\nworld.size = {world}\nduration = '2s'")),
            peers,
        );
    }
}

#[test]
fn a_grid_whose_peers_also_stand_on_the_virtual_ones_is_exact() {
    assert_exact_at((0..49).map(|at| (f64::from(at % 7) * 250.0, f64::from(at / 7) * 250.0)));
}

#[test]
fn lines_and_a_ring_are_exact() {
    assert_exact_at((0..30).map(|at| (f64::from(at) * 60.0, 0.0)));
    assert_exact_at((0..30).map(|at| (f64::from(at) * 50.0, f64::from(at) * 50.0)));
    let quadrant =
        [(0.0, 65.0), (16.0, 63.0), (25.0, 60.0), (33.0, 56.0), (39.0, 52.0), (52.0, 39.0), (60.0, 25.0)];
    let ring = quadrant.into_iter().flat_map(|(x, y)| [(x, y), (y, -x), (-x, -y), (-y, x)]);
    assert_exact_at(ring.map(|(x, y)| (x * 6.0, y * 6.0)));
}

#[test]
fn coincident_peers_are_exact() {
    assert_exact_at((0..12).map(|_| (0.0, 0.0)));
    assert_exact_at((0..36).map(|at| (f64::from(at % 4) * 280.0, f64::from(at % 3) * 330.0)));
}

fn is_in_one_piece(views: &Views) -> bool {
    let (mut reached, mut frontier) = (BTreeSet::from([NodeId::MEASURING]), vec![NodeId::MEASURING]);
    while let Some(peer) = frontier.pop() {
        let neighbours = views.get(&peer).into_iter().flat_map(|view| &view.neighbours);
        frontier.extend(neighbours.copied().filter(|&neighbour| reached.insert(neighbour)));
    }
    views.keys().all(|node| *node == NodeId::SERVER || reached.contains(node))
}

#[test]
fn walking_peers_know_their_neighbours() {
    let trial = run(&format!("peers = 400\n{WALKING}"));
    assert!(trial.consistency_pct() >= 99.5, "{}", trial.consistency_pct());
    assert!(trial.missed_pct() <= 0.5, "{}", trial.missed_pct());
    assert_eq!(trial.measured.deliveries.duplicates, 0);
}

#[test]
fn loss_does_not_split_the_overlay() {
    let trial = run(&format!("peers = 400\nnetwork.loss_pct = 5\n{WALKING}"));
    assert!(trial.consistency_pct() >= 98.0, "{}", trial.consistency_pct());
    assert!(trial.seconds.iter().all(is_in_one_piece));
}

#[test]
fn the_gaps_that_peers_leave_are_closed() {
    for (crash_pct, most_missed_pct) in [(0, 0.5), (100, 4.0)] {
        let churn = format!("churn = {{ mean_session = '20s', crash_pct = {crash_pct} }}");
        let trial = run(&format!("peers = 150\nworld.size = 3000\n{churn}\n{WALKING}"));
        assert!(trial.missed_pct() <= most_missed_pct, "{}", trial.missed_pct());
        assert!(trial.consistency_pct() >= 98.0, "{}", trial.consistency_pct());
    }
}

#[test]
fn a_peers_uplink_does_not_grow_with_the_world() {
    let bytes_per_second = |peers| {
        let world = "world.peers_per_km2 = 16\nwarmup = '4s'\nduration = '1s'\nmovement.model = 'waypoint'";
        let measured = run(&format!("peers = {peers}\n{world}")).measured;
        measured.links.uplink_bytes as f64 / measured.links.peer_seconds
    };
    let growth = bytes_per_second(1000) / bytes_per_second(250);
    assert!((0.8..=1.2).contains(&growth), "{growth}");
}
