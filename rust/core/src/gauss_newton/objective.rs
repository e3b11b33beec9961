//! What the minimiser needs of a prediction.

use crate::data::Metric;
use crate::simd::{Real, Tile};
use pulp::Simd;
use std::ops::Range;

/// Residuals as a function of weights. Vectors over the data are in the metric's order and units.
pub trait LeastSquares<S: Simd, T: Real>: Send + Sync {
    /// One replica's buffers, and its latest linearisation.
    type State;

    fn metric(&self) -> &Metric<S, T>;

    fn weights(&self) -> usize;

    /// `offsets` add to the networks' outputs before their links, by variable. None means zeros.
    fn state(&self, offsets: &[f64]) -> Self::State;

    /// Sets `residual` to the prediction less `target`.
    fn residual(
        &self,
        weights: &[f64],
        target: &[Tile<S, T>],
        residual: &mut [Tile<S, T>],
        state: &mut Self::State,
    );

    fn linearise(&self, weights: &[f64], state: &mut Self::State);

    /// Sets `gradient` to the Jacobian times a vector over the data.
    fn pull_back(&self, state: &mut Self::State, vector: &[Tile<S, T>], gradient: &mut [f64]);

    /// Fills in the Jacobian as [weight][tile], for these tiles.
    fn jacobian(&self, state: &Self::State, tiles: Range<usize>, rows: &mut [Tile<S, T>]);
}
