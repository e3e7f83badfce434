//! The overlay and the aggregators, in whole simulations.

mod crowds;
mod moving;
mod overlay;
mod trial;

use super::Vsm;
use crate::cli::check_conformance;

#[test]
fn it_conforms_with_and_without_buckets() {
    check_conformance::<Vsm>(&[]).unwrap();
    check_conformance::<Vsm>(&["schemes.vsm.bucket=0s", "schemes.vsm.virtual_grid=1", "duration=1s"])
        .unwrap();
}
