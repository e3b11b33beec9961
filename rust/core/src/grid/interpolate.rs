//! LHAPDF's `logcubic` interpolation.
//!
//! It is linear in the values, so each point's weights are found once and serve every member.

use super::Knots;
use crate::error::require;
use crate::{Control, Result};
use ndarray::{Array2, ArrayView4, Axis};
use rayon::prelude::*;

/// Points whose weights stay in the second-level cache while the members pass by.
const POINTS_PER_PASS: usize = 4096;
const MEMBERS_PER_TASK: usize = 16;

/// The interval of one axis that holds a point.
struct Cell<'a> {
    logs: &'a [f64],
    below: usize,
    fraction: f64,
}

impl<'a> Cell<'a> {
    /// On a knot that two subgrids share, the upper subgrid counts.
    fn find(knots: &[f64], logs: &'a [f64], value: f64) -> Self {
        let below = knots.partition_point(|&knot| knot <= value);
        let below = below.clamp(1, knots.len() - 1) - 1;
        let fraction = (value.ln() - logs[below]) / (logs[below + 1] - logs[below]);
        Self {
            logs,
            below,
            fraction,
        }
    }

    /// This interval's width over that of the one starting at `start`, if it is in the subgrid.
    fn width_over(&self, start: Option<usize>) -> Option<f64> {
        let width = |start: usize| Some(self.logs.get(start + 1)? - self.logs[start]);
        let other = width(start?).filter(|&other| other > 0.0)?;
        Some(width(self.below)? / other)
    }

    fn neighbours(&self) -> [Option<f64>; 2] {
        [self.below.checked_sub(1), Some(self.below + 1)].map(|start| self.width_over(start))
    }

    /// The weights of the knots `below - 1` to `below + 2`.
    fn weights(&self, linear: bool) -> [f64; 4] {
        let t = self.fraction;
        if linear {
            return [0.0, 1.0 - t, t, 0.0];
        }
        let chord = [0.0, -1.0, 1.0, 0.0];
        let [before, after] = self.neighbours();
        let low_slope = before.map_or(chord, |r| [-0.5 * r, 0.5 * (r - 1.0), 0.5, 0.0]);
        let high_slope = after.map_or(chord, |r| [0.0, -0.5, 0.5 * (1.0 - r), 0.5 * r]);
        let rise = t * t * (3.0 - 2.0 * t);
        let ends = [0.0, 1.0 - rise, rise, 0.0];
        std::array::from_fn(|i| {
            ends[i] + t * (1.0 - t) * ((1.0 - t) * low_slope[i] - t * high_slope[i])
        })
    }
}

/// Four runs of four values along x, and their weights.
struct Stencil {
    starts: [usize; 4],
    along_x: [f64; 4],
    along_q: [f64; 4],
}

impl Stencil {
    fn new(x: Cell, q: Cell) -> Self {
        let linear = q.neighbours() == [None, None];
        // At an edge the run slides inwards, and the weight that wraps round is zero.
        let first = x.below.saturating_sub(1).min(x.logs.len() - 4);
        let weights = x.weights(linear);
        let row = |i: usize| (q.below + i).clamp(1, q.logs.len()) - 1;
        Self {
            starts: std::array::from_fn(|i| row(i) * x.logs.len() + first),
            along_x: std::array::from_fn(|i| weights[(first + i + 5 - x.below) % 4]),
            along_q: q.weights(linear),
        }
    }

    #[inline(always)]
    fn apply(&self, values: &[f64]) -> f64 {
        let mut run = [0.0; 4];
        for (&start, weight) in self.starts.iter().zip(self.along_q) {
            for (sum, value) in run.iter_mut().zip(&values[start..start + 4]) {
                *sum += weight * value;
            }
        }
        let [a, b, c, d] = std::array::from_fn(|i| run[i] * self.along_x[i]);
        (a + c) + (b + d)
    }
}

/// One function of every member at the points (x, Q2), as (members, points).
///
/// `values` is (members, functions, Q, x). Each member is clipped at its floor. A point outside
/// the knots is refused.
pub fn interpolate(
    knots: &Knots,
    values: ArrayView4<f64>,
    function: usize,
    [x, q2]: [&[f64]; 2],
    floors: &[f64],
    control: &Control,
) -> Result<Array2<f64>> {
    let (members, functions, q_count, x_count) = values.dim();
    let fits = (q_count, x_count) == (knots.q.len(), knots.x.len()) && function < functions;
    let values = values
        .to_slice()
        .filter(|_| fits && x.len() == q2.len() && floors.len() == members);
    require(values.is_some(), "the values do not match the knots")?;
    let values = values.unwrap_or_default();
    let q2_knots = knots.q2();
    for (points, axis) in [(x, &knots.x), (q2, &q2_knots)] {
        let range = axis[0]..=axis[axis.len() - 1];
        let inside = points.iter().all(|point| range.contains(point));
        require(inside, "a point lies outside the grid")?;
    }
    let [x_logs, q2_logs] =
        [&knots.x, &q2_knots].map(|axis| axis.iter().map(|knot| knot.ln()).collect::<Vec<_>>());

    let mut result = Array2::zeros((members, x.len()));
    let mut tasks: Vec<_> = result
        .axis_chunks_iter_mut(Axis(1), POINTS_PER_PASS)
        .collect();
    let passes = tasks.par_iter_mut().enumerate();
    passes.try_for_each(|(pass, columns)| {
        let stencils: Vec<_> = (pass * POINTS_PER_PASS..)
            .take(columns.ncols())
            .map(|i| {
                Stencil::new(
                    Cell::find(&knots.x, &x_logs, x[i]),
                    Cell::find(&q2_knots, &q2_logs, q2[i]),
                )
            })
            .collect();
        let rows: Vec<_> = columns.outer_iter_mut().collect();
        let rows = rows.into_par_iter().with_min_len(MEMBERS_PER_TASK);
        rows.enumerate().try_for_each(|(member, mut row)| {
            let table = &values[(member * functions + function) * knots.count()..][..knots.count()];
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    let row = row.as_slice_mut().unwrap_or_default();
                    for (value, stencil) in row.iter_mut().zip(&stencils) {
                        *value = stencil.apply(table).max(floors[member]);
                    }
                },
            );
            control.check()
        })
    })?;
    Ok(result)
}
