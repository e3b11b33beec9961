//! The numerics of replicafit. Nothing here knows of Python.

pub mod blocked;
pub mod control;
pub mod data;
pub mod error;
pub mod gauss_newton;
pub mod genetic;
pub mod grid;
pub mod linalg;
pub mod measurement;
pub mod network;
pub mod random;
pub mod reduce;
pub mod simd;
pub mod table;
#[cfg(test)]
mod toy;

pub use control::Control;
pub use error::{Error, Result};
