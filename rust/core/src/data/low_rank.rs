//! A block whose covariance is `1 + B B^T`, for the shifts B in units of the uncorrelated errors.

use super::shifts::row;
use crate::blocked::add_product;
use crate::linalg::descending_eigen;
use crate::{Control, Result};
use faer::linalg::matmul::triangular::{BlockStructure::*, matmul};
use faer::{Accum, Mat, MatRef, Par};
use ndarray::ArrayView2;

/// So many numbers of B stay in the cache.
const STRIP: usize = 1 << 16;

/// The inverse is `1 - M M^T`, with the modes `M = B rotation`. Neither B nor M is stored.
pub(super) struct LowRank {
    sources: Vec<usize>,
    rotation: Mat<f64>,
    /// The eigenvalues of `B^T B`, largest first.
    pub variances: Vec<f64>,
}

/// What B is made from.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub shifts: ArrayView2<'a, f64>,
    pub points: &'a [usize],
    pub scale: &'a [f64],
}

impl Rows<'_> {
    /// Visits B a few rows at a time, with the number of the first.
    fn strips(
        self,
        sources: &[usize],
        control: &Control,
        mut visit: impl FnMut(usize, MatRef<f64>),
    ) -> Result<()> {
        let (height, mut strip) = ((STRIP / (1 + sources.len())).max(64), Vec::new());
        for (index, points) in self.points.chunks(height).enumerate() {
            control.check()?;
            strip.clear();
            for &point in points {
                let (shifts, weight) = (row(self.shifts, point), self.scale[point].recip());
                strip.extend(sources.iter().map(|&source| shifts[source] * weight));
            }
            let strip = MatRef::from_row_major_slice(&strip, points.len(), sources.len());
            visit(index * height, strip);
        }
        Ok(())
    }
}

impl LowRank {
    pub fn new(rows: Rows, sources: Vec<usize>, control: &Control) -> Result<Self> {
        let mut gram = Mat::zeros(sources.len(), sources.len());
        rows.strips(&sources, control, |_, strip| {
            let (left, sum) = (strip.transpose(), gram.as_mut());
            let (lower, add) = (TriangularLower, Accum::Add);
            matmul(
                sum,
                lower,
                add,
                left,
                Rectangular,
                strip,
                Rectangular,
                1.0,
                Par::Seq,
            );
        })?;
        let (mut variances, vectors) = descending_eigen(gram.as_ref())?;
        variances.retain(|&variance| variance > 1e-14);
        let rotation = Mat::from_fn(sources.len(), variances.len(), |i, k| {
            vectors[(i, k)] / (1.0 + variances[k]).sqrt()
        });
        Ok(Self {
            sources,
            rotation,
            variances,
        })
    }

    /// Visits the first `count` modes, a few points at a time.
    pub fn modes(
        &self,
        rows: Rows,
        count: usize,
        control: &Control,
        mut visit: impl FnMut(usize, MatRef<f64>),
    ) -> Result<()> {
        rows.strips(&self.sources, control, |first, strip| {
            visit(first, (strip * self.rotation.subcols(0, count)).as_ref());
        })
    }

    /// Multiplies the columns by `1 - M diag(weight(variance)) M^T`.
    pub fn reduce(
        &self,
        rows: Rows,
        columns: &mut Mat<f64>,
        weight: impl Fn(f64) -> f64,
        control: &Control,
    ) -> Result<()> {
        let mut sums = Mat::zeros(self.sources.len(), columns.ncols());
        rows.strips(&self.sources, control, |first, strip| {
            let part = columns.subrows(first, strip.nrows());
            add_product(sums.as_mut(), strip.transpose(), part);
        })?;
        let mut along = self.rotation.transpose() * sums;
        for (row, &variance) in along.row_iter_mut().zip(&self.variances) {
            let factor = -weight(variance);
            row.iter_mut().for_each(|a| *a *= factor);
        }
        let pulls = &self.rotation * along;
        rows.strips(&self.sources, control, |first, strip| {
            let part = columns.subrows_mut(first, strip.nrows());
            add_product(part, strip, pulls.as_ref());
        })
    }
}
