//! The built-in schemes.

pub(crate) mod aop;
