//! The product as users meet it, through its binary. One test binary links faster than many.

mod experiment_files;
mod golden;
mod layers;
mod own_schemes;
mod report_fixture;
mod report_readers;
mod reports;
mod support;
mod sweeps;
mod worlds;
