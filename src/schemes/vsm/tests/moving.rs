//! Spheres that follow a crowd that walks.

use itertools::Itertools;

use super::crowds::{CROWD, assert_served};
use super::trial::{Trial, Views, busiest_aggregator, run};
use crate::testing::column;
use crate::{NodeId, Point};

/// The crowd walks 8 m a second, and no sphere has a radius over 60 m.
fn walk(spheres_move: bool, settings: &str) -> Trial {
    let walking = "movement.speed = 10\nmovement.hotspots.speed = 8";
    run(&format!("{CROWD}\n{walking}\nschemes.vsm.aggregators_move = {spheres_move}\n{settings}"))
}

fn handoffs(trial: &Trial) -> f64 {
    trial.measured.metrics.value("handoffs").unwrap()
}

fn centre(views: &Views, aggregator: NodeId) -> Option<Point> {
    Some(views.get(&aggregator)?.spheres.first()?.centre)
}

/// How far the sphere of an aggregator has come, second by second.
fn metres_moved(seconds: &[Views], aggregator: NodeId) -> f64 {
    let centres = seconds.iter().filter_map(|views| centre(views, aggregator));
    centres.tuple_windows().map(|(from, to)| from.distance(to).as_metres()).sum()
}

#[track_caller]
fn assert_follows(seconds: &[Views]) {
    let (aggregator, _) = busiest_aggregator(&seconds[0]);
    let pace = metres_moved(seconds, aggregator) / (seconds.len() - 1) as f64;
    assert!((6.0..10.0).contains(&pace), "{pace} m/s");
}

#[test]
fn spheres_that_move_keep_the_crowd_that_fixed_ones_hand_on() {
    let [fixed, moving] = [false, true].map(|moves| walk(moves, "duration = '12s'"));
    assert_served(&moving);
    assert_follows(&moving.seconds);
    assert_eq!(metres_moved(&fixed.seconds, busiest_aggregator(&fixed.seconds[0]).0), 0.0);
    assert!(moving.missed_pct() <= fixed.missed_pct(), "{}% missed", moving.missed_pct());
    assert!(handoffs(&moving) * 2.0 < handoffs(&fixed), "{} and {}", handoffs(&moving), handoffs(&fixed));

    // A look once a second misses only the hand-offs that follow each other closely, and those of the last second.
    let changes = |(before, after): (&Views, &Views)| {
        before.iter().filter(|(peer, view)| after[*peer].aggregator != view.aggregator).count()
    };
    let seen = fixed.seconds.iter().tuple_windows().map(changes).sum::<usize>() as f64;
    assert!((seen..seen * 1.5).contains(&handoffs(&fixed)), "{seen} seen, {} counted", handoffs(&fixed));
}

#[test]
fn spheres_that_share_a_crowd_keep_their_distance() {
    let trial = run("peers = 100\nwarmup = '7s'\nduration = '12s'\nworld.size = 3000
movement = { model = 'hotspots', speed = 20, hotspots = { share_pct = 70, radius = 200, speed = 10 } }
schemes.vsm.aggregators_move = true");
    let (first, last) = (&trial.seconds[0], trial.seconds.last().unwrap());
    let lasting: Vec<_> =
        first.keys().filter_map(|&node| centre(first, node).zip(centre(last, node))).collect();
    let (mut before, mut after) = (0.0, 0.0);
    for [one, other] in lasting.iter().array_combinations() {
        before += one.0.distance(other.0).as_metres();
        after += one.1.distance(other.1).as_metres();
    }
    assert!(lasting.len() > 1 && after > 0.8 * before, "{lasting:?}");
    assert_served(&trial);
}

#[test]
fn a_backup_takes_a_moving_sphere_over_and_moves_it_on() {
    let (gone, _) = busiest_aggregator(&walk(true, "duration = '1s'").seconds[0]);
    let crash = format!("{{ kind = 'crash', at = '7300ms', lasts = '6700ms', peers = [{}] }}", gone.index());
    let trial = walk(true, &format!("duration = '7s'\nfaults = [{crash}]"));
    let (first, later) = (&trial.seconds[0], &trial.seconds[3]);
    let is_heir = |node: &&NodeId| centre(first, **node).is_none() && centre(later, **node).is_some();
    let heir = *later.keys().find(is_heir).expect("the backup has the sphere");
    let moved = centre(first, gone).unwrap().distance(centre(later, heir).unwrap()).as_metres();
    // The crowd has come 24 m. Part of its way during the take-over is known to no one.
    assert!((12.0..32.0).contains(&moved), "{moved} m in 3 s");
    let pace = metres_moved(&trial.seconds[3..], heir) / 3.0;
    assert!((6.0..10.0).contains(&pace), "{pace} m/s");
    assert!(later.values().all(|view| view.aggregator != Some(gone)));
    assert!(trial.missed_pct() <= 15.0, "{}% missed", trial.missed_pct());
}

#[test]
fn spheres_move_on_without_the_gateway_and_the_next_one_adopts_them() {
    let trial = walk(true, "duration = '9s'\nfaults = [{ kind = 'restart', at = '8s', lasts = '5s' }]");
    assert_served(&trial);
    assert_follows(&trial.seconds);
}

#[test]
fn a_walking_crowd_comes_back_from_a_cut() {
    let trial =
        walk(true, "duration = '15s'\nfaults = [{ kind = 'cut', share_pct = 30, at = '9s', lasts = '4s' }]");
    assert!(column(&trial.measured, "back_to_normal_s") <= 8.0);
    assert_eq!(column(&trial.measured, "peers_never_back"), 0.0);
    assert_follows(&trial.seconds[11..]);
}
