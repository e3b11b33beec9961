//! The numerics of replicafit. Nothing here knows of Python.

pub mod control;
pub mod error;
pub mod linalg;
pub mod random;
pub mod simd;

pub use control::Control;
pub use error::{Error, Result};
