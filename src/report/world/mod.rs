//! Which points get a picture of their world.

mod picture;
mod still;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use serde::Serialize;

use self::picture::Picture;
use super::charts::{Layout, Series};
use super::draw::{Canvas, Titles};
use super::naming::name_of;
use super::results::Summary;
use crate::store::read_scene;

/// Unless there are more schemes. A moving world with fields takes most of a megabyte in the page.
const MOST_WORLDS: usize = 4;
pub(super) const CAPTION: &str = "True positions in the first run, the scheme's areas as its nodes see them, and some \
    of one watched peer's events: a circle is an event's area of effect, with a line to each peer that got it. Of a large \
    world, only the part around the watched peer is shown.";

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

/// One for each scheme, and then for further series, the most telling first: of the size that a capacity search found, or else of its last `ok`
/// point that has both routes, if there is one.
pub(super) fn of(folder: &Path, layout: &Layout) -> Vec<World> {
    let answers: Vec<usize> =
        layout.capacities.iter().flatten().filter_map(|it| Some(it.best?.point.index)).collect();
    let world = |series: &Series| {
        let merit =
            |it: &&Summary| (answers.contains(&it.point.index), it.status().kept_up(), it.mixes_routes());
        series.summaries().sorted_by_key(merit).rev().find_map(|point| {
            let picture =
                Picture::of(&read_scene(folder, &layout.results.manifest, point.point.index).ok()?)?;
            Some(World { title: name_of(point), picture })
        })
    };
    let mut schemes = BTreeSet::new();
    let is_new_scheme = |series: &&Series| schemes.insert(series.points[0].1.field("scheme").to_string());
    let (firsts, others): (Vec<&Series>, Vec<&Series>) = layout.sweep.all().partition(is_new_scheme);
    // The more kinds of thing a picture shows, the more it tells.
    let most_telling_first = |world: &World| Reverse(world.picture.layers.len());
    let mut worlds: Vec<World> = firsts.into_iter().filter_map(world).collect();
    let room = MOST_WORLDS.saturating_sub(worlds.len());
    let further = others.into_iter().filter_map(world).take(2 * room);
    worlds.extend(further.sorted_by_key(most_telling_first).take(room));
    worlds.sort_by_key(most_telling_first);
    worlds
}
