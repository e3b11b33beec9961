//! The map from the functions' values at some nodes, and the physical parameters, to numbers that
//! can be measured. Training and prediction both go through it.

mod expression;
mod operations;
mod sparse;

pub use expression::Expression;
pub use sparse::Sparse;

use crate::error::require;
use crate::{Control, Result};
use ndarray::parallel::prelude::*;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

/// Fills `results[member, row]` from `variables[member, variable]`.
pub fn apply(
    map: &Expression,
    variables: ArrayView2<f64>,
    mut results: ArrayViewMut2<f64>,
    control: &Control,
) -> Result<()> {
    const LANES: usize = 8;
    require(
        variables.ncols() >= map.variables && results.dim() == (variables.nrows(), map.length),
        "the values do not match the measurement",
    )?;
    let batches = results.axis_chunks_iter_mut(Axis(0), LANES).into_par_iter();
    batches
        .zip(variables.axis_chunks_iter(Axis(0), LANES))
        .try_for_each(|(mut results, members)| {
            let mut at = vec![[1.0; LANES]; map.variables];
            for (lane, member) in members.rows().into_iter().enumerate() {
                (at.iter_mut().zip(member)).for_each(|(lanes, &value)| lanes[lane] = value);
            }
            let values = map.values(&at);
            for (lane, row) in results.rows_mut().into_iter().enumerate() {
                (row.into_iter().zip(&values)).for_each(|(result, lanes)| *result = lanes[lane]);
            }
            control.check()
        })
}
