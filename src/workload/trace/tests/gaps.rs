//! Peers that leave and come back.

use super::*;

/// `a` has a row at each of these seconds, and `b` at each of the first 400.
fn text(seconds: impl IntoIterator<Item = u32>) -> String {
    let rows = seconds.into_iter().map(|second| format!("{second},a,{second},0\n"));
    format!("t,id,x,y\n{}", String::from_iter(rows.chain((0..400).map(|it| format!("{it},b,0,{it}\n")))))
}

/// The seconds at which `a` comes and goes.
fn stays(text: &str, keys: &str) -> Vec<[u64; 2]> {
    let trace = read(text, keys);
    let stays = &trace.recordings.iter().find(|it| it.name == "a").unwrap().stays;
    let seconds = |time: Time| time.since_start().as_secs_f64() as u64;
    stays.iter().map(|stay| [stay.arrival(), stay.departure].map(seconds)).collect()
}

#[test]
fn a_peer_is_away_for_a_gap_that_is_long_for_its_track() {
    let broken = text((0..=10).chain(300..=320));
    assert_eq!(stays(&broken, ""), [[0, 10], [300, 320]]);
    assert_eq!(read(&broken, "").tracks(), 2);
    assert_eq!(stays(&text([0, 10, 20, 150, 160]), ""), [[0, 20], [150, 160]]);
    assert_eq!(stays(&text([0].into_iter().chain(300..=320)), ""), [[300, 320]]);

    assert_eq!(stays(&text((0..=10).chain(35..=40)), ""), [[0, 40]]);
    assert_eq!(stays(&text([0, 120, 240, 480, 600]), ""), [[0, 600]]);
    assert_eq!(stays(&broken, "longest_gap = 'off'"), [[0, 320]]);
    assert_eq!(stays(&broken, "longest_gap = '290s'"), [[0, 320]]);
    assert_eq!(stays(&text([0, 1, 5, 6]), "longest_gap = '3s'"), [[0, 1], [5, 6]]);
}

#[test]
fn a_run_that_starts_in_a_gap_waits_for_the_peer() {
    let broken = text((0..=10).chain(300..=320));
    assert_eq!(stays(&broken, "start = '295s'"), [[5, 25]]);
    assert_eq!(stays(&broken, "start = '4s'"), [[0, 6], [296, 316]]);
}

#[test]
fn a_long_leg_between_waypoints_is_walked() {
    let trace = read("0 0 0 1 1 0 2 2 0 3 3 0 4 4 0 900 800 0\n0 0 9 5 5 9", "format = 'bonnmotion'");
    assert_eq!((trace.recordings[0].stays.len(), paths(&trace)[0].1[5]), (1, (900_000, 80_000, 0)));
}
