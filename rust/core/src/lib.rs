//! The numerics of replicafit. Nothing here knows of Python.

pub mod control;
pub mod error;
pub mod grid;
pub mod linalg;
pub mod random;
pub mod reduce;
pub mod simd;

pub use control::Control;
pub use error::{Error, Result};
