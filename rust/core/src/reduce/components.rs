//! Principal components of the replicas, each point in units of its sigma.

use super::standard::{some_varying_points, unit_deviations};
use crate::blocked::{add_gram, product};
use crate::error::require;
use crate::linalg::descending_eigen;
use crate::random::{normal, stream};
use crate::{Control, Result};
use faer::{Mat, MatRef};

/// Up to this many replicas, finding all components is as quick as finding some.
const FIND_ALL: usize = 1200;
/// Beyond that, this many more directions than wanted are followed, in this many passes.
const SPARE: usize = 200;
const PASSES: usize = 2;

pub struct Components {
    /// (replicas, components): orthonormal columns, each of which sums to zero.
    pub vectors: Mat<f64>,
    /// The fraction of the variance in each, largest first.
    pub shares: Vec<f64>,
}

/// Orthonormal columns that sum to zero, and that span the given ones if those do too.
fn centred_basis(columns: MatRef<f64>, control: &Control) -> Result<Mat<f64>> {
    const PANEL: usize = 128;
    let rows = columns.nrows();
    let mut basis = Mat::full(rows, 1, (rows as f64).sqrt().recip());
    for first in (0..columns.ncols()).step_by(PANEL) {
        let mut panel = (columns.subcols(first, PANEL.min(columns.ncols() - first))).to_owned();
        // The second round removes what rounding, or a panel of low rank, let through.
        for _ in 0..2 {
            let overlap = product(basis.transpose(), panel.as_ref(), control)?;
            panel -= product(basis.as_ref(), overlap.as_ref(), control)?;
            let qr = panel.qr();
            panel = qr.compute_thin_Q();
            for (j, mut column) in panel.col_iter_mut().enumerate() {
                column *= faer::Scale(qr.thin_R()[(j, j)].signum());
            }
        }
        basis = faer::concat![[basis, panel]];
    }
    Ok(basis.subcols(1, columns.ncols()).to_owned())
}

fn lower_gram(rows: MatRef<f64>, control: &Control) -> Result<Mat<f64>> {
    let mut gram = Mat::zeros(rows.nrows(), rows.nrows());
    add_gram(gram.as_mut(), rows, control)?;
    Ok(gram)
}

impl Components {
    /// At least `count` components, or all if there are fewer: one less than the replicas.
    pub fn new(samples: MatRef<f64>, count: usize, control: &Control) -> Result<Self> {
        let points = some_varying_points(samples, control)?;
        let deviations = unit_deviations(samples, &points, control)?;
        Self::of_deviations(deviations.as_ref(), count, control)
    }

    pub(super) fn of_deviations(
        deviations: MatRef<f64>,
        count: usize,
        control: &Control,
    ) -> Result<Self> {
        let (points, replicas) = deviations.shape();
        let total = points as f64;
        let width = count.saturating_add(SPARE);
        let (variances, mut vectors) = if replicas <= FIND_ALL || width >= replicas {
            // The shift gives the mean's direction the last eigenvalue, apart from all others.
            let mut gram = lower_gram(deviations.transpose(), control)?;
            gram -= Mat::<f64>::full(replicas, replicas, total / replicas as f64);
            let (mut variances, vectors) = descending_eigen(gram.as_ref())?;
            variances.pop();
            (variances, vectors)
        } else {
            let mut draws = stream(0, 0, "components", "");
            let start = Mat::from_fn(replicas, width, |_, _| normal(&mut draws));
            let mut basis = centred_basis(start.as_ref(), control)?;
            for _ in 0..=PASSES {
                let loadings = product(deviations, basis.as_ref(), control)?;
                let mut next = product(deviations.transpose(), loadings.as_ref(), control)?;
                // A trace of the old basis keeps the rank full where the samples' is not.
                next += &basis * faer::Scale(1e-12 * total);
                basis = centred_basis(next.as_ref(), control)?;
            }
            let loadings = product(deviations, basis.as_ref(), control)?;
            let gram = lower_gram(loadings.transpose(), control)?;
            let (mut variances, rotation) = descending_eigen(gram.as_ref())?;
            variances.truncate(count);
            let vectors = product(basis.as_ref(), rotation.as_ref(), control)?;
            (variances, vectors)
        };
        vectors.truncate(replicas, variances.len());
        // The sign of an eigenvector is free: fix it, so that every machine writes the same set.
        for mut vector in vectors.col_iter_mut() {
            let lean = (vector.as_ref().iter()).fold(0.0, |sum, v| sum + v * v * v);
            vector *= faer::Scale(f64::signum(lean));
        }
        let shares = variances.iter().map(|v| v.max(0.0) / total).collect();
        Ok(Self { vectors, shares })
    }
}

/// Random draws, (replicas, directions), mapped linearly to a mean of exactly zero and a covariance
/// of exactly one. The earlier directions change least.
pub fn whitened(draws: MatRef<f64>, control: &Control) -> Result<Mat<f64>> {
    require(draws.nrows() > draws.ncols(), "too few replicas")?;
    Ok(centred_basis(draws, control)? * faer::Scale((draws.nrows() as f64 - 1.0).sqrt()))
}
