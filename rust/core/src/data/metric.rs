//! An inverse covariance laid out for the trainers' vector kernels.

use super::Covariance;
use super::covariance::Factor;
use super::triangular::invert;
use crate::simd::{Real, Rows, Tile, Wide, add_products};
use crate::{Control, Result, vectorized};
use faer::{Mat, MatMut, MatRef, Par};
use pulp::Simd;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

/// So few modes of a block cost too little to be worth leaving out of the curvature.
const ALWAYS_STRONG: usize = 12;

/// The vectors of one block, over the tiles that hold its points.
struct Modes<S: Simd, T: Real> {
    tiles: Range<usize>,
    /// [mode][tile]
    vectors: Vec<Tile<S, T>>,
    /// For a low-rank block, `1 / (1 + variance)` of each mode. A dense block has none.
    softness: Vec<T>,
    /// How many of the first modes enter the curvature.
    strong: usize,
}

/// Writes each column into its vector of `span` tiles, from the lane `first` on.
fn fill<S: Simd, T: Real>(
    vectors: &mut [Tile<S, T>],
    span: usize,
    first: usize,
    columns: MatRef<f64>,
) {
    let lanes = Tile::<S, T>::LANES;
    for (vector, column) in vectors.chunks_mut(span).zip(columns.col_iter()) {
        for (at, &entry) in (first..).zip(column.iter()) {
            // Denormal numbers, as the far entries of a banded inverse are, run slowly.
            let entry = if entry.abs() < 1e-18 { 0.0 } else { entry };
            vector[at / lanes].lanes_mut()[at % lanes] = T::of(entry);
        }
    }
}

/// The points are sorted by block into slots, and divided by the covariance's scale. The inverse
/// is `1 - sum b b^T` over the modes of a low-rank block, and `sum b b^T` over those of a dense
/// one. Dense blocks come last, from a new tile on.
pub struct Metric<S: Simd, T: Real> {
    simd: S,
    slots: Vec<Option<usize>>,
    scale: Vec<f64>,
    low_rank_tiles: usize,
    blocks: Vec<Modes<S, T>>,
    /// The vector of the covariance's hold on the size of the fit.
    hold: Option<Vec<Tile<S, T>>>,
}

impl<S: Simd, T: Real> Metric<S, T> {
    /// Modes whose variance is under `weak`, in units of the uncorrelated one, are left out of
    /// the curvature, and those under `ignored` out of everything.
    pub fn new(
        simd: S,
        covariance: &Covariance,
        weak: f64,
        ignored: f64,
        control: &Control,
    ) -> Result<Self> {
        let lanes = Tile::<S, T>::LANES;
        let (mut slots, mut blocks, mut low_rank_tiles) = (Vec::new(), Vec::new(), 0);
        for dense in [false, true] {
            low_rank_tiles = slots.len() / lanes;
            for block in &covariance.blocks {
                let tiles = slots.len() / lanes..(slots.len() + block.points.len()).div_ceil(lanes);
                let (span, before) = (tiles.len(), slots.len() % lanes);
                let blank = |count: usize| vec![Tile::<S, T>::zero(simd); span * count];
                let (vectors, softness, strong) = match (&block.factor, dense) {
                    (Factor::LowRank(factor), false) => {
                        let above = |limit: f64| factor.variances.partition_point(|&v| v > limit);
                        let kept = &factor.variances[..above(ignored)];
                        let softness = kept.iter().map(|v| T::of(1.0 / (1.0 + v))).collect();
                        let mut vectors = blank(kept.len());
                        covariance.with_rows(block, |rows| {
                            factor.modes(rows, kept.len(), control, |first, modes| {
                                fill(&mut vectors, span, before + first, modes);
                            })
                        })?;
                        let strong = above(weak).max(ALWAYS_STRONG).min(kept.len());
                        (vectors, softness, strong)
                    }
                    (Factor::Dense { lower, inverse }, true) => {
                        let inverse = match inverse.get() {
                            Some(known) => known,
                            None => {
                                let found = invert(lower.as_ref(), control)?;
                                inverse.get_or_init(|| found)
                            }
                        };
                        let mut vectors = blank(lower.nrows());
                        for (k, vector) in vectors.chunks_mut(span).enumerate() {
                            control.check()?;
                            fill(vector, span, before, inverse.transpose().subcols(k, 1));
                        }
                        (vectors, Vec::new(), lower.nrows())
                    }
                    _ => continue,
                };
                slots.extend(block.points.iter().copied().map(Some));
                blocks.push(Modes {
                    tiles,
                    vectors,
                    softness,
                    strong,
                });
            }
            slots.resize(slots.len().next_multiple_of(lanes), None);
        }
        let scale = covariance.scale.clone();
        let mut metric = Self {
            simd,
            slots,
            scale,
            low_rank_tiles,
            blocks,
            hold: None,
        };
        metric.hold =
            (covariance.hold.as_ref()).map(|hold| metric.arrange(|point| hold.vector[point]));
        Ok(metric)
    }

    /// With every mode. The models of one fit share it, since it is as large as the sources.
    pub fn shared(
        simd: S,
        covariance: &Covariance,
        weak: f64,
        control: &Control,
    ) -> Result<Arc<Self>> {
        let last = || (covariance.last_metric.lock()).unwrap_or_else(PoisonError::into_inner);
        let known = last().take().filter(|(limit, _)| *limit == weak);
        let metric = match known.and_then(|(_, metric)| metric.downcast().ok()) {
            Some(metric) => metric,
            None => Arc::new(Self::new(simd, covariance, weak, 0.0, control)?),
        };
        *last() = Some((weak, metric.clone()));
        Ok(metric)
    }

    pub fn tiles(&self) -> usize {
        self.slots.len() / Tile::<S, T>::LANES
    }

    pub fn scale(&self) -> &[f64] {
        &self.scale
    }

    /// A zero for each point.
    pub fn zeros(&self) -> Vec<Tile<S, T>> {
        vec![Tile::zero(self.simd); self.tiles()]
    }

    /// The point in each lane of each tile.
    pub fn slots(&self) -> &[Option<usize>] {
        &self.slots
    }

    /// A number for each point, in the order of the slots.
    pub fn arrange(&self, value: impl Fn(usize) -> f64) -> Vec<Tile<S, T>> {
        let tile = |slots: &[Option<usize>]| {
            Tile::gather(self.simd, slots.iter().map(|s| s.map_or(0.0, &value)))
        };
        self.slots.chunks(Tile::<S, T>::LANES).map(tile).collect()
    }

    /// As [`Self::arrange`], for what has the units of the data.
    pub fn arrange_scaled(&self, value: impl Fn(usize) -> f64) -> Vec<Tile<S, T>> {
        self.arrange(|point| value(point) / self.scale[point])
    }

    /// The inverse of [`Self::arrange_scaled`].
    pub fn restore(&self, tiles: &[Tile<S, T>]) -> Vec<f64> {
        let mut values = self.scale.clone();
        for (slot, &lane) in self
            .slots
            .iter()
            .zip(tiles.iter().flat_map(|tile| tile.lanes()))
        {
            if let Some(point) = *slot {
                values[point] *= lane.into();
            }
        }
        values
    }

    /// Sets `weighted` to the inverse covariance times `residual`, and returns chi2.
    ///
    /// Chi2 is summed as the shifted residuals plus the shifts' penalties. These are all
    /// positive, so nothing cancels when a source is strong.
    pub fn solve(&self, residual: &[Tile<S, T>], weighted: &mut [Tile<S, T>]) -> f64 {
        const GROUP: usize = 4;
        let simd = self.simd;
        vectorized!(simd, {
            let split = self.low_rank_tiles;
            weighted[..split].copy_from_slice(&residual[..split]);
            weighted[split..].fill(Tile::zero(simd));
            let mut chi2 = 0.0;
            for block in &self.blocks {
                let (span, dense) = (block.tiles.len(), block.tiles.start >= split);
                let count = block.vectors.len() / span;
                for first in (0..count).step_by(GROUP) {
                    // Row k of an inverse Cholesky factor ends at point k.
                    let reach = if dense {
                        span.min((first + GROUP) / Tile::<S, T>::LANES + 2)
                    } else {
                        span
                    };
                    let residual = &residual[block.tiles.start..][..reach];
                    let weighted = &mut weighted[block.tiles.start..][..reach];
                    let mut modes = [residual; GROUP];
                    for k in 0..GROUP {
                        modes[k] = &block.vectors[(first + k).min(count - 1) * span..][..reach];
                    }
                    let mut sums = [Wide::zero(simd); GROUP];
                    for tile in 0..reach {
                        for k in 0..GROUP {
                            sums[k] = modes[k][tile].dot_add(residual[tile], sums[k]);
                        }
                    }
                    let mut along = [T::of(0.0); GROUP];
                    for k in 0..GROUP.min(count - first) {
                        let sum: f64 = sums[k].sum().into();
                        chi2 += sum
                            * sum
                            * if dense {
                                1.0
                            } else {
                                block.softness[first + k].into()
                            };
                        along[k] = T::of(if dense { sum } else { -sum });
                    }
                    for tile in 0..reach {
                        let mut sum = weighted[tile];
                        for k in 0..GROUP {
                            sum = modes[k][tile].scale_add(along[k], sum);
                        }
                        weighted[tile] = sum;
                    }
                }
            }
            for tiles in weighted[..split].chunks(32) {
                let mut sum = Tile::zero(simd);
                for &tile in tiles {
                    sum = tile.mul_add(tile, sum);
                }
                chi2 += sum.sum().into();
            }
            chi2
        })
    }

    /// Adds the part of the hold to the `weighted` of [`Self::solve`], and returns its loss.
    pub fn hold(&self, residual: &[Tile<S, T>], weighted: &mut [Tile<S, T>]) -> f64 {
        let Some(hold) = &self.hold else { return 0.0 };
        vectorized!(self.simd, {
            let mut sum = Wide::zero(self.simd);
            for (&entry, &tile) in hold.iter().zip(residual) {
                sum = entry.dot_add(tile, sum);
            }
            let along = sum.sum();
            for (entry, tile) in hold.iter().zip(weighted) {
                *tile = entry.scale_add(along, *tile);
            }
            Into::<f64>::into(along).powi(2)
        })
    }

    /// Sets `chi2` to that of each row of `residuals`; infinite where it is not a number.
    pub fn chi2_of_rows(&self, residuals: &[Tile<S, T>], chi2: &mut [f64]) {
        let (simd, stride) = (self.simd, self.tiles());
        vectorized!(simd, {
            for (row, chi2) in residuals.chunks(stride).zip(chi2.iter_mut()) {
                let mut sum = Tile::zero(simd);
                for &tile in &row[..self.low_rank_tiles] {
                    sum = tile.mul_add(tile, sum);
                }
                *chi2 = sum.sum().into();
            }
        });
        let widest = self
            .blocks
            .iter()
            .map(|block| block.vectors.len() / block.tiles.len())
            .max();
        let mut along = Mat::zeros(chi2.len(), widest.unwrap_or(0));
        for block in &self.blocks {
            let span = block.tiles.len();
            let mut along = along.subcols_mut(0, block.vectors.len() / span);
            along.fill(T::of(0.0));
            let rows = Rows {
                tiles: &residuals[block.tiles.start..],
                stride,
            };
            add_products(
                simd,
                along.as_mut(),
                rows,
                Rows {
                    tiles: &block.vectors,
                    stride: span,
                },
                span,
                false,
            );
            let sign = if block.tiles.start < self.low_rank_tiles {
                -1.0
            } else {
                1.0
            };
            for column in along.as_ref().col_iter() {
                for (chi2, &length) in chi2.iter_mut().zip(column.iter()) {
                    *chi2 += sign * Into::<f64>::into(length).powi(2);
                }
            }
        }
        chi2.iter_mut()
            .filter(|chi2| chi2.is_nan())
            .for_each(|chi2| *chi2 = f64::INFINITY);
    }

    /// The columns that [`Self::curvature`] needs in its `projections`.
    pub fn strong_modes(&self) -> usize {
        self.blocks.iter().map(|block| block.strong).sum::<usize>()
            + usize::from(self.hold.is_some())
    }

    /// Sets the lower triangle of `curvature` to `J C^-1 J^T`. `jacobian(tiles, rows)` fills in
    /// [parameter][tile] for a few tiles at a time, so that J is never stored whole.
    pub fn curvature(
        &self,
        mut curvature: MatMut<T>,
        projections: &mut Mat<T>,
        buffer: &mut Vec<Tile<S, T>>,
        mut jacobian: impl FnMut(Range<usize>, &mut [Tile<S, T>]),
    ) {
        const CHUNK: usize = 16;
        let (simd, parameters) = (self.simd, curvature.nrows());
        buffer.resize(buffer.len().max(parameters * CHUNK), Tile::zero(simd));
        curvature.fill(T::of(0.0));
        let mut projections = projections.subcols_mut(0, self.strong_modes());
        projections.fill(T::of(0.0));
        for part in [0..self.low_rank_tiles, self.low_rank_tiles..self.tiles()] {
            let size = part
                .len()
                .div_ceil(part.len().div_ceil(CHUNK).max(1))
                .max(1);
            for start in part.clone().step_by(size) {
                let end = (start + size).min(part.end);
                let stride = end - start;
                let rows = &mut buffer[..parameters * stride];
                jacobian(start..end, rows);
                if start < self.low_rank_tiles {
                    let all = Rows {
                        tiles: rows,
                        stride,
                    };
                    add_products(simd, curvature.as_mut(), all, all, stride, true);
                }
                let mut column = 0;
                for block in &self.blocks {
                    let (from, to) = (start.max(block.tiles.start), end.min(block.tiles.end));
                    if from < to && block.strong > 0 {
                        let (offset, span) = (from - block.tiles.start, block.tiles.len());
                        let dense = start >= self.low_rank_tiles;
                        let zeros = if dense {
                            offset.saturating_sub(1) * Tile::<S, T>::LANES
                        } else {
                            0
                        };
                        let left = Rows {
                            tiles: &rows[from - start..],
                            stride,
                        };
                        let right = Rows {
                            tiles: &block.vectors[zeros * span + offset..],
                            stride: span,
                        };
                        let target = projections
                            .as_mut()
                            .subcols_mut(column + zeros, block.strong - zeros);
                        add_products(simd, target, left, right, to - from, false);
                    }
                    column += block.strong;
                }
                if let Some(hold) = &self.hold {
                    let [left, right] =
                        [&*rows, &hold[start..]].map(|tiles| Rows { tiles, stride });
                    let target = projections.as_mut().subcols_mut(column, 1);
                    add_products(simd, target, left, right, stride, false);
                }
            }
        }
        let low_rank = self
            .blocks
            .iter()
            .filter(|b| b.tiles.start < self.low_rank_tiles);
        let (removed, added) = projections
            .as_ref()
            .split_at_col(low_rank.map(|b| b.strong).sum());
        for (modes, sign) in [(removed, -1.0), (added, 1.0)] {
            use faer::linalg::matmul::triangular::{BlockStructure::*, matmul};
            let (sum, sign) = (curvature.as_mut(), T::of(sign));
            matmul(
                sum,
                TriangularLower,
                faer::Accum::Add,
                modes,
                Rectangular,
                modes.transpose(),
                Rectangular,
                sign,
                Par::Seq,
            );
        }
    }
}
