//! The built-in schemes.

pub(crate) mod aop;
pub(crate) mod vsm;
