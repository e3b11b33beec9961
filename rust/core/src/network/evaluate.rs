//! Many members of one network at many points, in double precision.

use super::Network;
use crate::error::require;
use crate::simd::Wide;
use crate::{Control, Result, vectorized};
use ndarray::parallel::prelude::*;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use pulp::{Arch, Simd, WithSimd};

/// Parts of feature space that hold no data. Each has a unit that is zero outside it, so that no
/// measurement constrains its weight, and that grows within it.
pub struct Frontier {
    /// (planes, features + 2): the distance past a plane is `d = row . (features, 1)`. The last
    /// entry is a bend, which makes that `d (1 - bend d)` and so ends the part at a second plane.
    pub planes: Array2<f64>,
}

impl Frontier {
    /// Each plane that a point of the tile lies beyond, with its unit's value.
    #[inline(always)]
    fn units<S: Simd, const N: usize>(
        &self,
        features: &[Wide<S, f64, N>],
        units: &mut Vec<(usize, Wide<S, f64, N>)>,
    ) {
        let Some(planes) = self.planes.as_slice() else {
            return;
        };
        for (index, plane) in planes.chunks(features.len() + 2).enumerate() {
            let past = super::weighted_sum(&plane[..=features.len()], features);
            let past = past - past * past.constant(plane[features.len() + 1]) * past;
            let past = past.max(past.constant(0.0));
            if past.sum() > 0.0 {
                units.push((index, past * past / (past + past.constant(1.0))));
            }
        }
    }
}

struct Patch<'a> {
    network: &'a Network,
    frontier: &'a Frontier,
    members: &'a [f64],
    features: ArrayView2<'a, f64>,
    factors: &'a [f64],
    values: ArrayViewMut2<'a, f64>,
}

impl WithSimd for Patch<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        if self.factors.len() <= Wide::<S, f64, 1>::LANES {
            self.fill::<S, 1>(simd);
        } else {
            self.fill::<S, 4>(simd);
        }
    }
}

impl Patch<'_> {
    fn fill<S: Simd, const N: usize>(mut self, simd: S) {
        vectorized!(simd, {
            let (network, lanes) = (self.network, Wide::<S, f64, N>::LANES);
            let mut nodes = vec![Wide::<S, f64, N>::zero(simd); network.nodes()];
            let mut features = Vec::new();
            let mut units = Vec::new();
            let mut unit_ranges = Vec::new();
            for points in self.features.axis_chunks_iter(Axis(0), lanes) {
                let (first_feature, first_unit) = (features.len(), units.len());
                for column in points.columns() {
                    features.push(Wide::<S, f64, N>::gather(simd, column.iter().copied()));
                }
                self.frontier.units(&features[first_feature..], &mut units);
                unit_ranges.push(first_unit..units.len());
            }
            let factors = Wide::<S, f64, N>::pack(simd, self.factors);
            let members = self
                .members
                .chunks(network.parameters() + self.frontier.planes.nrows());
            for (member, row) in members.zip(self.values.rows_mut()) {
                let (weights, frontier_weights) = member.split_at(network.parameters());
                let Some(row) = row.into_slice() else {
                    continue;
                };
                for (tile, values) in row.chunks_mut(lanes).enumerate() {
                    let count = network.features();
                    nodes[..count].copy_from_slice(&features[tile * count..][..count]);
                    let mut sum = network.shape().forward(weights, &mut nodes, None);
                    for &(index, unit) in &units[unit_ranges[tile].clone()] {
                        sum = unit.scale_add(frontier_weights[index], sum);
                    }
                    let result = network.link.apply(sum).0 * factors[tile];
                    match values.len() == lanes {
                        true => values.copy_from_slice(result.lanes()),
                        false => values.copy_from_slice(&result.lanes()[..values.len()]),
                    }
                }
            }
        })
    }
}

/// Fills the row-major `values[member, point]` with
/// `factors[point] * link(network(features[point]) + frontier(features[point]))`.
/// A row of `members` holds the network's parameters, then one weight for each plane.
#[allow(clippy::too_many_arguments)]
pub fn evaluate(
    arch: Arch,
    network: &Network,
    frontier: &Frontier,
    members: ArrayView2<f64>,
    features: ArrayView2<f64>,
    factors: &[f64],
    mut values: ArrayViewMut2<f64>,
    control: &Control,
) -> Result<()> {
    const POINTS: usize = 256;
    const MEMBERS: usize = 128;
    let width = network.parameters() + frontier.planes.nrows();
    let contiguous = values.is_standard_layout() && frontier.planes.is_standard_layout();
    let rows = members.to_slice().unwrap_or_default();
    require(
        contiguous
            && rows.len() == members.nrows() * width
            && frontier.planes.ncols() == network.features() + 2
            && features.dim() == (factors.len(), network.features())
            && values.dim() == (members.nrows(), factors.len()),
        "the parameters, the features and the network do not match",
    )?;
    let columns = values.axis_chunks_iter_mut(Axis(1), POINTS).into_par_iter();
    columns.enumerate().try_for_each(|(column, mut values)| {
        let points = column * POINTS..column * POINTS + values.ncols();
        let patches = values
            .axis_chunks_iter_mut(Axis(0), MEMBERS)
            .into_par_iter();
        patches.enumerate().try_for_each(|(row, mut values)| {
            arch.dispatch(Patch {
                network,
                frontier,
                members: &rows[row * MEMBERS * width..][..values.nrows() * width],
                features: features.slice_axis(Axis(0), points.clone().into()),
                factors: &factors[points.clone()],
                values: values.view_mut(),
            });
            control.check()
        })
    })
}
