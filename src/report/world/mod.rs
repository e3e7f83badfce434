//! Which points get a picture of their world.

mod picture;
mod still;

use std::cmp::Reverse;
use std::path::Path;

use serde::Serialize;

use self::picture::Picture;
use super::capacity::capacities;
use super::charts::{Layout, Series};
use super::draw::{Canvas, Titles};
use super::naming::name_of;
use crate::store::read_scene;

/// A moving world with fields takes most of a megabyte in the page.
const MOST_WORLDS: usize = 4;
pub(super) const CAPTION: &str = "True positions in the first run, the scheme's areas as its nodes see them, and some \
    of the measuring node's events: a circle is an event's area of effect, with a line to each peer that got it. Of a large \
    world, only the part around the measuring node is shown.";

#[derive(Serialize)]
pub(super) struct World {
    pub title: String,
    picture: Picture,
}

impl World {
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.picture.layers.iter().map(|layer| layer.label.as_str())
    }

    pub fn still(&self) -> Canvas {
        Titles { title: self.title.clone(), caption: CAPTION.into() }.around(self.picture.still())
    }
}

/// One for each series, the most telling first: of the size that a capacity search found, or else of its last `ok`
/// point that has both routes, if there is one.
pub(super) fn of(folder: &Path, layout: &Layout) -> Vec<World> {
    let found = capacities(layout.results).unwrap_or_default();
    let answers: Vec<usize> = found.iter().filter_map(|it| Some(it.best?.point.index)).collect();
    let world = |series: &Series| {
        let mut points: Vec<_> = series.points.iter().map(|(_, point)| *point).collect();
        let mixes_routes = |share: f64| share > 0.0 && share < 100.0;
        points.sort_by_key(|it| {
            (
                answers.contains(&it.point.index),
                it.status().kept_up(),
                it.number("via_server_pct").is_some_and(mixes_routes),
            )
        });
        points.iter().rev().find_map(|point| {
            let picture =
                Picture::of(&read_scene(folder, &layout.results.manifest, point.point.index).ok()?)?;
            Some(World { title: name_of(point), picture })
        })
    };
    let mut worlds: Vec<World> = layout.sweep.all().filter_map(world).take(2 * MOST_WORLDS).collect();
    worlds.sort_by_key(|world| Reverse(world.picture.kinds()));
    worlds.truncate(MOST_WORLDS);
    worlds
}
