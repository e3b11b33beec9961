//! Many members of one network at many points, in double precision.

use super::{Network, Units};
use crate::error::require;
use crate::simd::Wide;
use crate::{Control, Result, vectorized};
use ndarray::parallel::prelude::*;
use ndarray::{ArrayView2, ArrayViewMut2, Axis};
use pulp::{Arch, Simd, WithSimd};

struct Patch<'a> {
    network: &'a Network,
    units: &'a [Units],
    members: &'a [f64],
    features: ArrayView2<'a, f64>,
    values: ArrayViewMut2<'a, f64>,
}

impl WithSimd for Patch<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        if self.features.nrows() <= Wide::<S, f64, 1>::LANES {
            self.fill::<S, 1, 4>(simd);
        } else if S::REGISTER_COUNT >= 32 {
            self.fill::<S, 4, 4>(simd);
        } else {
            // The members' sums must stay in the registers.
            self.fill::<S, 3, 3>(simd);
        }
    }
}

impl Patch<'_> {
    /// `TOGETHER` members share each load of `N` registers of a unit.
    fn fill<S: Simd, const N: usize, const TOGETHER: usize>(mut self, simd: S) {
        vectorized!(simd, {
            let (network, lanes) = (self.network, Wide::<S, f64, N>::LANES);
            let (count, own) = (network.features(), network.parameters());
            let mut nodes = vec![Wide::<S, f64, N>::zero(simd); network.nodes()];
            let (mut features, mut units) = (Vec::new(), Vec::new());
            for points in self.features.axis_chunks_iter(Axis(0), lanes) {
                for column in points.columns() {
                    features.push(Wide::<S, f64, N>::gather(simd, column.iter().copied()));
                }
                for group in self.units {
                    group.push(&features[features.len() - count..], false, &mut units);
                }
            }
            let shared = units.len() * count / features.len();
            let groups = self.members.chunks(TOGETHER * (own + shared));
            for (group, mut rows) in groups.zip(self.values.axis_chunks_iter_mut(Axis(0), TOGETHER))
            {
                let mut weights = [&group[own..][..shared]; TOGETHER];
                for k in 0..rows.nrows() {
                    weights[k] = &group[k * (own + shared) + own..][..shared];
                }
                for (tile, at) in features.chunks(count).enumerate() {
                    let mut sums = [Wide::<S, f64, N>::zero(simd); TOGETHER];
                    for (index, &unit) in units[tile * shared..][..shared].iter().enumerate() {
                        for k in 0..TOGETHER {
                            sums[k] = unit.scale_add(weights[k][index], sums[k]);
                        }
                    }
                    nodes[..count].copy_from_slice(at);
                    for (k, row) in rows.rows_mut().into_iter().enumerate() {
                        let weights = &group[k * (own + shared)..][..own];
                        let sum = network.shape().forward(weights, &mut nodes, None) + sums[k];
                        let result = network.link.apply(sum).0;
                        match &mut row.into_slice().unwrap_or_default()[tile * lanes..] {
                            rest if rest.len() < lanes => {
                                rest.copy_from_slice(&result.lanes()[..rest.len()]);
                            }
                            rest => rest[..lanes].copy_from_slice(result.lanes()),
                        }
                    }
                }
            }
        })
    }
}

/// Fills the row-major `values[member, point]` with `link(network + weighted units)`.
/// A row of `members` holds the network's parameters, and then a weight for each unit.
pub fn evaluate(
    arch: Arch,
    network: &Network,
    units: &[Units],
    members: ArrayView2<f64>,
    features: ArrayView2<f64>,
    mut values: ArrayViewMut2<f64>,
    control: &Control,
) -> Result<()> {
    const POINTS: usize = 96;
    const MEMBERS: usize = 512;
    let width = network.parameters() + units.iter().map(Units::count).sum::<usize>();
    let rows = members.to_slice().unwrap_or_default();
    require(
        values.is_standard_layout()
            && network.skips == 0
            && rows.len() == members.nrows() * width
            && units.iter().all(|u| u.features == network.features())
            && features.ncols() == network.features()
            && values.dim() == (members.nrows(), features.nrows()),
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
                units,
                members: &rows[row * MEMBERS * width..][..values.nrows() * width],
                features: features.slice_axis(Axis(0), points.clone().into()),
                values: values.view_mut(),
            });
            control.check()
        })
    })
}
