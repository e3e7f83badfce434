//! Whole simulations for the tests of any module.

use crate::cli::schemes::built_in;
use crate::engine::sim;
use crate::experiment::{Experiment, Scenario, Source};
use crate::measure::Measurements;
use crate::random::Rng;
use crate::registry::Registry;

/// The first point of the experiment with this text.
pub fn scenario_with(registry: &Registry, text: &str) -> Scenario {
    let experiment = Experiment::load(Source { path: "test.toml".into(), text: text.into() }, &[], registry);
    experiment.unwrap_or_else(|error| panic!("{error}")).points.swap_remove(0).scenario
}

pub fn scenario(text: &str) -> Scenario {
    scenario_with(&built_in(), text)
}

/// The measurements of the first repeat, or why it failed.
pub fn try_simulate(scenario: &Scenario) -> Result<Measurements, String> {
    sim::simulate(scenario, 0, sim::Options::default())
        .map(|output| output.measurements)
        .map_err(|stopped| stopped.to_string())
}

pub fn simulate(text: &str) -> Measurements {
    try_simulate(&scenario(text)).unwrap_or_else(|reason| panic!("{reason}\n{text}"))
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len() as u64) as usize]
}

pub fn mean_ms(measurements: &Measurements) -> f64 {
    measurements.deliveries.all.delays().mean().expect("something was delivered").as_millis_f64()
}

/// What the column `note` would say.
pub fn notes(measurements: &Measurements) -> Vec<String> {
    measurements.assess().facts().map(crate::report::wording::fact).collect()
}

#[track_caller]
pub fn column(measurements: &Measurements, name: &str) -> f64 {
    measurements.value(name).unwrap_or_else(|| panic!("{name} was not measured"))
}

/// That a column is within 3% of its closed form.
#[track_caller]
pub fn assert_near(measurements: &Measurements, name: &str, wanted: f64) {
    let found = column(measurements, name);
    assert!((found / wanted - 1.0).abs() <= 0.03, "{name} is {found}, and should be {wanted}");
}

pub(crate) fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}
