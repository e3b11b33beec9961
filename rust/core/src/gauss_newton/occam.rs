//! How much of a network the data determine.

use super::descent::{Descent, Walker};
use super::objective::Objective;
use crate::data::{Covariance, Metric};
use crate::error::require;
use crate::network::{Term, count_parameters};
use crate::{Control, Result};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

/// With H the curvature of chi2 in units of the prior's widths.
#[derive(Clone, Copy, Debug)]
pub struct Occam {
    /// The effective number of parameters: the trace of `H / (1 + H)`.
    pub determined: f64,
    /// `ln det(1 + H)`
    pub log_determinant: f64,
}

struct Job<'a> {
    covariance: &'a Covariance,
    terms: &'a [Term],
    members: &'a [Vec<f64>],
    width: &'a [f64],
    control: &'a Control,
}

impl WithSimd for Job<'_> {
    type Output = Result<Vec<Occam>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        // The small eigenvalues count here, and single precision does not hold them.
        let objective = Objective::<S, f64>::new(
            simd,
            Metric::new(simd, self.covariance, 0.1, 0.1, self.control)?,
            self.terms,
        );
        let measure = |weights: &Vec<f64>| {
            self.control.check()?;
            Ok(Descent::new(&objective).occam(&Walker::new(weights.clone(), self.width)))
        };
        self.members.par_iter().map(measure).collect()
    }
}

pub fn occam(
    covariance: &Covariance,
    terms: &[Term],
    members: &[Vec<f64>],
    width: &[f64],
    control: &Control,
) -> Result<Vec<Occam>> {
    let size = count_parameters(terms, covariance.scale().len())?;
    let fits = width.len() == size && members.iter().all(|member| member.len() == size);
    require(fits, "the weights do not match the networks")?;
    Arch::new().dispatch(Job {
        covariance,
        terms,
        members,
        width,
        control,
    })
}
