//! The product as users meet it, through its binary. One test binary links faster than many.

mod support;
mod sweeps;
