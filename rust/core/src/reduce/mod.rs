//! Smaller ensembles from a table of (replicas, points). Nothing here knows what the points are.
//!
//! Work is split into pieces of fixed size and summed in a fixed order, so no result depends on
//! the number of threads.

mod components;
mod score;
mod smpdf;
mod standard;
mod subset;
mod synthesize;

pub use components::{Components, whitened};
pub use score::Objective;
pub use smpdf::smpdf;
pub use subset::compress;
pub use synthesize::synthesize;

use crate::Result;
use crate::error::require;

/// What the searches for a subset and for synthesized members are asked for.
#[derive(Clone, Copy)]
pub struct Search {
    pub size: usize,
    pub objective: Objective,
    /// Scales the number of steps, which never depends on the clock.
    pub effort: f64,
    pub seed: u64,
}

impl Search {
    fn check(&self, candidates: usize) -> Result<()> {
        let fits = (2..=candidates).contains(&self.size);
        require(
            fits,
            "the size must lie between 2 and the number of replicas",
        )?;
        let effort = (0.01..=1000.0).contains(&self.effort);
        require(effort, "the effort must lie between 0.01 and 1000")
    }
}
