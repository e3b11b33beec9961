//! Small conveniences over faer.

use faer::{Mat, MatRef, Side};
use ndarray::ArrayView2;

use crate::{Error, Result};

/// A faer view of a row-major array.
pub fn view<'a>(array: ArrayView2<'a, f64>) -> Result<MatRef<'a, f64>> {
    let (rows, columns) = array.dim();
    let values = array
        .to_slice()
        .ok_or_else(|| Error::Argument("an array is not contiguous in row-major order".into()))?;
    Ok(MatRef::from_row_major_slice(values, rows, columns))
}

/// Eigenvalues of a symmetric matrix, largest first, and the eigenvectors as columns.
pub fn descending_eigen(matrix: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let eigen = matrix
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::Argument("a matrix holds numbers that are not finite".into()))?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Ok((values, eigen.U().reverse_cols().to_owned()))
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
