//! The built-in schemes, and the parts that they share.

pub(crate) mod aop;
mod batch;
#[cfg(test)]
mod cone_tests;
mod cones;
mod directory;
mod screen;
#[cfg(test)]
mod tests;
pub(crate) mod tick;
pub(crate) mod vsm;
