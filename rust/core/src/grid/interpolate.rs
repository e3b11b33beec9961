//! LHAPDF's interpolators.
//!
//! Each is linear in the values, so each point's weights are found once and serve every member.

use super::Knots;
use crate::error::require;
use crate::simd::Wide;
use crate::{Control, Result, vectorized};
use ndarray::{ArrayView4, ArrayViewMut2, Axis};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

/// Points whose weights stay in the cache while the members pass by.
const POINTS_PER_PASS: usize = 512;
const MEMBERS_PER_TASK: usize = 128;

/// `logcubic` has both, `linear` neither.
#[derive(Clone, Copy)]
pub struct Interpolator {
    pub logarithmic: bool,
    pub cubic: bool,
}

impl Interpolator {
    fn coordinate(self, value: f64) -> f64 {
        if self.logarithmic { value.ln() } else { value }
    }
}

/// The interval of one axis that holds a point.
struct Cell<'a> {
    /// The knots, in the interpolator's coordinate.
    marks: &'a [f64],
    below: usize,
    fraction: f64,
}

impl<'a> Cell<'a> {
    /// On a knot that two subgrids share, the upper subgrid counts.
    fn find(knots: &[f64], marks: &'a [f64], value: f64, rule: Interpolator) -> Self {
        let below = knots.partition_point(|&knot| knot <= value);
        let below = below.clamp(1, knots.len() - 1) - 1;
        let fraction = (rule.coordinate(value) - marks[below]) / (marks[below + 1] - marks[below]);
        Self {
            marks,
            below,
            fraction,
        }
    }

    /// This interval's width over that of the one starting at `start`, if it is in the subgrid.
    fn width_over(&self, start: Option<usize>) -> Option<f64> {
        let width = |start: usize| Some(self.marks.get(start + 1)? - self.marks[start]);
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
    fn new(x: Cell, q: Cell, rule: Interpolator) -> Self {
        let linear = !rule.cubic || q.neighbours() == [None, None];
        // At an edge the run slides inwards, and the weight that wraps round is zero.
        let first = x
            .below
            .saturating_sub(1)
            .min(x.marks.len().saturating_sub(4));
        let weights = x.weights(linear);
        let row = |i: usize| (q.below + i).clamp(1, q.marks.len()) - 1;
        Self {
            starts: std::array::from_fn(|i| row(i) * x.marks.len() + first),
            along_x: std::array::from_fn(|i| weights[(first + i + 5 - x.below) % 4]),
            along_q: q.weights(linear),
        }
    }
}

/// The stencils of some points, which refer to a list of just the knots that they need.
struct Pass {
    stencils: Vec<Stencil>,
    used: Vec<usize>,
}

impl Pass {
    fn new(mut stencils: Vec<Stencil>, knots: usize) -> Self {
        // With under four x knots, the last run reaches past the end with weights of zero.
        let mut needed = vec![false; knots + 2];
        for &start in stencils.iter().flat_map(|stencil| &stencil.starts) {
            needed[start..start + 4].fill(true);
        }
        let mut used: Vec<_> = (0..knots + 2).filter(|&knot| needed[knot]).collect();
        for start in stencils.iter_mut().flat_map(|stencil| &mut stencil.starts) {
            *start = used.partition_point(|knot| knot < start);
        }
        for knot in &mut used {
            *knot = (*knot).min(knots - 1);
        }
        Self { stencils, used }
    }
}

/// A few members at the points of a pass, with one member in each lane.
struct Task<'a> {
    pass: &'a Pass,
    /// One function's values for each member, and the member's floor.
    members: &'a [(&'a [f64], f64)],
    rows: ArrayViewMut2<'a, f64>,
}

impl WithSimd for Task<'_> {
    type Output = ();

    fn with_simd<S: Simd>(mut self, simd: S) {
        vectorized!(simd, {
            let zero = Wide::<S, f64, 1>::zero(simd);
            let lanes = zero.lanes().len();
            let mut at_knots = vec![zero; self.pass.used.len()];
            let mut at_points = vec![zero; self.pass.stencils.len()];
            let groups = self.rows.axis_chunks_iter_mut(Axis(0), lanes);
            for (members, mut rows) in self.members.chunks(lanes).zip(groups) {
                let floors = Wide::gather(simd, members.iter().map(|&(_, floor)| floor));
                for (lane, (values, _)) in members.iter().enumerate().take(lanes) {
                    for (slot, &knot) in at_knots.iter_mut().zip(&self.pass.used) {
                        slot.lanes_mut()[lane] = values[knot];
                    }
                }
                for (value, stencil) in at_points.iter_mut().zip(&self.pass.stencils) {
                    let mut sum = zero;
                    for (&start, along_q) in stencil.starts.iter().zip(stencil.along_q) {
                        let mut run = zero;
                        for (knot, along_x) in
                            at_knots[start..start + 4].iter().zip(stencil.along_x)
                        {
                            run = knot.scale_add(along_x, run);
                        }
                        sum = run.scale_add(along_q, sum);
                    }
                    *value = sum.max(floors);
                }
                for (lane, mut row) in rows.outer_iter_mut().enumerate().take(lanes) {
                    let row = row.as_slice_mut().unwrap_or_default();
                    for (slot, value) in row.iter_mut().zip(&at_points) {
                        *slot = value.lanes()[lane];
                    }
                }
            }
        });
    }
}

/// Fills `result`, (members, points), with one function at the points (x, Q2).
///
/// `values` is (members, functions, Q, x). Each member is clipped at its floor. A point outside
/// the knots is refused.
pub fn interpolate(
    (knots, rule): (&Knots, Interpolator),
    values: ArrayView4<f64>,
    function: usize,
    [x, q2]: [&[f64]; 2],
    floors: &[f64],
    mut result: ArrayViewMut2<f64>,
    control: &Control,
) -> Result<()> {
    let (count, functions, q_count, x_count) = values.dim();
    let fits = (q_count, x_count) == (knots.q.len(), knots.x.len())
        && function < functions
        && [(count, x.len()), (floors.len(), q2.len())] == [result.dim(); 2]
        && values.is_standard_layout()
        && result.is_standard_layout();
    require(fits, "the values do not match the knots and the points")?;
    let tables = values.to_slice().unwrap_or_default().chunks(knots.count());
    let tables = tables.skip(function).step_by(functions);
    let members: Vec<_> = tables.zip(floors.iter().copied()).collect();

    let q2_knots = knots.q2();
    for (points, axis) in [(x, &knots.x), (q2, &q2_knots)] {
        let range = axis[0]..=axis[axis.len() - 1];
        let inside = points.iter().all(|point| range.contains(point));
        require(inside, "a point lies outside the grid")?;
    }
    let [x_marks, q2_marks]: [Vec<_>; 2] =
        [&knots.x, &q2_knots].map(|axis| axis.iter().map(|&knot| rule.coordinate(knot)).collect());
    let stencil = |point: usize| {
        let along_x = Cell::find(&knots.x, &x_marks, x[point], rule);
        let along_q = Cell::find(&q2_knots, &q2_marks, q2[point], rule);
        Stencil::new(along_x, along_q, rule)
    };

    let passes = result.axis_chunks_iter_mut(Axis(1), POINTS_PER_PASS);
    (passes.into_par_iter().enumerate()).try_for_each(|(number, mut columns)| {
        let points = (number * POINTS_PER_PASS..).take(columns.ncols());
        let pass = &Pass::new(points.map(stencil).collect(), knots.count());
        let tasks = columns.axis_chunks_iter_mut(Axis(0), MEMBERS_PER_TASK);
        let tasks = tasks
            .into_par_iter()
            .zip(members.par_chunks(MEMBERS_PER_TASK));
        tasks.try_for_each(|(mut rows, members)| {
            let rows = rows.view_mut();
            pulp::Arch::new().dispatch(Task {
                pass,
                members,
                rows,
            });
            control.check()
        })
    })
}
